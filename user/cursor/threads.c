// SPDX-License-Identifier: BSD-2-Clause
/* A cursor's table of threads. One is kept from its first batch to its exit. */
#include "cursor/threads.h"

#include <stdlib.h>

#include "cursor/cursor.h"

void thread_reset(struct tracer_cursor *cursor, struct thread *thread)
{
	thread->public.serial = ++cursor->last_serial;
	thread->name[0] = '\0';
	thread->last_seq = 0;
	thread->stray = false;
	thread->on_fibre = false;
	thread->scopes_cross = false;
	crossing_forget(cursor, thread);
	thread->state = THREAD_RUNNING;
}

struct thread *thread_get(struct tracer_cursor *cursor, const struct batch_header *header)
{
	bool is_domain = header->flags & BATCH_DOMAIN;
	uint32_t pid = header->pid & INT32_MAX, tid = header->tid & INT32_MAX;
	uint64_t key = batch_thread_key(header);
	struct thread *thread = map_get(&cursor->threads, key);
	size_t count = cursor->threads.size;

	if (thread)
		return thread;
	/* Key 0 is where the refusal is reported. Both arrays have room for every thread. */
	if ((key && count >= CURSOR_MAX_THREADS) ||
	    array_reserve(cursor->free_indexes, cursor->free_indexes_capacity, count + 1) ||
	    array_reserve(cursor->heap, cursor->heap_capacity, count + 1))
		return NULL;
	thread = calloc(1, sizeof(*thread));
	if (!thread || map_put(&cursor->threads, key, thread)) {
		free(thread);
		return NULL;
	}
	thread->key = key;
	thread->has_sched = header->flags & BATCH_SCHED;
	thread->public = (struct tracer_thread){
		.pid = (pid_t)pid,
		.tid = is_domain ? 0 : (pid_t)tid,
		.domain = is_domain ? (int32_t)tid : -1,
		.index = cursor->nr_free_indexes ? cursor->free_indexes[--cursor->nr_free_indexes]
						 : (uint32_t)count,
		.name = thread->name,
	};
	thread_reset(cursor, thread);
	return thread;
}

static void thread_release(struct thread *thread)
{
	while (thread->first_batch) {
		struct batch *batch = thread->first_batch;

		thread->first_batch = batch->next;
		free(batch);
	}
	free(thread->frames);
	free(thread->path);
	map_release(&thread->awaited);
	buffer_release(&thread->fields);
	free(thread);
}

void thread_free(struct tracer_cursor *cursor, struct thread *thread)
{
	map_remove(&cursor->threads, thread->key);
	crossing_forget(cursor, thread);
	cursor->free_indexes[cursor->nr_free_indexes++] = thread->public.index;
	cursor->open_span_bytes -=
		thread->frames_capacity * sizeof(struct frame) + thread->fields.capacity;
	thread_release(thread);
}

void threads_release(struct tracer_cursor *cursor)
{
	map_for_each(&cursor->threads, slot)
		thread_release(slot->value);
	map_release(&cursor->threads);
	free(cursor->free_indexes);
	free(cursor->heap);
}

uint32_t thread_gap_count(const struct tracer_thread *thread)
{
	return container_of(thread, struct thread, public)->nr_gaps;
}
