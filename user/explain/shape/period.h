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
	uint64_t count; /* the caller adds each instance to this, in order */
	uint64_t slow;
	uint64_t occasions;		   /* on which they were, since one stall holds up many */
	uint64_t until_ns;		   /* of the latest of those */
	struct instance_run current, best; /* each ends with a slow one */
};

/* The instance that was counted last is slow. */
void period_add_slow(struct period_search *search, uint64_t start_ns, uint64_t dur_ns);
struct tail_period period_found(const struct period_search *search);

#endif /* EXPLAIN_SHAPE_PERIOD_H */
