/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells which fields, counters and overlaps set slow instances apart. */
#ifndef EXPLAIN_COMPARE_CLUES_H
#define EXPLAIN_COMPARE_CLUES_H

#include "explain/analysis.h"

/* Some slow instances, to be set against the subject's typical ones. */
struct comparison {
	struct store *store;
	const struct subject *subject;
	const struct instance *slow[MAX_COMPARED];
	uint32_t nr_slow;
};

/* Returns how many it found. Only calls of @path are looked at. */
uint32_t find_clues(const struct comparison *comparison, const struct tail_path *path,
		    struct tail_clue clues[TAIL_MAX_CLUES]);
void compare_counters(const struct comparison *comparison, struct tail_cause *cause);

/* Sorts @values, of which there is at least one. */
double quantile_of(double *values, size_t count, double share);

#endif /* EXPLAIN_COMPARE_CLUES_H */
