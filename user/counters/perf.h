/* SPDX-License-Identifier: BSD-2-Clause */
/* What the counters ask of the kernel. It decides nothing, so that a test can play other CPUs. */
#ifndef COUNTERS_PERF_H
#define COUNTERS_PERF_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define PERF_MAX_CORE_PMUS 8

/* These return as the system calls do, but with -errno. */
int perf_open(struct perf_event_attr *attr, pid_t tid, int cpu, int leader_fd);
int perf_enable(int fd, bool enable);
ssize_t perf_read(int fd, void *data, size_t size);

/* Gives the perf type of each kind of core's PMU, and returns how many. Most CPUs list none. */
uint32_t perf_core_pmus(uint32_t types[PERF_MAX_CORE_PMUS]);
/* kernel.perf_event_paranoid, or -1 if it cannot be read. */
int perf_paranoid_level(void);
/* Makes the common events happen in the calling thread. */
void perf_exercise(void);

#endif /* COUNTERS_PERF_H */
