// SPDX-License-Identifier: BSD-2-Clause
/* Putting batches into their queues in order, and taking them out. */
#include "cursor/merge.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"

static void heap_raise(struct merge *merge, struct queue *queue)
{
	size_t slot = queue->heap_slot;

	for (; slot && merge->heap[(slot - 1) / 2]->event_ns > queue->event_ns;
	     slot = (slot - 1) / 2)
		merge_place(merge, slot, merge->heap[(slot - 1) / 2]);
	merge_place(merge, slot, queue);
}

/*
 * A batch starts with a made-up event at its first time. Whether a batch before it is missing can
 * only be told when that comes up, since a file's chunks are not loaded in the order of writing.
 */
static void open_batch(struct queue *queue)
{
	struct batch *batch = queue->first;

	queue->rest = bytes_of(batch->events, batch->size);
	queue->event.number = EVENT_MISSING_BATCH;
	queue->event_ns = batch->header.first_ns;
	queue->batch_begun = false;
}

void queue_begin_batch(struct queue *queue)
{
	uint64_t seq = queue->first->header.seq;
	bool follows = !seq || !queue->last_seq || seq == queue->last_seq + 1;

	/* Batches that overlap would make time run backwards inside an open span. */
	if (queue->event_ns < queue->last_ns)
		follows = false;
	queue->batch_begun = true;
	if (seq)
		queue->last_seq = seq;
	if (follows)
		queue_read_event(queue);
}

static bool precedes(const struct batch *a, const struct batch *b)
{
	if (a->header.first_ns != b->header.first_ns)
		return a->header.first_ns < b->header.first_ns;
	return a->header.seq && a->header.seq < b->header.seq;
}

static void insert(struct queue *queue, struct batch *batch)
{
	struct batch **link = &queue->first;

	if (*link && !precedes(batch, queue->last))
		link = &queue->last->next;
	else if (*link && queue->batch_begun)
		link = &(*link)->next;
	while (*link && !precedes(batch, *link))
		link = &(*link)->next;
	batch->next = *link;
	*link = batch;
	if (!batch->next)
		queue->last = batch;
}

int merge_add(struct merge *merge, struct queue *queue, const struct batch_header *header,
	      struct bytes events)
{
	size_t size = bytes_left(&events);
	struct batch *batch = malloc(sizeof(*batch) + size);

	if (!batch)
		return -ENOMEM;
	*batch = (struct batch){ .header = *header, .size = size };
	memcpy(batch->events, events.pos, size);
	merge->queued_bytes += sizeof(*batch) + size;
	if (!queue->first)
		queue->heap_slot = merge->heap_size++;
	insert(queue, batch);
	if (batch == queue->first) {
		open_batch(queue);
		heap_raise(merge, queue);
	}
	return 0;
}

bool merge_close_batch(struct merge *merge, struct queue *queue)
{
	struct batch *batch = queue->first;

	queue->last_ns = queue->event_ns;
	queue->first = batch->next;
	merge->queued_bytes -= sizeof(*batch) + batch->size;
	free(batch);
	if (queue->first) {
		open_batch(queue);
		return true;
	}
	if (--merge->heap_size)
		merge_replace_top(merge, merge->heap[merge->heap_size]);
	return false;
}

void queue_release(struct queue *queue)
{
	while (queue->first) {
		struct batch *batch = queue->first;

		queue->first = batch->next;
		free(batch);
	}
}

int merge_reserve(struct merge *merge, size_t nr_queues)
{
	return array_reserve(merge->heap, merge->heap_capacity, nr_queues);
}

void merge_release(struct merge *merge)
{
	free(merge->heap);
}
