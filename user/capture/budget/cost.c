// SPDX-License-Identifier: BSD-2-Clause
/*
 * A trap's cost is measured at the attach. The other hooks are priced by their records: to time
 * them would cost as much again. The consumer's CPU time is measured, and shared out by the
 * records.
 */
#include "capture/budget/cost.h"

#include <math.h>

#include "base/util.h"

/* At each block, which is about every other record of the scheduler's. */
#define SAVED_STACK_NS 400
/*
 * Past this many times the price of its records, the consumer's time has gone to what no budget
 * can save: its timers, reading symbols, or the program that it is a library of.
 */
#define MAX_CONSUMER_FACTOR 3

/* As on a server of 2.6 GHz, under a load that leaves the caches cold. */
const struct unit_cost unit_costs[NR_COLLECTORS] = {
	[RING_COUNTERS] = { NR_GROUPS, 0, 150, 0 },
	[RING_BUFFERS] = { GROUP_BUFFERS, 0, 0, 1 },
	[RING_SCHED] = { GROUP_SWITCHES, 300, 150, 0 },
	[RING_STACKS] = { GROUP_STACKS, 2000, 10000, 0 },
	[RING_PYTHON] = { GROUP_SAMPLES, 3000, 5000, 0 },
	[RING_USDT] = { NR_GROUPS, 1000, 300, 0 },
	[RING_SAMPLES] = { GROUP_SAMPLES, 15000, 15000, 0 },
	[RING_SOCKETS] = { GROUP_SOCKETS, 1200, 500, 0 },
};

static double price_of(const struct usage *usage, size_t id, uint16_t record_ns)
{
	return (double)(usage->records[id] * record_ns + usage->bytes[id] * unit_costs[id].byte_ns);
}

/* How much of what the records cost fell on the one thread or CPU that had most. */
static double concentration(const struct usage *usage)
{
	uint64_t most_ns = 0, total_ns = 0;

	for (size_t i = 0; i < USAGE_BUCKETS; i++) {
		most_ns = max_u64(most_ns, max_u64(usage->thread_ns[i], usage->cpu_ns[i]));
		total_ns += usage->cpu_ns[i];
	}
	return (double)most_ns / (double)max_u64(total_ns, 1);
}

/* What each CPU lost to the consumer, for one unit of its price. */
static double consumer_factor(const struct usage *usage)
{
	double price_ns = 1;

	for (size_t id = 0; id < NR_COLLECTORS; id++)
		price_ns += price_of(usage, id, unit_costs[id].consumer_ns);
	return fmin((double)usage->consumer_ns / price_ns, MAX_CONSUMER_FACTOR) / usage->nr_cpus;
}

void usage_cost(const struct usage *usage, double spent_ns[NR_GROUPS])
{
	double busiest = concentration(usage), consumer = consumer_factor(usage);
	double traps_ns = usage->busiest_traps * (double)usage->trap_ns;
	uint64_t nr_traps = 0;

	for (size_t group = 0; group < NR_GROUPS; group++)
		spent_ns[group] = 0;
	for (size_t id = 0; id < NR_COLLECTORS; id++) {
		const struct unit_cost *unit = &unit_costs[id];

		*(unit->group < NR_GROUPS ? &spent_ns[unit->group] : &traps_ns) +=
			busiest * price_of(usage, id, unit->target_ns) +
			consumer * price_of(usage, id, unit->consumer_ns);
	}
	spent_ns[GROUP_STACKS] += busiest * usage->stacks_share * SAVED_STACK_NS *
				  (double)usage->records[RING_SCHED] / 2;
	for (size_t group = 0; group < BUDGET_GROUPS; group++)
		nr_traps += usage->traps[group];
	for (size_t group = 0; nr_traps && group < BUDGET_GROUPS; group++)
		spent_ns[group] = traps_ns * (double)usage->traps[group] / (double)nr_traps;
}
