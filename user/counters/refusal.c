// SPDX-License-Identifier: BSD-2-Clause
/* Saying why a counter cannot be had, and what to do about it. */
#include "counters/refusal.h"

#include "counters/perf.h"

static int refuse_rights(const struct counter *counter, const struct counter_target *target,
			 int code, struct tracer_error *error)
{
	int level = perf_paranoid_level(), needed = counter->attr.exclude_kernel ? 2 : 1;

	if (target->cpu >= 0)
		needed = 0;
	if (level > needed && code == -EACCES) {
		error_set(error, code,
			  "not allowed to count \"%s\": kernel.perf_event_paranoid is %d",
			  counter->name, level);
		/* Levels above 2 are Debian's own, and make no exception for CAP_PERFMON. */
		error_remedy(
			error,
			"run as root or with %s, or: sudo sysctl kernel.perf_event_paranoid=%d%s",
			level > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON", needed,
			level > 2 && needed < 2 ? " (with CAP_PERFMON, 2 will do)" : "");
	} else {
		error_system(error, code, "not allowed to count \"%s\"", counter->name);
		error_remedy(error, "run as root or with CAP_PERFMON; in a container, its seccomp "
				    "profile must allow perf_event_open");
	}
	return code;
}

int refuse_counter(const struct counter *counter, const struct counter_target *target, int code,
		   struct tracer_error *error)
{
	switch (-code) {
	case EACCES:
	case EPERM:
		return refuse_rights(counter, target, code, error);
	case EINVAL:
	case ENOSPC:
		error_set(error, ENOSPC,
			  "the PMU has no room for \"%s\" beside the counters before it",
			  counter->name);
		error_remedy(error, "list fewer hardware counters");
		return -ENOSPC;
	case ESRCH:
		return error_set(error, code, "there is no thread %d to count", target->tid);
	case ENOSYS:
		error_set(error, code, "perf_event_open is not available");
		error_remedy(error, "use a kernel with CONFIG_PERF_EVENTS, and a seccomp profile "
				    "that allows the call");
		return code;
	default:
		error_system(error, code, "cannot open the counter \"%s\"", counter->name);
		if (code == -EMFILE)
			error_remedy(error,
				     "raise the limit with `ulimit -n`, or list fewer counters");
		return code;
	}
}

bool machine_has_pmu(void)
{
	const struct counter cycles = {
		.attr = { .type = PERF_TYPE_HARDWARE,
			  .size = sizeof(cycles.attr),
			  .config = PERF_COUNT_HW_CPU_CYCLES,
			  .exclude_kernel = 1,
			  .exclude_guest = 1 },
	};

	return !counter_try(&cycles, &(struct counter_target){ .cpu = -1 });
}

int refuse_absent(const struct counter *counter, struct tracer_error *error)
{
	if (counter->attr.type == PERF_TYPE_SOFTWARE || machine_has_pmu()) {
		error_set(error, EOPNOTSUPP, "this machine cannot count \"%s\"", counter->name);
		error_remedy(error, "choose another counter; `perf list` shows what it has");
	} else {
		error_set(error, EOPNOTSUPP,
			  "cannot count \"%s\": this machine has no hardware counters (no PMU)",
			  counter->name);
		error_remedy(error, "use software counters such as page-faults, or give the "
				    "virtual machine a PMU");
	}
	return -EOPNOTSUPP;
}

int refuse_silent(struct tracer_error *error)
{
	error_set(error, ENODATA, "the hardware counters open, but count nothing");
	error_remedy(error, "in a virtual machine, have the hypervisor stop filtering PMU events");
	return -ENODATA;
}
