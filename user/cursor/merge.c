// SPDX-License-Identifier: BSD-2-Clause
/*
 * Merging the threads' queues by time. The thread with the oldest event runs until it passes the
 * next oldest, so the heap is touched once for each run, not for each event.
 */
#include <stdlib.h>

#include "cursor/cursor.h"

static void heap_place(struct tracer_cursor *cursor, size_t slot, struct thread *thread)
{
	cursor->heap[slot] = thread;
	thread->heap_slot = slot;
}

static void heap_raise(struct tracer_cursor *cursor, struct thread *thread)
{
	size_t slot = thread->heap_slot;

	for (; slot && cursor->heap[(slot - 1) / 2]->event_ns > thread->event_ns;
	     slot = (slot - 1) / 2)
		heap_place(cursor, slot, cursor->heap[(slot - 1) / 2]);
	heap_place(cursor, slot, thread);
}

/* The earlier child of @slot, or 0 if it has none. */
static size_t heap_child(const struct tracer_cursor *cursor, size_t slot)
{
	size_t child = 2 * slot + 1;

	if (child + 1 >= cursor->heap_size)
		return child < cursor->heap_size ? child : 0;
	return child + (cursor->heap[child + 1]->event_ns < cursor->heap[child]->event_ns);
}

static void heap_replace_top(struct tracer_cursor *cursor, struct thread *thread)
{
	size_t slot = 0, child;

	while ((child = heap_child(cursor, slot)) &&
	       cursor->heap[child]->event_ns < thread->event_ns) {
		heap_place(cursor, slot, cursor->heap[child]);
		slot = child;
	}
	heap_place(cursor, slot, thread);
}

static inline void read_event(struct thread *thread)
{
	uint64_t room_ns = thread->first_batch->header.last_ns - thread->event_ns;

	event_get(&thread->rest, &thread->event);
	if (likely(!thread->rest.bad && thread->event.delta_ns <= room_ns)) {
		thread->event_ns += thread->event.delta_ns;
		return;
	}
	thread->event.number = EVENT_DAMAGE;
	thread->rest.pos = thread->rest.end;
}

/*
 * A batch starts with a made-up event at its first time. Whether a batch before it is missing can
 * only be told when that comes up, since a file's chunks are not loaded in the order of writing.
 */
static void open_batch(struct thread *thread)
{
	struct batch *batch = thread->first_batch;

	thread->rest = bytes_of(batch->events, batch->size);
	thread->event.number = EVENT_MISSING_BATCH;
	thread->event_ns = batch->header.first_ns;
	thread->batch_begun = false;
}

static void begin_batch(struct thread *thread)
{
	uint64_t seq = thread->first_batch->header.seq;
	bool follows = !seq || !thread->last_seq || seq == thread->last_seq + 1;

	/* Batches that overlap would make time run backwards inside an open span. */
	if (thread->event_ns < thread->last_ns)
		follows = false;
	thread->batch_begun = true;
	if (seq)
		thread->last_seq = seq;
	if (follows)
		read_event(thread);
}

static bool precedes(const struct batch *a, const struct batch *b)
{
	if (a->header.first_ns != b->header.first_ns)
		return a->header.first_ns < b->header.first_ns;
	return a->header.seq && a->header.seq < b->header.seq;
}

static void account(struct tracer_cursor *cursor, const struct batch *batch, int sign)
{
	cursor->queued_bytes += (size_t)sign * (sizeof(*batch) + batch->size);
	cursor->sink.full = cursor->queued_bytes > CURSOR_MAX_QUEUED_BYTES;
}

void merge_add(struct tracer_cursor *cursor, struct thread *thread, struct batch *batch)
{
	struct batch **link = &thread->first_batch;

	account(cursor, batch, 1);
	if (!*link)
		thread->heap_slot = cursor->heap_size++;
	else if (!precedes(batch, thread->last_batch))
		link = &thread->last_batch->next;
	else if (thread->batch_begun)
		link = &(*link)->next;
	while (*link && !precedes(batch, *link))
		link = &(*link)->next;
	batch->next = *link;
	*link = batch;
	if (!batch->next)
		thread->last_batch = batch;
	if (batch == thread->first_batch) {
		open_batch(thread);
		heap_raise(cursor, thread);
	}
}

/* Returns false if that was the thread's last batch, and takes the thread off the heap. */
static bool close_batch(struct tracer_cursor *cursor, struct thread *thread)
{
	struct batch *batch = thread->first_batch;

	thread->last_ns = thread->event_ns;
	thread->first_batch = batch->next;
	account(cursor, batch, -1);
	free(batch);
	if (thread->first_batch) {
		open_batch(thread);
		return true;
	}
	if (--cursor->heap_size)
		heap_replace_top(cursor, cursor->heap[cursor->heap_size]);
	if (thread->exited)
		thread_free(cursor, thread);
	return false;
}

bool merge_ready(const struct tracer_cursor *cursor, uint64_t watermark_ns)
{
	return cursor->heap_size && cursor->heap[0]->event_ns < watermark_ns;
}

/* An odd first byte is an event with a payload. */
static inline bool plain_may_follow(const struct tracer_cursor *cursor, const struct thread *thread,
				    size_t limit)
{
	return bytes_left(&thread->rest) && !(*thread->rest.pos & 1) &&
	       !cursor->callbacks[TRACER_KIND_SPAN_BEGIN] && !cursor->filter.active &&
	       !cursor->late && thread->state == THREAD_RUNNING && !cursor->has_doubts &&
	       !thread->stray && !thread->on_fibre &&
	       cursor->consumed < min_u64(limit, cursor->budget);
}

/* Delivers the top thread's events up to @until_ns, within its first batch. */
static void run(struct tracer_cursor *cursor, struct thread *thread, uint64_t until_ns,
		size_t limit)
{
	uint64_t newest_ns = cursor->newest_ns;
	uint64_t late_before_ns = cursor->unordered ? 0 : newest_ns;
	bool ended = false;

	if (!thread->batch_begun && cursor->flight)
		flight_batch_begins(cursor, thread->first_batch);
	if (!thread->batch_begun)
		begin_batch(thread);
	while (thread->event_ns <= until_ns && cursor->consumed < min_u64(limit, cursor->budget)) {
		cursor->late = thread->event_ns < late_before_ns ? TRACER_EVENT_LATE : 0;
		newest_ns = max_u64(newest_ns, thread->event_ns);
		if (!decode_step(cursor, thread))
			continue;
		if (plain_may_follow(cursor, thread, limit)) {
			plain_spans_run(cursor, thread, until_ns,
					min_u64(limit, cursor->budget) - cursor->consumed);
			newest_ns = max_u64(newest_ns, thread->event_ns);
		}
		ended = !bytes_left(&thread->rest);
		if (ended)
			break;
		read_event(thread);
	}
	cursor->newest_ns = newest_ns;
	if (!ended || close_batch(cursor, thread))
		heap_replace_top(cursor, thread);
}

void merge_deliver(struct tracer_cursor *cursor, uint64_t watermark_ns, size_t limit)
{
	while (cursor->consumed < min_u64(limit, cursor->budget) &&
	       merge_ready(cursor, watermark_ns)) {
		size_t second = heap_child(cursor, 0);
		uint64_t until_ns = watermark_ns - 1;

		if (cursor->unordered)
			until_ns = UINT64_MAX;
		else if (second)
			until_ns = min_u64(until_ns, cursor->heap[second]->event_ns);
		run(cursor, cursor->heap[0], until_ns, limit);
	}
}
