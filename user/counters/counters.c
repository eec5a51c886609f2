// SPDX-License-Identifier: BSD-2-Clause
/* <tracer/counters.h>: a group of counters on one thread. */
#include <tracer/counters.h>

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "counters/set.h"

struct tracer_counters {
	struct counter_set set;
	int fds[TRACER_MAX_COUNTERS];
	/* The kernel's own reset leaves the two times alone, which would spoil the scaling. */
	struct group_reading at_reset;
};

static int open_list(struct tracer_counters *counters, const char *list,
		     const struct tracer_counters_opts *opts, struct tracer_error *error)
{
	struct counter_set *set = &counters->set;
	int err = counter_set_parse(set, list, error);

	if (err)
		return err;
	if (!set->size)
		return error_usage(error, "a group needs at least one counter");
	err = counter_set_open_thread(set, opts->tid, opts->inherit, counters->fds, error);
	if (err != -EACCES || list)
		return err;
	/* Some of the default set happens in the kernel alone, and that is off limits. */
	err = counter_set_parse(set, "task-clock,page-faults", error);
	return err ? err
		   : counter_set_open_thread(set, opts->tid, opts->inherit, counters->fds, error);
}

struct tracer_counters *tracer_counters_open(const char *list,
					     const struct tracer_counters_opts *user_opts,
					     struct tracer_error *error)
{
	struct tracer_counters *counters;
	struct tracer_counters_opts opts;
	int err;

	if (opts_copy(&opts, sizeof(opts), user_opts, error))
		return NULL;
	if (opts.tid < 0) {
		error_usage(error, "%d is not a thread id", opts.tid);
		return NULL;
	}
	counters = calloc(1, sizeof(*counters));
	if (!counters) {
		error_no_memory(error);
		return NULL;
	}
	err = open_list(counters, list, &opts, error);
	if (err)
		goto free_counters;
	err = opts.enabled ? tracer_counters_enable(counters) : 0;
	if (!err)
		return counters;
	error_system(error, err, "cannot start the counters");
	counter_set_close(&counters->set, counters->fds);
free_counters:
	free(counters);
	errno = -err;
	return NULL;
}

void tracer_counters_close(struct tracer_counters *counters)
{
	if (!counters)
		return;
	counter_set_close(&counters->set, counters->fds);
	free(counters);
}

/* The others stay enabled, and count exactly while their leader does. */
int tracer_counters_enable(struct tracer_counters *counters)
{
	return ioctl(counters->fds[0], PERF_EVENT_IOC_ENABLE, 0) ? -errno : 0;
}

int tracer_counters_disable(struct tracer_counters *counters)
{
	return ioctl(counters->fds[0], PERF_EVENT_IOC_DISABLE, 0) ? -errno : 0;
}

static int read_group(const struct tracer_counters *counters, struct group_reading *reading)
{
	size_t size =
		offsetof(struct group_reading, values) + counters->set.size * sizeof(uint64_t);
	ssize_t got = read(counters->fds[0], reading, size);

	if (got < 0)
		return -errno;
	return (size_t)got == size ? 0 : -EIO;
}

int tracer_counters_reset(struct tracer_counters *counters)
{
	return read_group(counters, &counters->at_reset);
}

void count_between(const struct group_reading *from, const struct group_reading *to, size_t index,
		   struct tracer_count *count)
{
	unsigned __int128 scaled;

	*count = (struct tracer_count){
		.raw = to->values[index] - from->values[index],
		.enabled_ns = to->enabled_ns - from->enabled_ns,
		.running_ns = to->running_ns - from->running_ns,
	};
	if (count->running_ns >= count->enabled_ns) {
		count->value = count->raw;
	} else if (!count->running_ns) {
		count->value = TRACER_UNKNOWN;
		count->flags = TRACER_COUNT_NOT_COUNTED;
	} else {
		scaled = (unsigned __int128)count->raw * count->enabled_ns / count->running_ns;
		count->value = scaled < TRACER_UNKNOWN ? (uint64_t)scaled : TRACER_UNKNOWN;
		count->flags = TRACER_COUNT_SCALED;
	}
}

int tracer_counters_read(struct tracer_counters *counters, struct tracer_count *counts,
			 size_t nr_counts)
{
	struct group_reading now = { 0 };
	int err;

	if (nr_counts < counters->set.size)
		return -ERANGE;
	err = read_group(counters, &now);
	if (err)
		return err;
	for (uint32_t i = 0; i < counters->set.size; i++)
		count_between(&counters->at_reset, &now, i, &counts[i]);
	return (int)counters->set.size;
}

size_t tracer_counters_size(const struct tracer_counters *counters)
{
	return counters->set.size;
}

const char *tracer_counters_name(const struct tracer_counters *counters, size_t index)
{
	return index < counters->set.size ? counters->set.counters[index].name : NULL;
}

int tracer_counters_check(const char *list, struct tracer_error *error)
{
	struct tracer_counters *counters = tracer_counters_open(list, NULL, error);

	if (!counters)
		return -errno;
	tracer_counters_close(counters);
	return 0;
}
