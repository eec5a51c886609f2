// SPDX-License-Identifier: BSD-2-Clause
/*
 * The run of instances with the most slow ones beyond its share, by Kadane's algorithm. That finds
 * its edges to the instance, in one pass and with no memory.
 */
#include "explain/shape/period.h"

#define MIN_SLOW 10
#define MIN_LIFT 5
#define NEARLY_ALL 0.8
/* Beside a period, this few slow instances could be missing by chance. */
#define MISSING_BY_CHANCE 5

void period_add_slow(struct period_search *search, uint64_t start_ns, uint64_t dur_ns)
{
	struct instance_run run = search->current;

	if ((double)run.slow <= search->slow_share * (double)(search->count - 1 - run.before))
		run = (struct instance_run){ .before = search->count - 1, .from_ns = start_ns };
	if (start_ns >= search->until_ns) {
		search->occasions++;
		search->until_ns = start_ns + dur_ns;
	}
	search->slow++;
	run.slow++;
	run.count = search->count - run.before;
	run.score = (double)run.slow - search->slow_share * (double)run.count;
	run.from_ns = min_u64(run.from_ns, start_ns);
	run.to_ns = max_u64(run.to_ns, start_ns + dur_ns);
	search->current = run;
	if (run.score > search->best.score)
		search->best = run;
}

struct tail_period period_found(const struct period_search *search)
{
	const struct instance_run *run = &search->best;
	struct tail_period period = { .from_ns = run->from_ns,
				      .to_ns = run->to_ns,
				      .count = run->count,
				      .slow = run->slow,
				      .count_outside = search->count - run->count,
				      .slow_outside = search->slow - run->slow };
	double rate = (double)run->slow / (double)max_u64(run->count, 1);

	if (run->slow < MIN_SLOW || (double)run->slow < NEARLY_ALL * (double)search->slow ||
	    rate * (double)period.count_outside <
		    (double)(2UL * MIN_SLOW + MIN_LIFT * period.slow_outside))
		return (struct tail_period){ 0 };
	period.from_start = rate * (double)run->before < MISSING_BY_CHANCE;
	period.to_end = rate * (double)(period.count_outside - run->before) < MISSING_BY_CHANCE;
	return period;
}
