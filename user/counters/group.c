// SPDX-License-Identifier: BSD-2-Clause
/* Opening a set of counters as a perf_event group, and saying why that failed. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/set.h"

#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"

/* Either a CPU, with @tid -1, or a thread, with @cpu -1. */
struct scope {
	pid_t tid;
	int cpu;
	bool inherit;
};

/* Returns the descriptor, or -errno. @leader_fd is -1 for the leader itself. */
static int open_counter(const struct counter *counter, const struct scope *scope, int leader_fd)
{
	struct perf_event_attr attr = counter->attr;
	long fd;

	/*
	 * A counter of another PMU that joins a running group would not start until its next turn.
	 */
	attr.disabled = leader_fd < 0;
	attr.pinned = leader_fd < 0 && scope->cpu >= 0;
	attr.inherit = scope->inherit;
	if (scope->cpu < 0)
		attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
				   PERF_FORMAT_TOTAL_TIME_RUNNING;
	fd = syscall(SYS_perf_event_open, &attr, scope->tid, scope->cpu, leader_fd,
		     PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

static bool opens_alone(const struct counter *counter, const struct scope *scope)
{
	int fd = open_counter(counter, scope, -1);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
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

static int read_paranoid_level(void)
{
	int fd = open(PARANOID_PATH, O_RDONLY | O_CLOEXEC);
	char text[16] = "";

	if (fd < 0)
		return -1;
	if (read(fd, text, sizeof(text) - 1) <= 0)
		strcpy(text, "-1");
	close(fd);
	return (int)strtol(text, NULL, 10);
}

static int refuse_rights(const struct counter *counter, const struct scope *scope, int code,
			 struct tracer_error *error)
{
	int level = read_paranoid_level(), needed = counter->attr.exclude_kernel ? 2 : 1;

	if (scope->cpu >= 0)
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

static bool cpu_is_offline(const struct scope *scope)
{
	const struct counter dummy = {
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .size = sizeof(dummy.attr),
			  .config = PERF_COUNT_SW_DUMMY },
	};

	return scope->cpu >= 0 && !opens_alone(&dummy, scope);
}

static int refuse_unsupported(const struct counter *counter, const struct scope *scope,
			      struct tracer_error *error)
{
	const struct counter cycles = {
		.attr = { .type = PERF_TYPE_HARDWARE,
			  .size = sizeof(cycles.attr),
			  .config = PERF_COUNT_HW_CPU_CYCLES,
			  .exclude_kernel = 1,
			  .exclude_guest = 1 },
	};

	if (counter->attr.type == PERF_TYPE_SOFTWARE || opens_alone(&cycles, scope)) {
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

static int refuse(const struct counter *counter, const struct scope *scope, int code,
		  struct tracer_error *error)
{
	if (code == -ENODEV && cpu_is_offline(scope))
		return error_set(error, code, "CPU %d is offline", scope->cpu);
	switch (-code) {
	case EACCES:
	case EPERM:
		return refuse_rights(counter, scope, code, error);
	case EINVAL:
	case ENOSPC:
		if (!opens_alone(counter, scope))
			return refuse_unsupported(counter, scope, error);
		error_set(error, ENOSPC,
			  "the PMU has no room for \"%s\" beside the counters before it",
			  counter->name);
		error_remedy(error, "list fewer hardware counters");
		return -ENOSPC;
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
		return refuse_unsupported(counter, scope, error);
	case ESRCH:
		return error_set(error, code, "there is no thread %d to count", scope->tid);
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

static int open_group(struct counter_set *set, const struct scope *scope,
		      int fds[TRACER_MAX_COUNTERS], struct tracer_error *error)
{
	for (uint32_t i = 0; i < set->size; i++) {
		struct counter *counter = &set->counters[i];
		int leader_fd = i ? fds[0] : -1, fd = open_counter(counter, scope, leader_fd);

		if (fd == -EACCES && scope->cpu < 0 && keep_to_user_code(counter))
			fd = open_counter(counter, scope, leader_fd);
		if (fd < 0) {
			while (i--)
				close(fds[i]);
			return refuse(counter, scope, fd, error);
		}
		fds[i] = fd;
	}
	return 0;
}

int counter_set_open_thread(struct counter_set *set, pid_t tid, bool inherit,
			    int fds[TRACER_MAX_COUNTERS], struct tracer_error *error)
{
	const struct scope scope = { .tid = tid, .cpu = -1, .inherit = inherit };

	return open_group(set, &scope, fds, error);
}

int counter_set_open_cpu(const struct counter_set *set, int cpu, int fds[TRACER_MAX_COUNTERS],
			 struct tracer_error *error)
{
	const struct scope scope = { .tid = -1, .cpu = cpu };
	struct counter_set copy = *set;
	int err = open_group(&copy, &scope, fds, error);
	uint64_t value;

	if (err || !copy.size)
		return err;
	/* A pinned group that found no room reads as the end of a file. */
	if (!ioctl(fds[0], PERF_EVENT_IOC_ENABLE, 0) && read(fds[0], &value, sizeof(value)) > 0)
		return 0;
	counter_set_close(&copy, fds);
	error_set(error, EBUSY, "the PMU of CPU %d is taken by other counters", cpu);
	error_remedy(error, "list fewer hardware counters, stop other profilers, or free one with: "
			    "sudo sysctl kernel.nmi_watchdog=0");
	return -EBUSY;
}

void counter_set_close(const struct counter_set *set, const int fds[TRACER_MAX_COUNTERS])
{
	for (uint32_t i = set->size; i--;)
		close(fds[i]);
}
