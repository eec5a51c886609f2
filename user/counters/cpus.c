// SPDX-License-Identifier: BSD-2-Clause
/* Opening a set on every CPU, of which some may be offline, of another kind, or in use. */
#include "counters/cpus.h"

#include <stdlib.h>

#include "abi/stream.h"
#include "counters/perf.h"
#include "counters/refusal.h"

uint32_t counter_set_tallied(const struct counter_set *set)
{
	uint32_t mask = 0;

	for (uint32_t i = 0; i < set->size; i++) {
		enum tally_kind kind = tally_kind_of(set->counters[i].name);

		if (kind == TALLY_FAULTS ? set->faults_hooked : kind != NR_TALLY_KINDS)
			mask |= 1U << i;
	}
	return mask;
}

/* Only a software event tells: a PMU that has never seen the CPU says ENOENT first. */
static bool is_offline(const struct counter_target *target)
{
	const struct counter dummy = {
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .size = sizeof(dummy.attr),
			  .config = PERF_COUNT_SW_DUMMY },
	};

	return counter_try(&dummy, target) == -ENODEV;
}

static int start_group(const struct group *group, int cpu, struct tracer_error *error)
{
	int leader = group_leader(group);
	uint64_t value;

	/* A pinned group that found no room reads as the end of a file. */
	if (leader < 0 ||
	    (!perf_enable(leader, true) && perf_read(leader, &value, sizeof(value)) > 0))
		return 0;
	error_set(error, EBUSY, "the PMU of CPU %d is taken by other counters", cpu);
	error_remedy(error, "stop other profilers, list fewer hardware counters, or free one with: "
			    "sudo sysctl kernel.nmi_watchdog=0");
	return -EBUSY;
}

/* Those of @counters that read 0 on every CPU, after this one has had work to do. */
static uint32_t find_silent(const struct cpu_counters *cpus, uint32_t counters)
{
	if (counters)
		perf_exercise();
	for (uint32_t cpu = 0; cpu < cpus->nr_cpus; cpu++) {
		const struct group *group = &cpus->groups[cpu];

		for (uint32_t i = 0; i < TRACER_MAX_COUNTERS; i++) {
			uint64_t value = 0;

			if ((counters & group->members) >> i & 1 &&
			    perf_read(group->fds[i], &value, sizeof(value)) > 0 && value)
				counters &= ~(1U << i);
		}
	}
	return counters;
}

static void close_groups(struct cpu_counters *cpus)
{
	for (uint32_t cpu = 0; cpu < cpus->nr_cpus; cpu++)
		group_close(&cpus->groups[cpu]);
}

static int open_groups(struct cpu_counters *cpus, struct counter_set *set, uint32_t wanted,
		       struct tracer_error *error)
{
	uint32_t opened = 0;

	cpus->nr_online = cpus->on_some_cpus = 0;
	for (uint32_t cpu = 0; wanted && cpu < cpus->nr_cpus; cpu++) {
		const struct counter_target target = { .tid = -1, .cpu = (int)cpu };
		struct group *group = &cpus->groups[cpu];
		int err = group_open(group, set, wanted, &target, error);

		err = err ?: start_group(group, target.cpu, error);
		if ((err || group->members != wanted) && is_offline(&target)) {
			group_close(group);
			continue;
		}
		if (err)
			return err;
		cpus->nr_online++;
		cpus->on_some_cpus |= wanted & ~group->members;
		opened |= group->members;
	}
	if (opened == wanted)
		return 0;
	return refuse_absent(&set->counters[__builtin_ctz(wanted & ~opened)], error);
}

static int open_set(struct cpu_counters *cpus, struct counter_set *set, struct tracer_error *error)
{
	uint32_t hardware = counter_set_hardware(set);
	int err =
		open_groups(cpus, set, ((1U << set->size) - 1) & ~counter_set_tallied(set), error);

	cpus->silent = err ? 0 : find_silent(cpus, hardware);
	if (set->choice == TRACER_COUNTERS_HARDWARE && cpus->silent == hardware)
		err = refuse_silent(error);
	if (err)
		close_groups(cpus);
	return err;
}

