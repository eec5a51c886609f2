/* SPDX-License-Identifier: BSD-2-Clause */
/* Some of a set's counters as one perf_event group, and why one could not be opened. */
#ifndef COUNTERS_GROUP_H
#define COUNTERS_GROUP_H

#include "counters/set.h"

/* Either a CPU, with @tid -1, or a thread, with @cpu -1. */
struct scope {
	pid_t tid;
	int cpu;
	bool inherit;
	uint32_t pmu;	/* the type of the one kind of core to count a thread on, or 0 */
	bool takes_raw; /* raw codes are meant for @pmu, whatever its type */
};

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

/* group.c */
/*
 * Opens, disabled, those of the @wanted counters that exist in @scope. Where a thread may not count
 * in the kernel, they fall back to user code and are renamed in @set. Returns 0, or -errno with
 * nothing left open.
 */
int group_open(struct group *group, struct counter_set *set, uint32_t wanted,
	       const struct scope *scope, struct tracer_error *error);
void group_close(struct group *group);
/* The leader's descriptor, or -1. */
int group_leader(const struct group *group);
/* Returns 0 if @counter opens by itself, or else -errno. */
int counter_try(const struct counter *counter, const struct scope *scope);

/* refusal.c */
bool machine_has_pmu(void);
/* These return -errno. For what perf_event_open() gave as @code. */
int refuse_counter(const struct counter *counter, const struct scope *scope, int code,
		   struct tracer_error *error);
/* For a counter that exists nowhere. */
int refuse_absent(const struct counter *counter, struct tracer_error *error);
/* For a default set in which no hardware counter moves. */
int refuse_silent(struct tracer_error *error);

#endif /* COUNTERS_GROUP_H */
