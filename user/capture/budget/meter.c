// SPDX-License-Identifier: BSD-2-Clause
/*
 * Traps count for the busiest thread, or the busiest CPU if that had more: many threads may share
 * one, and so may processes that are not traced but map a probed file.
 */
#include "capture/budget/meter.h"

#include <bpf/bpf.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/programs.h"
#include "tracer.skel.h"

#define USUAL_TRAP_NS 2000
#define MAX_CONTENTION 20

/* A thread that spends its time waiting for a CPU is slowed by the share of the rest. */
static double traps_of_busiest_thread(const struct budget_counts *cpu, uint64_t elapsed_ns)
{
	uint64_t own_ns = sub_or_zero(elapsed_ns, cpu->busiest_queued_ns);

	return (double)(uint32_t)cpu->busiest_thread * (double)elapsed_ns /
	       (double)max_u64(own_ns, elapsed_ns / MAX_CONTENTION + 1);
}

static void add_cpu(struct usage *usage, const struct budget_counts *now,
		    const struct budget_counts *before)
{
	uint64_t traps = 0;

	for (size_t i = 0; i < BUDGET_GROUPS; i++) {
		traps += now->traps[i] - before->traps[i];
		usage->traps[i] += now->traps[i] - before->traps[i];
	}
	usage->busiest_traps = fmax(usage->busiest_traps, (double)traps);
}

int meter_read(struct meter *meter, const struct collector_env *env, uint64_t now_ns)
{
	uint64_t trap_ns = env->info->probe_cost_ns;
	struct usage *usage = &meter->usage;
	uint32_t first = 0;

	if (!meter->cpus) {
		meter->nr_cpus = (size_t)libbpf_num_possible_cpus();
		meter->cpus = calloc(2 * meter->nr_cpus, sizeof(*meter->cpus));
	}
	if (!meter->cpus ||
	    bpf_map_lookup_elem(bpf_map__fd(env->programs->bpf->maps.budget), &first, meter->cpus))
		return -ENOMEM;
	memset(usage->traps, 0, sizeof(usage->traps));
	usage->busiest_traps = 0;
	for (const struct budget_counts *cpu = meter->cpus; cpu < meter->cpus + meter->nr_cpus;
	     cpu++) {
		add_cpu(usage, cpu, cpu + meter->nr_cpus);
		if (cpu->busiest_thread >> 32 == env->programs->shared->budget_period)
			usage->busiest_traps =
				fmax(usage->busiest_traps,
				     traps_of_busiest_thread(cpu, now_ns - meter->began_ns));
	}
	usage->trap_ns = trap_ns == TRACER_UNKNOWN ? USUAL_TRAP_NS : trap_ns;
	usage->consumer_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - meter->consumer_before_ns;
	return 0;
}

void meter_restart(struct meter *meter, const struct collector_env *env, uint64_t now_ns)
{
	memcpy(meter->cpus + meter->nr_cpus, meter->cpus, meter->nr_cpus * sizeof(*meter->cpus));
	meter->consumer_before_ns += meter->usage.consumer_ns;
	meter->usage = (struct usage){ .nr_cpus = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN) };
	meter->began_ns = now_ns;
	env->programs->shared->budget_period++;
}

void meter_release(struct meter *meter)
{
	free(meter->cpus);
}
