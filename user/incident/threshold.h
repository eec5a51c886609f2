/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What is slow for one span, by its own history of the last hour or two. It is beyond all of:
 *
 *	THRESHOLD_FLOOR_NS	which any process on a busy machine loses now and then
 *	4 x its 99th percentile
 *	1.5 x the fifth worst of an hour's slow moments, since what happens that often is usual
 */
#ifndef INCIDENT_THRESHOLD_H
#define INCIDENT_THRESHOLD_H

#include <stdbool.h>

#include "stats/histogram.h"

#define THRESHOLD_FLOOR_NS (25 * NS_PER_MS)
#define THRESHOLD_MIN_INSTANCES 50
#define THRESHOLD_USUAL_MOMENTS 5

struct threshold_period {
	struct histogram durations;
	uint64_t worst_ns[THRESHOLD_USUAL_MOMENTS]; /* of its slow moments, the longest first */
};

/* Zeroed has no history. */
struct threshold {
	uint64_t ns;	     /* 0 until there is enough */
	uint64_t outlier_ns; /* by the first two rules alone */
	uint64_t next_count; /* of this period's instances, at which to work it out again */
	uint64_t period_start_ns;
	struct threshold_period current, previous;
	/* Outliers in close succession are one moment. */
	uint64_t moment_start_ns, moment_last_ns, moment_worst_ns;
};

/* One instance never moves the threshold that it is judged by. Returns 0 or -ENOMEM. */
int threshold_add(struct threshold *threshold, uint64_t dur_ns, uint64_t now_ns);
void threshold_release(struct threshold *threshold);

#endif /* INCIDENT_THRESHOLD_H */
