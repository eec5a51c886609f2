/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the part of a run in which the slow instances bunch. */
#ifndef EXPLAIN_SHAPE_PERIOD_H
#define EXPLAIN_SHAPE_PERIOD_H

#include "explain/tail.h"

/* A run of consecutive instances. */
struct instance_run {
	uint64_t before; /* how many came earlier */
	uint64_t count, slow;
	uint64_t from_ns, to_ns;
	double score;
};

/* Set @slow_share, as it is in the whole run, and zero the rest. */
struct period_search {
	double slow_share;
	uint64_t count, slow;
	struct instance_run current, best;
};

/* Takes the instances in order. */
static inline void period_add(struct period_search *search, uint64_t start_ns, uint64_t dur_ns,
			      bool slow)
{
	struct instance_run *run = &search->current;

	search->count++;
	if (run->score <= 0 && !slow)
		return;
	if (run->score <= 0)
		*run = (struct instance_run){ .before = search->count - 1, .from_ns = start_ns };
	search->slow += slow;
	run->count++;
	run->slow += slow;
	run->score += slow - search->slow_share;
	if (!slow)
		return;
	run->from_ns = min_u64(run->from_ns, start_ns);
	run->to_ns = max_u64(run->to_ns, start_ns + dur_ns);
	if (run->score > search->best.score)
		search->best = *run;
}

struct tail_period period_found(const struct period_search *search);

#endif /* EXPLAIN_SHAPE_PERIOD_H */
