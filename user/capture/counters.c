// SPDX-License-Identifier: BSD-2-Clause
/* A capture's counters: a group of perf events on each CPU, which BPF reads. */
#include <bpf/bpf.h>
#include <stdlib.h>

#include "capture/capture.h"
#include "tracer.skel.h"

struct cpu_counters {
	struct counter_set set; /* those that are read from perf events */
	uint32_t nr_cpus;
	int fds[][TRACER_MAX_COUNTERS]; /* -1 first for a CPU that is offline */
};

static enum counter_source source_of(const struct perf_event_attr *attr)
{
	if (attr->type != PERF_TYPE_SOFTWARE || attr->exclude_kernel)
		return COUNTER_FROM_PERF;
	if (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
		return COUNTER_OF_SWITCHES;
	return attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ? COUNTER_OF_MIGRATIONS
							    : COUNTER_FROM_PERF;
}

/* Those that BPF counts itself are not opened: perf would count every switch on the machine. */
int counters_open(struct capture *capture, struct ring_settings *settings,
		  struct tracer_error *error)
{
	struct cpu_counters *cpus =
		calloc(1, sizeof(*cpus) + capture->nr_cpus * sizeof(cpus->fds[0]));
	const struct counter_set *set = &capture->counters;

	if (!cpus)
		return error_no_memory(error);
	capture->cpu_counters = cpus;
	capture->info.counter_choice = set->choice;
	settings->nr_counters = capture->info.nr_counters = capture->coder.nr_counters = set->size;
	for (uint32_t i = 0; i < set->size; i++) {
		capture->info.counters[i] = set->counters[i].name;
		settings->counter_sources[i] = source_of(&set->counters[i].attr);
		if (settings->counter_sources[i] == COUNTER_FROM_PERF)
			cpus->set.counters[cpus->set.size++] = set->counters[i];
	}
	for (; cpus->set.size && cpus->nr_cpus < capture->nr_cpus; cpus->nr_cpus++) {
		int *fds = cpus->fds[cpus->nr_cpus];
		int err = counter_set_open_cpu(&cpus->set, (int)cpus->nr_cpus, fds, error);

		if (err && err != -ENODEV)
			return err;
		if (err)
			fds[0] = -1;
	}
	return 0;
}

/* Spans on a CPU that comes online later have unknown counters. */
int counters_install(struct capture *capture, struct tracer_error *error)
{
	const struct cpu_counters *cpus = capture->cpu_counters;
	const struct counter_set *set = &capture->counters;
	int map = bpf_map__fd(capture->bpf->maps.counters);

	for (uint32_t cpu = 0; cpu < cpus->nr_cpus; cpu++) {
		const int *fd = cpus->fds[cpu];

		for (uint32_t i = 0; cpus->fds[cpu][0] >= 0 && i < set->size; i++) {
			uint32_t slot = cpu * RING_MAX_COUNTERS + i;

			if (source_of(&set->counters[i].attr) == COUNTER_FROM_PERF &&
			    bpf_map_update_elem(map, &slot, fd++, BPF_ANY))
				return error_system(error, errno, "BPF cannot read the counter %s",
						    set->counters[i].name);
		}
	}
	return 0;
}

void counters_release(struct capture *capture)
{
	struct cpu_counters *cpus = capture->cpu_counters;

	for (uint32_t cpu = 0; cpus && cpu < cpus->nr_cpus; cpu++)
		if (cpus->fds[cpu][0] >= 0)
			counter_set_close(&cpus->set, cpus->fds[cpu]);
	free(cpus);
}
