// SPDX-License-Identifier: BSD-2-Clause
/* The process's allocation histograms. Atomic counts keep them exact under threads and signals. */
#include "probe/alloc.h"

#include <sys/mman.h>

#include "abi/varint.h"
#include "probe/emit.h"
#include "probe/object.h"
#include "probe/site.h"
#include "probe/thread_buffer.h"

#define MAX_HISTOGRAMS 64

struct histogram {
	uint64_t name_id; /* 0 while the slot is free */
	uint64_t total_bytes;
	uint64_t counts[ALLOC_BUCKETS];
};

struct alloc_table {
	struct histogram histograms[MAX_HISTOGRAMS];
};

struct alloc_table *allocs_get(struct process *process)
{
	struct alloc_table *table = load_acquire(process->allocs), *winner = NULL;

	if (table)
		return table;
	table = map_populated(NULL, sizeof(*table));
	if (!table || __atomic_compare_exchange_n(&process->allocs, &winner, table, false,
						  __ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
		return table;
	munmap(table, sizeof(*table));
	return winner;
}

/* The parent reports what it has counted so far. */
void allocs_after_fork(struct process *process)
{
	if (process->allocs)
		memset(process->allocs, 0, sizeof(*process->allocs));
}

/* NULL if there is no room for another name, which is reported as a lost event. */
static struct histogram *histogram_of(uint64_t name_id)
{
	struct process *process = this_process();
	struct alloc_table *table = process ? allocs_get(process) : NULL;

	for (size_t i = 0; table && i < MAX_HISTOGRAMS; i++) {
		struct histogram *histogram = &table->histograms[(name_id + i) % MAX_HISTOGRAMS];
		uint64_t owner = load_relaxed(histogram->name_id);

		if (!owner &&
		    __atomic_compare_exchange_n(&histogram->name_id, &owner, name_id, false,
						__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			return histogram;
		if (owner == name_id)
			return histogram;
	}
	emit_own(TBUF_ID_DROPPED);
	return NULL;
}

bool tracer__alloc(const struct tracer__site *site, uint64_t size)
{
	struct histogram *histogram;

	if (process_paused(this_process()))
		return false;
	sites_prepare();
	histogram = histogram_of(load_relaxed(site->word) >> TBUF_ID_SHIFT);
	if (histogram) {
		__atomic_add_fetch(&histogram->counts[alloc_bucket(size)], 1, __ATOMIC_RELAXED);
		__atomic_add_fetch(&histogram->total_bytes, size, __ATOMIC_RELAXED);
	}
	return true;
}

static uint64_t take(uint64_t *count)
{
	return load_relaxed(*count) ? __atomic_exchange_n(count, 0, __ATOMIC_RELAXED) : 0;
}

bool tracer__alloc_flush(const struct tracer__site *site)
{
	uint8_t payload[(ALLOC_BUCKETS + 1) * (VARINT_MAX_BYTES + 1)], *out;
	struct histogram *histogram;

	if (process_paused(this_process()))
		return false;
	sites_prepare();
	histogram = histogram_of(site_name_id(site));
	if (!histogram)
		return true;
	out = varint_put(payload, take(&histogram->total_bytes));
	for (unsigned int bucket = 0; bucket < ALLOC_BUCKETS; bucket++) {
		uint64_t count = take(&histogram->counts[bucket]);

		if (count)
			out = varint_put(varint_put(out, bucket), count);
	}
	emit_raw(load_relaxed(site->word), payload, (size_t)(out - payload));
	return true;
}
