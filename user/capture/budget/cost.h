/* SPDX-License-Identifier: BSD-2-Clause */
/* From what tracing did in a period to an estimate of what that cost. No side effects. */
#ifndef CAPTURE_BUDGET_COST_H
#define CAPTURE_BUDGET_COST_H

#include <stddef.h>
#include <stdint.h>

#include "abi/ring.h"

/* The budget's groups are those of uprobes, and these. */
enum {
	GROUP_STACKS = BUDGET_GROUPS,
	GROUP_SAMPLES,
	GROUP_SOCKETS,
	GROUP_SWITCHES,
	GROUP_BUFFERS,
	NR_GROUPS,
};

#define USAGE_BUCKETS 256

/* Zeroed is nothing. */
struct usage {
	uint64_t traps[BUDGET_GROUPS];
	double busiest_traps; /* of the thread or the CPU that had most */
	uint64_t trap_ns;

	uint64_t records[NR_COLLECTORS];
	uint64_t bytes[NR_COLLECTORS];
	/* What the records cost those who made them, by their numbers modulo the size. */
	uint64_t thread_ns[USAGE_BUCKETS];
	uint64_t cpu_ns[USAGE_BUCKETS];
	double stacks_share; /* of the period, in which blocks saved their stacks */

	uint64_t consumer_ns; /* the CPU time of the tracer's process */
	uint32_t nr_cpus;
};

struct unit_cost {
	uint8_t group; /* NR_GROUPS for a trap's record, which goes with its uprobe */
	uint16_t target_ns;
	uint16_t consumer_ns;
	uint8_t byte_ns; /* for each of the two */
};

extern const struct unit_cost unit_costs[NR_COLLECTORS];

static inline void usage_add_record(struct usage *usage, const struct ring_header *record,
				    size_t size)
{
	uint8_t id = record->collector;
	uint64_t ns;

	if (id >= NR_COLLECTORS)
		return;
	ns = unit_costs[id].target_ns + unit_costs[id].byte_ns * size;
	usage->records[id]++;
	usage->bytes[id] += size;
	usage->thread_ns[record->tid % USAGE_BUCKETS] += ns;
	usage->cpu_ns[record->cpu % USAGE_BUCKETS] += ns;
}

/* The time that each group took of the busiest thread or CPU, with a CPU's share of the consumer's.
 */
void usage_cost(const struct usage *usage, double spent_ns[NR_GROUPS]);

#endif /* CAPTURE_BUDGET_COST_H */
