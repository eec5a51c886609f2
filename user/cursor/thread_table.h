/* SPDX-License-Identifier: BSD-2-Clause */
/* A cursor's threads. One is kept from its first batch to its exit. */
#ifndef CURSOR_THREAD_TABLE_H
#define CURSOR_THREAD_TABLE_H

#include "cursor/merge.h"
#include "cursor/switches.h"
#include "spans/spans.h"

#define CURSOR_MAX_THREADS 65536

struct thread {
	struct thread_spans spans;
	struct queue queue;
	struct block_stacks block_stacks;
	bool exited;
	uint64_t key; /* its batch_thread_key() */
	char name[64];
};

/* Set @spans, and zero the rest. */
struct thread_table {
	struct spans *spans;
	struct map by_key;
	struct thread **by_index; /* NULL at a free index */
	size_t by_index_capacity;
	uint32_t *free_indexes;
	size_t nr_free_indexes;
	size_t free_indexes_capacity;
	uint64_t last_serial;
};

/* Finds or makes the thread of a batch. NULL past the limit, or out of memory. */
struct thread *thread_table_get(struct thread_table *table, const struct batch_header *header);
/* After an exit: whatever comes under the same ids is another thread. */
void thread_table_renew(struct thread_table *table, struct thread *thread);
void thread_table_remove(struct thread_table *table, struct thread *thread);
void thread_table_release(struct thread_table *table);

#endif /* CURSOR_THREAD_TABLE_H */
