// SPDX-License-Identifier: BSD-2-Clause
/* Looking into the table of threads. */
#include "cursor/threads.h"

#include "cursor/cursor.h"
#include "cursor/decode.h"

static const struct thread *thread_of(const struct tracer_thread *thread)
{
	return container_of(thread, struct thread, spans.public);
}

const struct span_stack *cursor_open_spans(const struct tracer_cursor *cursor, uint32_t index,
					   uint64_t serial)
{
	static const struct span_stack none;
	const struct thread_table *table = &cursor_decoder(cursor)->threads;
	const struct thread *thread =
		index < table->by_index_capacity ? table->by_index[index] : NULL;

	return thread && thread->spans.public.serial == serial ? &thread->spans.stack : &none;
}

const struct tracer_thread *cursor_find_thread(const struct tracer_cursor *cursor, uint64_t key)
{
	const struct thread *thread = map_get(&cursor_decoder(cursor)->threads.by_key, key);

	return thread ? &thread->spans.public : NULL;
}

void cursor_each_thread(const struct tracer_cursor *cursor,
			void (*fn)(const struct tracer_thread *thread, void *ctx), void *ctx)
{
	const struct map *threads = &cursor_decoder(cursor)->threads.by_key;

	map_for_each(threads, slot)
		fn(&((const struct thread *)slot->value)->spans.public, ctx);
}

uint64_t thread_key(const struct tracer_thread *thread)
{
	return thread_of(thread)->key;
}

const struct thread_sched *thread_sched_state(const struct tracer_thread *thread)
{
	return &thread_of(thread)->spans.sched;
}

uint64_t thread_pending_ns(const struct tracer_thread *thread)
{
	const struct queue *queue = &thread_of(thread)->queue;

	return queue->first ? queue->event_ns : UINT64_MAX;
}
