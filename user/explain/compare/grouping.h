/* SPDX-License-Identifier: BSD-2-Clause */
/* Groups weighted charges by a key, and finds the heaviest groups. */
#ifndef EXPLAIN_COMPARE_GROUPING_H
#define EXPLAIN_COMPARE_GROUPING_H

#include "explain/instance.h"

struct entry {
	const struct charge *charge;
	uint64_t key;	   /* of the latest split */
	uint32_t instance; /* for the caller */
	uint32_t order;	   /* so that ties fall the same way in every run */
	double weight;
};

/* Entries with one key. The first has the least order. */
struct entry_group {
	struct store *store;
	struct entry *entries;
	size_t size;
	double weight;
};

/* What a key may depend on. */
struct key_args {
	uint32_t depth;
	const struct major_kinds *major;
};

typedef uint64_t (*key_fn)(const struct charge *charge, struct key_args args);

/* Of the groups that weigh more than nothing. */
struct split_totals {
	double weight;
	uint32_t count;
};

/*
 * Leaves the @max heaviest groups of @whole in @top, and empty ones after those. It moves their
 * entries together, so they last until @whole is split again.
 */
struct split_totals split(struct entry_group whole, key_fn key, struct key_args args,
			  struct entry_group *top, size_t max);

#endif /* EXPLAIN_COMPARE_GROUPING_H */
