/* SPDX-License-Identifier: BSD-2-Clause */
/* A set of counters on every CPU, for all tasks. */
#ifndef COUNTERS_CPUS_H
#define COUNTERS_CPUS_H

#include "counters/group.h"

/* In the masks, bit i stands for counter i of the set. */
struct cpu_counters {
	uint32_t on_some_cpus; /* an online CPU lacks them */
	uint32_t silent;       /* they have counted nothing, as when a hypervisor filters them */
	struct tracer_error shrunk; /* why the default is not whole; its code is 0 if it is */
	uint32_t nr_online;
	uint32_t nr_cpus;
	struct group groups[]; /* by CPU; empty for one that is offline */
};

/*
 * A mask of those that are left for the caller to count as they happen: context-switches,
 * cpu-migrations and, if they are hooked, page-faults.
 */
uint32_t counter_set_tallied(const struct counter_set *set);

/*
 * Opens and starts a pinned group on each CPU, of the counters that it has. Such a group is never
 * multiplexed: if the PMU is taken from it later, reads of its leader fail. A default @set shrinks
 * to what the machine can count. Returns NULL on failure.
 */
struct cpu_counters *cpu_counters_open(struct counter_set *set, uint32_t nr_cpus,
				       struct tracer_error *error);
void cpu_counters_close(struct cpu_counters *cpus);

/* Returns 0, or -errno with the first way in which the counts will fall short. */
int cpu_counters_check(const struct cpu_counters *cpus, const struct counter_set *set,
		       struct tracer_error *error);
/* Tells of each such way, but for having no PMU at all. */
void cpu_counters_notify(const struct cpu_counters *cpus, const struct counter_set *set,
			 const struct notifier *notifier);

#endif /* COUNTERS_CPUS_H */
