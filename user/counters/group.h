/* SPDX-License-Identifier: BSD-2-Clause */
/* Some of a set's counters as one perf_event group. */
#ifndef COUNTERS_GROUP_H
#define COUNTERS_GROUP_H

#include "counters/open.h"

/* Zeroed is empty. */
struct group {
	uint32_t members;	      /* bit i stands for counter i of the set */
	int fds[TRACER_MAX_COUNTERS]; /* in the order of the set; the first member leads */
};

/* What read(2) gives on the leader of a thread's group. */
struct group_reading {
	uint64_t nr_values;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t values[TRACER_MAX_COUNTERS];
};

/*
 * Opens, disabled, those of the @wanted counters that exist on @target. Where a thread may not
 * count in the kernel, they fall back to user code and are renamed in @set. Returns 0, or -errno
 * with nothing left open.
 */
int group_open(struct group *group, struct counter_set *set, uint32_t wanted,
	       const struct counter_target *target, struct tracer_error *error);
void group_close(struct group *group);
/* The leader's descriptor, or -1. */
int group_leader(const struct group *group);

#endif /* COUNTERS_GROUP_H */
