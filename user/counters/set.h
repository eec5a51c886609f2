/* SPDX-License-Identifier: BSD-2-Clause */
/* Sets of counters by perf's names, and opening one as a perf_event group. */
#ifndef COUNTERS_SET_H
#define COUNTERS_SET_H

#include <linux/perf_event.h>

#include "base/error.h"

#define COUNTER_MAX_NAME_BYTES 127

struct counter {
	/* In its usual spelling, with its modifier: "instructions:u". */
	char name[COUNTER_MAX_NAME_BYTES + sizeof(":u")];
	struct perf_event_attr attr;
};

struct counter_set {
	enum tracer_counter_choice choice;
	uint32_t size;
	struct counter counters[TRACER_MAX_COUNTERS];
};

/*
 * Reads a list as people type it. "none" gives an empty set, and NULL the default for the machine:
 * hardware counters where there is a PMU and software ones where not, which @choice tells.
 */
int counter_set_parse(struct counter_set *set, const char *list, struct tracer_error *error);

/*
 * Opens the set on @cpu for all tasks, as one pinned group, and starts it. It is never multiplexed:
 * if the PMU is taken from it later, reads fail. Fills in @fds, the leader first. Returns 0 or
 * -errno, with nothing left open; -ENODEV means that the CPU is offline, and nothing else.
 */
int counter_set_open_cpu(const struct counter_set *set, int cpu, int fds[TRACER_MAX_COUNTERS],
			 struct tracer_error *error);

/*
 * Opens the set on a thread, disabled, to be read as a struct group_reading. Where the kernel is
 * off limits, counters fall back to user code and are renamed in @set.
 */
int counter_set_open_thread(struct counter_set *set, pid_t tid, bool inherit,
			    int fds[TRACER_MAX_COUNTERS], struct tracer_error *error);

void counter_set_close(const struct counter_set *set, const int fds[TRACER_MAX_COUNTERS]);

/* What read(2) gives on the leader of a thread's group. */
struct group_reading {
	uint64_t nr_values;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t values[TRACER_MAX_COUNTERS];
};

struct tracer_count;

/* Counter @index between two readings, scaled and flagged if the group was multiplexed. */
void count_between(const struct group_reading *from, const struct group_reading *to, size_t index,
		   struct tracer_count *count);

#endif /* COUNTERS_SET_H */
