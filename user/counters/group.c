// SPDX-License-Identifier: BSD-2-Clause
/* Opening counters as a perf_event group. */
#include "counters/group.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "counters/refusal.h"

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
static bool is_absent(const struct counter *counter, const struct counter_target *target, int code)
{
	if (code == -EINVAL || code == -ENOSPC)
		return counter_try(counter, target);
	return code == -ENOENT || code == -ENODEV || code == -EOPNOTSUPP;
}

int group_open(struct group *group, struct counter_set *set, uint32_t wanted,
	       const struct counter_target *target, struct tracer_error *error)
{
	*group = (struct group){ 0 };
	for (uint32_t i = 0; i < set->size; i++) {
		struct counter *counter = &set->counters[i];
		int fd;

		if (!(wanted >> i & 1))
			continue;
		fd = counter_open(counter, target, group_leader(group));
		if (fd == -EACCES && target->cpu < 0 && keep_to_user_code(counter))
			fd = counter_open(counter, target, group_leader(group));
		if (fd >= 0) {
			group->members |= 1U << i;
			group->fds[i] = fd;
		} else if (!is_absent(counter, target, fd)) {
			group_close(group);
			return refuse_counter(counter, target, fd, error);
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
