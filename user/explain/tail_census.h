/* SPDX-License-Identifier: BSD-2-Clause */
/* What the first reading counts, and the choice of what to explain that is made from it. */
#ifndef EXPLAIN_TAIL_CENSUS_H
#define EXPLAIN_TAIL_CENSUS_H

#include "explain/tail_sample.h"
#include "stats/summary.h"

/* All the instances of a span, or all the journeys that start with one flow. */
struct population {
	const char *name;
	bool journey;
	bool partial;
	struct histogram wall_ns;
	const struct span_stats *run; /* in inquiry.whole_run, or NULL */
	uint64_t incomplete;
	struct population *parent; /* the span around its latest instance */
	const char *flow;	   /* the journeys that a span last took part in */
	uint64_t fence_ns;
	uint64_t threshold_ns;
	double excess_ns; /* of all its slow instances over the median; 0 with no tail */
};

/* Fills in the inquiry's subjects. The maps are by name: of spans, and of journeys. */
int choose_subjects(struct inquiry *inquiry, const struct map populations[2],
		    struct tracer_error *error);

#endif /* EXPLAIN_TAIL_CENSUS_H */
