// SPDX-License-Identifier: BSD-2-Clause
/* Opening one counter. */
#include "counters/open.h"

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

int counter_open(const struct counter *counter, const struct counter_target *target, int leader_fd)
{
	struct perf_event_attr attr = counter->attr;

	if (target->pmu && target->takes_raw && attr.type == PERF_TYPE_RAW)
		attr.type = target->pmu;
	if (target->pmu && !aim_at_pmu(&attr, target->pmu))
		return -ENOENT;
	/*
	 * A counter of another PMU that joins a running group would not start until its next turn.
	 */
	attr.disabled = leader_fd < 0;
	attr.pinned = leader_fd < 0 && target->cpu >= 0;
	attr.inherit = target->inherit;
	if (target->cpu < 0)
		attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				   PERF_FORMAT_TOTAL_TIME_RUNNING;
	return perf_open(&attr, target->tid, target->cpu, leader_fd);
}

int counter_try(const struct counter *counter, const struct counter_target *target)
{
	int fd = counter_open(counter, target, -1);

	return fd < 0 ? fd : close(fd);
}
