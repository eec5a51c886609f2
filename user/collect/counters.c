// SPDX-License-Identifier: BSD-2-Clause
/* A capture's counters: a group of perf events on each CPU, which BPF reads. */
#include <bpf/bpf.h>

#include "capture/capture.h"
#include "counters/cpus.h"
#include "tracer.skel.h"

static enum counter_source source_of(const struct counter *counter)
{
	if (!counter_is_schedulers(counter))
		return COUNTER_FROM_PERF;
	return counter->attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES ? COUNTER_OF_SWITCHES
								      : COUNTER_OF_MIGRATIONS;
}

int counters_open(struct capture *capture, struct ring_settings *settings,
		  struct tracer_error *error)
{
	struct counter_set *set = &capture->counters;

	capture->cpu_counters = cpu_counters_open(set, capture->nr_cpus, error);
	if (!capture->cpu_counters)
		return -errno;
	capture->info.counter_choice = set->choice;
	capture->coder.silent_counters = capture->cpu_counters->silent;
	settings->nr_counters = capture->info.nr_counters = capture->coder.nr_counters = set->size;
	for (uint32_t i = 0; i < set->size; i++) {
		capture->info.counters[i] = set->counters[i].name;
		settings->counter_sources[i] = source_of(&set->counters[i]);
	}
	return 0;
}

/* A slot stays empty where the CPU lacks the counter or is offline, and the count is unknown. */
int counters_install(struct capture *capture, struct tracer_error *error)
{
	const struct cpu_counters *cpus = capture->cpu_counters;
	int map = bpf_map__fd(capture->bpf->maps.counters);

	for (uint32_t slot = 0; slot < cpus->nr_cpus * RING_MAX_COUNTERS; slot++) {
		const struct group *group = &cpus->groups[slot / RING_MAX_COUNTERS];
		uint32_t i = slot % RING_MAX_COUNTERS;

		if (group->members >> i & 1 &&
		    bpf_map_update_elem(map, &slot, &group->fds[i], BPF_ANY))
			return error_system(error, errno, "BPF cannot read the counter %s",
					    capture->counters.counters[i].name);
	}
	cpu_counters_notify(cpus, &capture->counters, &capture->source.sink->notifier);
	return 0;
}

void counters_release(struct capture *capture)
{
	cpu_counters_close(capture->cpu_counters);
}
