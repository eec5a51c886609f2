/* SPDX-License-Identifier: BSD-2-Clause */
/* The times of the selected instances, or of their segments. See attribution/intervals.h. */
#ifndef EXPLAIN_INTERVAL_INDEX_H
#define EXPLAIN_INTERVAL_INDEX_H

#include <stddef.h>
#include <stdint.h>

struct interval {
	uint64_t thread;
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t reach_ns; /* the latest end of this interval and those before it on its thread */
	size_t skip; /* how far back the nearest is that ends later; past its thread's, if none */
	struct instance *instance;
	const struct segment *segment;
};

/* In order of thread, then of start. */
struct interval_index {
	struct interval *items;
	size_t size;
};

#endif /* EXPLAIN_INTERVAL_INDEX_H */