struct cpu_counters *cpu_counters_open(struct counter_set *set, uint32_t nr_cpus,
				       struct tracer_error *error)
{
	struct cpu_counters *cpus = calloc(1, sizeof(*cpus) + nr_cpus * sizeof(cpus->groups[0]));
	struct tracer_error last;

	if (!cpus) {
		error_no_memory(error);
		return NULL;
	}
	cpus->nr_cpus = nr_cpus;
	/* Each try on each CPU interrupts it, and most virtual machines would fail them all. */
	if (set->choice == TRACER_COUNTERS_HARDWARE && !machine_has_pmu())
		while (counter_set_shrink(set))
			;
	while (open_set(cpus, set, &last)) {
		cpus->shrunk = last;
		if (counter_set_shrink(set))
			continue;
		if (error)
			*error = last;
		free(cpus);
		errno = last.code;
		return NULL;
	}
	return cpus;
}

void cpu_counters_close(struct cpu_counters *cpus)
{
	if (cpus)
		close_groups(cpus);
	free(cpus);
}

static int check_whole(const struct cpu_counters *cpus, const struct counter_set *set,
		       struct tracer_error *error)
{
	if (!cpus->shrunk.code)
		return 0;
	error_set(error, cpus->shrunk.code, "the default counters are %s: %s",
		  set->choice == TRACER_COUNTERS_HARDWARE ? "a smaller set" : "software ones",
		  cpus->shrunk.cause);
	error_remedy(error, "%s",
		     cpus->shrunk.code == EBUSY || cpus->shrunk.code == ENODATA
			     ? cpus->shrunk.remedy
			     : "choose others with -e; `perf list` shows what there is");
	return -cpus->shrunk.code;
}

static int check_counter(const struct cpu_counters *cpus, const struct counter_set *set,
			 uint32_t index, struct tracer_error *error)
{
	const char *name = set->counters[index].name;
	uint32_t nr_having = 0;

	if (cpus->silent >> index & 1) {
		error_set(error, ENODATA,
			  "\"%s\" has counted nothing yet, so it is unknown until it does", name);
		error_remedy(error,
			     "unless the event is rare, look for a hypervisor that filters it");
		return -ENODATA;
	}
	if (!(cpus->on_some_cpus >> index & 1))
		return 0;
	for (uint32_t cpu = 0; cpu < cpus->nr_cpus; cpu++)
		nr_having += cpus->groups[cpu].members >> index & 1;
	error_set(error, EOPNOTSUPP,
		  "only %u of the %u CPUs can count \"%s\", so it is unknown on the others",
		  nr_having, cpus->nr_online, name);
	error_remedy(error, "keep the target on one kind of core, as with taskset");
	return -EOPNOTSUPP;
}

int cpu_counters_check(const struct cpu_counters *cpus, const struct counter_set *set,
		       struct tracer_error *error)
{
	int err = check_whole(cpus, set, error);

	for (uint32_t i = 0; !err && i < set->size; i++)
		err = check_counter(cpus, set, i, error);
	if (err || set->choice != TRACER_COUNTERS_SOFTWARE)
		return err;
	error_set(error, EOPNOTSUPP,
		  "there is no hardware PMU, so only software counters work, such as page-faults");
	error_remedy(error,
		     "in a virtual machine, turn the virtual PMU on or choose a type that has one");
	return -EOPNOTSUPP;
}

void cpu_counters_notify(const struct cpu_counters *cpus, const struct counter_set *set,
			 const struct notifier *notifier)
{
	struct tracer_error error;

	if (check_whole(cpus, set, &error))
		notify_info(notifier, "%s; %s", error.cause, error.remedy);
	for (uint32_t i = 0; i < set->size; i++)
		if (check_counter(cpus, set, i, &error))
			notify_warning(notifier, "%s; %s", error.cause, error.remedy);
}
