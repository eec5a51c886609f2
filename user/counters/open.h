/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening one counter, on a thread or on a CPU. */
#ifndef COUNTERS_OPEN_H
#define COUNTERS_OPEN_H

#include "counters/set.h"

/* Either a CPU, with @tid -1, or a thread, with @cpu -1. */
struct counter_target {
	pid_t tid;
	int cpu;
	bool inherit;
	uint32_t pmu;	/* the type of the one kind of core to count a thread on, or 0 */
	bool takes_raw; /* raw codes are meant for @pmu, whatever its type */
};

/* Returns the descriptor, or -errno. @leader_fd is -1 for the leader itself. */
int counter_open(const struct counter *counter, const struct counter_target *target, int leader_fd);
/* Returns 0 if @counter opens by itself, or else -errno. */
int counter_try(const struct counter *counter, const struct counter_target *target);

#endif /* COUNTERS_OPEN_H */
