// SPDX-License-Identifier: BSD-2-Clause
/* From the pooled samples of a cause to a verdict on its code. */
#include "explain/code/code.h"

#include <stdlib.h>

#include "explain/code/chance.h"
#include "explain/code/functions.h"

/* With this many, a function that held most of the time would have been found. */
#define ENOUGH_SAMPLES 40
/* Of the samples that its time should give. A thread with fewer was mostly not running. */
#define MIN_COVERAGE 0.4

/* An instance that is shorter than the period is sampled at the rate of its length to that. */
bool sampling_makes_slow(const struct subject *subject)
{
	uint64_t longest_ns = subject->typical_max_ns + 2 * MAX_SAMPLE_COST_NS;
	uint32_t count = 0, sampled = 0;
	double due = 0;

	if (!subject->sample_period_ns)
		return false;
	for (const struct instance *instance = subject->slow.instances;
	     instance < subject->slow.instances + subject->slow.size; instance++) {
		if (instance->dur_ns > longest_ns)
			continue;
		count++;
		sampled += instance->nr_samples > 0;
		due += (double)instance->dur_ns / (double)subject->sample_period_ns;
	}
	return count && chance_of_hits(sampled, count, due / count) < SIGNIFICANCE;
}

static bool is_sampling(const struct comparison *affected, const struct pool *pool,
			const struct tail_cause *cause)
{
	return affected->subject->slowed_by_sampling && !cause->nr_clues &&
	       pool->nr_sampled > affected->nr_slow / 2 &&
	       pool->ns[POOL_SLOW] - pool->ns[POOL_TYPICAL] <= MAX_SAMPLE_COST_NS;
}

/* The advice of most of the slow samples that have any, if those are a good part. */
static const char *usual_advice(const struct pool *pool)
{
	const char *advice = NULL;
	uint32_t lead = 0, count = 0;

	for (uint32_t i = 0; i < pool->count[POOL_SLOW]; i++) {
		const struct tracer_stack *stack = pool->samples[i].stack->sample.user_frames;

		if (!stack || !stack->advice)
			continue;
		count++;
		advice = lead ? advice : stack->advice;
		lead = stack->advice == advice ? lead + 1 : lead - 1;
	}
	return count >= pool->count[POOL_SLOW] / 5 ? advice : NULL;
}

/* Such a culprit has few samples only for want of a CPU. */
static bool was_runnable(const struct tail_cause *cause)
{
	return cause->purpose == TAIL_FOR_GIL ||
	       time_category_root(cause->culprit_block.state) == TIME_RUN_QUEUE;
}

static enum tail_code_verdict judge(const struct comparison *affected, struct pool *pool,
				    struct tail_cause *cause)
{
	struct tail_code *code = &cause->code;
	bool covered = (double)pool->taken >= MIN_COVERAGE * pool->due;

	if (is_sampling(affected, pool, cause))
		return TAIL_CODE_SAMPLING;
	/* A culprit that slept, or is not traced, ran nothing that could be named. */
	if (pool->of_culprit && ((!covered && !was_runnable(cause)) || !pool->taken))
		return TAIL_CODE_NONE;
	find_call_paths(affected, pool, code);
	if (code->nr_paths)
		return TAIL_CODE_NAMED;
	if (!covered && pool->of_culprit)
		return TAIL_CODE_NONE;
	if (!covered && pool->due >= ENOUGH_SAMPLES / 2.0)
		return TAIL_CODE_STALLED;
	if (code->samples - code->lost_samples < ENOUGH_SAMPLES ||
	    code->lost_samples > code->samples / 2)
		return TAIL_CODE_TOO_FEW;
	return TAIL_CODE_SPREAD;
}

void identify_code(const struct comparison *all, const struct comparison *affected,
		   struct charge_filter filter, struct tail_cause *cause)
{
	bool of_culprit = cause->category != TIME_ON_CPU;
	struct tail_code *code = &cause->code;
	struct pool pool;

	if (!all->subject->sample_period_ns) {
		if (!of_culprit && !all->subject->predates_samples)
			code->verdict = TAIL_CODE_NOT_SAMPLED;
		return;
	}
	/* No code ran in a wait for a peer, or while an executor was blocked. */
	if (of_culprit && !time_categories[cause->category].culprit &&
	    !(cause->ahead && cause->meanwhile == TIME_ON_CPU))
		return;
	/* As with its span, only if it is behind most of the cause. */
	if (of_culprit && cause->culprits[0].share < 0.5 && !cause->requests.heaviest)
		return;
	pool = pool_gather(all, affected, filter, of_culprit);
	code->samples = pool.count[POOL_SLOW];
	code->typical_samples = pool.count[POOL_TYPICAL];
	for (uint32_t i = 0; i < code->samples; i++)
		code->lost_samples += !pool.samples[i].stack->nr_functions;
	code->longer_helps =
		all->nr_slow == all->subject->slow.size && all->nr_slow <= MAX_COMPARED / 2;
	code->coverage = pool.due > 0 ? (double)pool.taken / pool.due : 0;
	code->verdict = judge(affected, &pool, cause);
	if (code->verdict != TAIL_CODE_NONE && code->verdict != TAIL_CODE_SAMPLING)
		code->advice = usual_advice(&pool);
	free(pool.samples);
}
