// SPDX-License-Identifier: BSD-2-Clause
/* What a counter's name says about it. */
#include <string.h>

#include "base/util.h"
#include "explain/tail.h"

/* By perf's names and the vendors'. Cycles of one sort, such as stalled ones, tell more. */
bool tail_counter_is_time(const char *name)
{
	static const char *const clocks[] = {
		"cycles",
		"cpu-cycles",
		"ref-cycles",
		"bus-cycles",
		"cpu-clock",
		"task-clock",
		"cpu_cycles",
		"bus_cycles",
		"cnt_cycles",
		"cpu_clk_unhalted",
		"cycles_not_in_halt",
		"unhalted_core_cycles",
		"unhalted_reference_cycles",
	};
	const char *pmu_end = strstr(name, "::"), *event = pmu_end ? pmu_end + 2 : name;
	size_t size = strcspn(event, ":.");

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
		if (strlen(clocks[i]) == size && !memcmp(event, clocks[i], size))
			return true;
	return false;
}
