// SPDX-License-Identifier: BSD-2-Clause
/*
 * <tracer/counters.h>: counters on one thread. They are one perf_event group, except on a hybrid
 * CPU, where a group runs on one kind of core only. There each kind has a group, the software
 * counters have another, and the counts are added up.
 *
 * Groups are started in order and stopped in reverse, so the last one's time lies within that of
 * all the others. A counter that ran for that long has missed nothing.
 */
#include <tracer/counters.h>

#include <stdlib.h>
#include <string.h>

#include "counters/group.h"
#include "counters/perf.h"
#include "counters/refusal.h"

#define MAX_GROUPS (2 + PERF_MAX_CORE_PMUS)

struct tracer_counters {
	struct counter_set set;
	uint32_t on_some_cores; /* the counters that one kind of core lacks, or may lack */
	uint32_t nr_groups;
	struct group groups[MAX_GROUPS];
	/* The kernel's own reset leaves the two times alone, which would spoil the scaling. */
	struct group_reading at_reset[MAX_GROUPS];
};

static void close_groups(struct tracer_counters *counters)
{
	while (counters->nr_groups)
		group_close(&counters->groups[--counters->nr_groups]);
}

/* Returns which of @wanted it has, or -errno. */
static int add_group(struct tracer_counters *counters, uint32_t wanted,
		     const struct counter_target *target, struct tracer_error *error)
{
	struct group *group = &counters->groups[counters->nr_groups];
	int err = group_open(group, &counters->set, wanted, target, error);

	counters->nr_groups += group->members != 0;
	return err ?: (int)group->members;
}

/* Returns which counters were opened, or -errno. */
static int add_groups(struct tracer_counters *counters, struct counter_target target,
		      struct tracer_error *error)
{
	uint32_t pmus[PERF_MAX_CORE_PMUS], hardware = counter_set_hardware(&counters->set);
	uint32_t nr_pmus = hardware ? perf_core_pmus(pmus) : 0;
	int opened, added;

	counters->on_some_cores = 0;
	if (nr_pmus < 2)
		return add_group(counters, ~0U, &target, error);
	/* Intel gives raw codes to the P-cores, and on the others they mean something else. */
	target.takes_raw = true;
	for (uint32_t i = 0; i < nr_pmus; i++)
		target.takes_raw &= pmus[i] != PERF_TYPE_RAW;
	opened = add_group(counters, ~hardware, &target, error);
	for (uint32_t i = 0; opened >= 0 && i < nr_pmus; i++) {
		target.pmu = pmus[i];
		added = add_group(counters, hardware, &target, error);
		counters->on_some_cores |= hardware & ~(uint32_t)added;
		opened = added < 0 ? added : opened | added;
	}
	if (opened < 0 || !(hardware & ~(uint32_t)opened))
		return opened;
	/* Arm's PMUs take generic events by their type only from Linux 6.6. Let the kernel pick. */
	target.pmu = 0;
	added = add_group(counters, hardware & ~(uint32_t)opened, &target, error);
	return added < 0 ? added : opened | added;
}

/* Has the counters move once, so that a later 0 is known to be a count. */
static int prove(struct tracer_counters *counters, struct tracer_error *error)
{
	uint32_t hardware = counter_set_hardware(&counters->set);
	struct tracer_count counts[TRACER_MAX_COUNTERS] = { 0 };
	int err = tracer_counters_enable(counters);

	perf_exercise();
	err = err ?: tracer_counters_disable(counters);
	err = err ?: tracer_counters_read(counters, counts, ARRAY_SIZE(counts));
	err = err < 0 ? err : tracer_counters_reset(counters);
	if (err)
		return error_system(error, err, "cannot start the counters");
	for (uint32_t i = 0; i < counters->set.size; i++)
		if (hardware >> i & 1 && (counts[i].raw || !counts[i].running_ns))
			return 0;
	return counters->set.choice == TRACER_COUNTERS_GIVEN ? 0 : refuse_silent(error);
}

static int open_set(struct tracer_counters *counters, const struct tracer_counters_opts *opts,
		    struct tracer_error *error)
{
	const struct counter_target target = { .tid = opts->tid,
					       .cpu = -1,
					       .inherit = opts->inherit };
	int opened = add_groups(counters, target, error), err = opened < 0 ? opened : 0;

