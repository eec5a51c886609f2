/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading what tracing has done in a period: BPF's counts of traps, and the consumer's CPU time. */
#ifndef CAPTURE_BUDGET_METER_H
#define CAPTURE_BUDGET_METER_H

#include "capture/budget/cost.h"
#include "capture/collector.h"

/* Zeroed is new. */
struct meter {
	struct usage usage; /* its records are added as they come */
	uint64_t began_ns;  /* the period; 0 before the first */
	uint64_t consumer_before_ns;
	size_t nr_cpus;
	struct budget_counts *cpus; /* as last read, and then as the period began */
};

/* Brings the usage up to @now_ns. Returns 0 or -ENOMEM. */
int meter_read(struct meter *meter, const struct collector_env *env, uint64_t now_ns);
/* Begins a period, from the last reading. */
void meter_restart(struct meter *meter, const struct collector_env *env, uint64_t now_ns);
void meter_release(struct meter *meter);

#endif /* CAPTURE_BUDGET_METER_H */
