/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Merging the threads' queues of batches by time. The queue with the oldest event runs until it
 * passes the next oldest, so the heap is touched once for each run, not for each event. Batches
 * wait packed, at a few bytes an event, so the queues also absorb bursts.
 */
#ifndef CURSOR_MERGE_H
#define CURSOR_MERGE_H

#include <stdbool.h>

#include "abi/stream.h"
#include "base/util.h"

#define MERGE_MAX_QUEUED_BYTES (32 * MIB)

/* Events that a queue makes up, with numbers that no stream can hold. */
#define EVENT_MISSING_BATCH (UINT64_MAX - 1)
#define EVENT_DAMAGE UINT64_MAX

struct batch {
	struct batch *next;
	struct batch_header header;
	size_t size;
	uint8_t events[];
};

/* One thread's batches. Zeroed is empty. */
struct queue {
	/* The event that is next, and the rest of the first batch after it. */
	struct packed_event event;
	uint64_t event_ns;
	struct bytes rest;
	struct batch *first;
	struct batch *last;
	bool batch_begun;
	uint64_t last_seq;
	uint64_t last_ns; /* of the batch before */
	size_t heap_slot; /* valid while there are batches */
};

/* Zeroed is empty. */
struct merge {
	struct queue **heap; /* those that have batches, by event_ns */
	size_t heap_size;
	size_t heap_capacity;
	size_t queued_bytes;
	uint64_t newest_ns; /* of the events delivered */
	uint64_t slack_ns;  /* a queue may run this far ahead of the others */
	bool unordered;	    /* a queue runs to the end of its batch, whatever the others hold */
};

/* Returns 0 or -ENOMEM. */
int merge_reserve(struct merge *merge, size_t nr_queues);
void merge_release(struct merge *merge);
/* Copies a batch. There is room for @queue. Returns 0 or -ENOMEM. */
int merge_add(struct merge *merge, struct queue *queue, const struct batch_header *header,
	      struct bytes events);
/* Drops the first batch of the top queue. Returns false if that was its last, and it is off the
 * heap. */
bool merge_close_batch(struct merge *merge, struct queue *queue);

/* Reads the batch's first event, unless an EVENT_MISSING_BATCH has to come before it. */
void queue_begin_batch(struct queue *queue);
void queue_release(struct queue *queue);

static inline bool merge_is_full(const struct merge *merge)
{
	return merge->queued_bytes > MERGE_MAX_QUEUED_BYTES;
}

static inline bool merge_is_exact(const struct merge *merge)
{
	return !merge->unordered && !merge->slack_ns;
}

static inline bool merge_ready(const struct merge *merge, uint64_t watermark_ns)
{
	return merge->heap_size && merge->heap[0]->event_ns < watermark_ns;
}

/* The earlier child of @slot, or 0 if it has none. */
static inline size_t merge_child(const struct merge *merge, size_t slot)
{
	size_t child = 2 * slot + 1;

	if (child + 1 >= merge->heap_size)
		return child < merge->heap_size ? child : 0;
	return child + (merge->heap[child + 1]->event_ns < merge->heap[child]->event_ns);
}

/* The time of the last event that the top queue may deliver in this run. */
static inline uint64_t merge_run_until(const struct merge *merge, uint64_t watermark_ns)
{
	size_t second = merge_child(merge, 0);

	if (merge->unordered)
		return UINT64_MAX;
	if (!second)
		return watermark_ns - 1;
	return min_u64(watermark_ns - 1,
		       min_u64(merge->heap[second]->event_ns, UINT64_MAX - merge->slack_ns) +
			       merge->slack_ns);
}

static inline void merge_place(struct merge *merge, size_t slot, struct queue *queue)
{
	merge->heap[slot] = queue;
	queue->heap_slot = slot;
}

/* Puts @queue at the top of the heap, and lets it sink to its place. */
static inline void merge_replace_top(struct merge *merge, struct queue *queue)
{
	size_t slot = 0, child;

	while ((child = merge_child(merge, slot)) &&
	       merge->heap[child]->event_ns < queue->event_ns) {
		merge_place(merge, slot, merge->heap[child]);
		slot = child;
	}
	merge_place(merge, slot, queue);
}

static inline void queue_read_event(struct queue *queue)
{
	uint64_t room_ns = queue->first->header.last_ns - queue->event_ns;

	event_get(&queue->rest, &queue->event);
	if (likely(!queue->rest.bad && queue->event.delta_ns <= room_ns)) {
		queue->event_ns += queue->event.delta_ns;
		return;
	}
	queue->event.number = EVENT_DAMAGE;
	queue->rest.pos = queue->rest.end;
}

#endif /* CURSOR_MERGE_H */