	memset(counters->at_reset, 0, sizeof(counters->at_reset));
	for (uint32_t i = 0; !err && i < counters->set.size; i++)
		if (!(opened >> i & 1))
			err = refuse_absent(&counters->set.counters[i], error);
	if (!err && counter_set_hardware(&counters->set))
		err = prove(counters, error);
	if (err)
		close_groups(counters);
	return err;
}

static int open_list(struct tracer_counters *counters, const char *list,
		     const struct tracer_counters_opts *opts, struct tracer_error *error)
{
	struct counter_set *set = &counters->set;
	int err = counter_set_parse(set, list, error);
	struct tracer_error last;

	if (err)
		return err;
	if (!set->size)
		return error_usage(error, "a group needs at least one counter");
	do
		err = open_set(counters, opts, &last);
	while (err && counter_set_shrink(set));
	/* Some of the default set happens in the kernel alone, and that is off limits. */
	if (err == -EACCES && !list)
		err = counter_set_parse(set, "task-clock,page-faults", &last)
			      ?: open_set(counters, opts, &last);
	if (err && error)
		*error = last;
	return err;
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
	close_groups(counters);
free_counters:
	free(counters);
	errno = -err;
	return NULL;
}

void tracer_counters_close(struct tracer_counters *counters)
{
	if (!counters)
		return;
	close_groups(counters);
	free(counters);
}

/* The others stay enabled, and count exactly while their leader does. */
int tracer_counters_enable(struct tracer_counters *counters)
{
	int err = 0;

	for (uint32_t i = 0; !err && i < counters->nr_groups; i++)
		err = perf_enable(group_leader(&counters->groups[i]), true);
	return err;
}

int tracer_counters_disable(struct tracer_counters *counters)
{
	int err = 0;

	for (uint32_t i = counters->nr_groups; !err && i--;)
		err = perf_enable(group_leader(&counters->groups[i]), false);
	return err;
}

static int read_group(const struct group *group, struct group_reading *reading)
{
	size_t size = offsetof(struct group_reading, values) +
		      (size_t)__builtin_popcount(group->members) * sizeof(uint64_t);
	ssize_t got = perf_read(group_leader(group), reading, size);

	if (got < 0)
		return (int)got;
	return (size_t)got == size ? 0 : -EIO;
}

int tracer_counters_reset(struct tracer_counters *counters)
{
	int err = 0;

	for (uint32_t i = 0; !err && i < counters->nr_groups; i++)
		err = read_group(&counters->groups[i], &counters->at_reset[i]);
	return err;
}

/* Adds up counter @index since the reset. Returns whether it has ever moved. */
static bool add_up(const struct tracer_counters *counters, const struct group_reading *now,
		   uint32_t index, struct tracer_count *count)
{
	bool moved = false;

	*count = (struct tracer_count){ .enabled_ns = UINT64_MAX };
	for (uint32_t i = 0; i < counters->nr_groups; i++) {
		const struct group_reading *from = &counters->at_reset[i], *to = &now[i];
		uint32_t members = counters->groups[i].members;
		int at = __builtin_popcount(members & ((1U << index) - 1));

		count->enabled_ns = min_u64(count->enabled_ns, to->enabled_ns - from->enabled_ns);
		if (!(members >> index & 1))
			continue;
		count->raw += to->values[at] - from->values[at];
		count->running_ns += to->running_ns - from->running_ns;
		moved |= to->values[at] != 0;
	}
	count->running_ns = min_u64(count->running_ns, count->enabled_ns);
	return moved;
}

static void take_count(const struct tracer_counters *counters, const struct group_reading *now,
		       uint32_t index, struct tracer_count *count)
{
	/* An event that a hypervisor filters gives no error, and stays at 0. */
	bool works = add_up(counters, now, index, count) ||
		     counters->set.counters[index].attr.type == PERF_TYPE_SOFTWARE;
	unsigned __int128 scaled;

	if (!count->enabled_ns || (works && count->running_ns == count->enabled_ns)) {
		count->value = count->raw;
	} else if (!works || !count->running_ns || counters->on_some_cores >> index & 1) {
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
	struct group_reading now[MAX_GROUPS];
	int err = 0;

	if (nr_counts < counters->set.size)
		return -ERANGE;
	for (uint32_t i = counters->nr_groups; !err && i--;)
		err = read_group(&counters->groups[i], &now[i]);
	if (err)
		return err;
	for (uint32_t i = 0; i < counters->set.size; i++)
		take_count(counters, now, i, &counts[i]);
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
