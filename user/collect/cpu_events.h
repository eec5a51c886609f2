/* SPDX-License-Identifier: BSD-2-Clause */
/* A perf event on each CPU, which runs a BPF program whenever it overflows. */
#ifndef COLLECT_CPU_EVENTS_H
#define COLLECT_CPU_EVENTS_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed is closed. */
struct cpu_events {
	int *fds; /* by CPU; negative for one that is offline */
	uint32_t nr_cpus;
};

/* These return 0 or -errno. @config is one of the PERF_COUNT_SW_*. */
int cpu_events_open(struct cpu_events *events, uint32_t nr_cpus, uint64_t config, uint64_t period);
int cpu_events_start(const struct cpu_events *events, int program_fd);
void cpu_events_enable(const struct cpu_events *events, bool on);
void cpu_events_close(struct cpu_events *events);

#endif /* COLLECT_CPU_EVENTS_H */
