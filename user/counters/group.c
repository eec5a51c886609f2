// SPDX-License-Identifier: BSD-2-Clause
/* Opening counters as a perf_event group. */
#include "counters/group.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "counters/perf.h"

/* Returns false for a counter that is another PMU's. */
static bool aim_at_pmu(struct perf_event_attr *attr, uint32_t pmu)
{
	if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
		attr->config |= (uint64_t)pmu << PERF_PMU_TYPE_SHIFT;
	else if (attr->type != pmu)
		return false;
	return true;
}

/* Returns the descriptor, or -errno. @leader_fd is -1 for the leader itself. */
static int open_counter(const struct counter *counter, const struct scope *scope, int leader_fd)
{
	struct perf_event_attr attr = counter->attr;

	if (scope->pmu && scope->takes_raw && attr.type == PERF_TYPE_RAW)
		attr.type = scope->pmu;
	if (scope->pmu && !aim_at_pmu(&attr, scope->pmu))
		return -ENOENT;
	/*
	 * A counter of another PMU that joins a running group would not start until its next turn.
	 */
	attr.disabled = leader_fd < 0;
	attr.pinned = leader_fd < 0 && scope->cpu >= 0;
	attr.inherit = scope->inherit;
	if (scope->cpu < 0)
		attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				   PERF_FORMAT_TOTAL_TIME_RUNNING;
	return perf_open(&attr, scope->tid, scope->cpu, leader_fd);
}

int counter_try(const struct counter *counter, const struct scope *scope)
{
	int fd = open_counter(counter, scope, -1);

	return fd < 0 ? fd : close(fd);
}

static bool is_software(const struct counter *counter, uint64_t config)
{
	return counter->attr.type == PERF_TYPE_SOFTWARE && counter->attr.config == config;
}

/* Returns false if nothing would be left to count. */
static bool keep_to_user_code(struct counter *counter)
{
	size_t size = strlen(counter->name);

	if (counter->attr.exclude_user || counter->attr.exclude_kernel ||
	    is_software(counter, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
	    is_software(counter, PERF_COUNT_SW_CPU_MIGRATIONS) ||
	    is_software(counter, PERF_COUNT_SW_CGROUP_SWITCHES))
		return false;
	counter->attr.exclude_kernel = counter->attr.exclude_hv = 1;
	/* The clocks go on counting kernel time, whatever they are told. */
	if (!is_software(counter, PERF_COUNT_SW_CPU_CLOCK) &&
	    !is_software(counter, PERF_COUNT_SW_TASK_CLOCK))
		snprintf(counter->name + size, sizeof(counter->name) - size, ":u");
	return true;
}

/* EINVAL is the reply both for an event that the core lacks and for a group that is too large. */
static bool is_absent(const struct counter *counter, const struct scope *scope, int code)
{
	if (code == -EINVAL || code == -ENOSPC)
		return counter_try(counter, scope);
	return code == -ENOENT || code == -ENODEV || code == -EOPNOTSUPP;
}

int group_open(struct group *group, struct counter_set *set, uint32_t wanted,
	       const struct scope *scope, struct tracer_error *error)
{
	*group = (struct group){ 0 };
	for (uint32_t i = 0; i < set->size; i++) {
		struct counter *counter = &set->counters[i];
		int fd;

		if (!(wanted >> i & 1))
			continue;
		fd = open_counter(counter, scope, group_leader(group));
		if (fd == -EACCES && scope->cpu < 0 && keep_to_user_code(counter))
			fd = open_counter(counter, scope, group_leader(group));
		if (fd >= 0) {
			group->members |= 1U << i;
			group->fds[i] = fd;
		} else if (!is_absent(counter, scope, fd)) {
			group_close(group);
			return refuse_counter(counter, scope, fd, error);
		}
	}
	return 0;
}

int group_leader(const struct group *group)
{
	return group->members ? group->fds[__builtin_ctz(group->members)] : -1;
}

void group_close(struct group *group)
{
	for (uint32_t i = TRACER_MAX_COUNTERS; i--;)
		if (group->members >> i & 1)
			close(group->fds[i]);
	group->members = 0;
}
