// SPDX-License-Identifier: BSD-2-Clause
/* Giving threads their indexes and serial numbers. */
#include "cursor/thread_table.h"

#include <stdlib.h>

void thread_table_renew(struct thread_table *table, struct thread *thread)
{
	thread->spans.public.serial = ++table->last_serial;
	thread->name[0] = '\0';
	thread->queue.last_seq = 0;
	spans_reset_thread(table->spans, &thread->spans);
}

struct thread *thread_table_get(struct thread_table *table, const struct batch_header *header)
{
	bool is_domain = header->flags & BATCH_DOMAIN;
	uint32_t pid = header->pid & INT32_MAX, tid = header->tid & INT32_MAX;
	uint64_t key = batch_thread_key(header);
	struct thread *thread = map_get(&table->by_key, key);
	size_t count = table->by_key.size;

	if (thread)
		return thread;
	/* Key 0 is where the refusal is reported. Both arrays have room for every thread. */
	if ((key && count >= CURSOR_MAX_THREADS) ||
	    array_reserve(table->free_indexes, table->free_indexes_capacity, count + 1) ||
	    array_reserve(table->by_index, table->by_index_capacity, count + 1))
		return NULL;
	thread = calloc(1, sizeof(*thread));
	if (!thread || map_put(&table->by_key, key, thread)) {
		free(thread);
		return NULL;
	}
	thread->key = key;
	thread->spans.public = (struct tracer_thread){
		.pid = (pid_t)pid,
		.tid = is_domain ? 0 : (pid_t)tid,
		.domain = is_domain ? (int32_t)tid : -1,
		.index = table->nr_free_indexes ? table->free_indexes[--table->nr_free_indexes]
						: (uint32_t)count,
		.serial = ++table->last_serial,
		.name = thread->name,
	};
	table->by_index[thread->spans.public.index] = thread;
	spans_add_thread(table->spans, &thread->spans, header->flags & BATCH_SCHED);
	return thread;
}

static void thread_free(struct thread_table *table, struct thread *thread)
{
	spans_remove_thread(table->spans, &thread->spans);
	queue_release(&thread->queue);
	free(thread);
}

void thread_table_remove(struct thread_table *table, struct thread *thread)
{
	map_remove(&table->by_key, thread->key);
	table->by_index[thread->spans.public.index] = NULL;
	table->free_indexes[table->nr_free_indexes++] = thread->spans.public.index;
	thread_free(table, thread);
}

void thread_table_release(struct thread_table *table)
{
	map_for_each(&table->by_key, slot)
		thread_free(table, slot->value);
	map_release(&table->by_key);
	free(table->by_index);
	free(table->free_indexes);
}
