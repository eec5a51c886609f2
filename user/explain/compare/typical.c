// SPDX-License-Identifier: BSD-2-Clause
/* Typical instances are compared with nothing, so that all their time counts as extra. */
#include "explain/compare/typical.h"

#include <stdlib.h>

#include "explain/code/functions.h"
#include "explain/compare/causes.h"

static bool is_cpu_time_in(const struct charge *charge, const void *path)
{
	return charge->category == TIME_ON_CPU && charge->path == path;
}

static void compare_all(struct comparison *comparison, const struct reservoir *set)
{
	comparison->nr_slow = set->size;
	for (uint32_t i = 0; i < set->size; i++)
		comparison->slow[i] = &set->instances[i];
}

/* As for a culprit, a function is named if it holds a good part of the samples. */
static void name_functions(const struct comparison *sampled, struct tail_cause *cause)
{
	struct pool pool = pool_gather(sampled, sampled,
				       (struct charge_filter){ is_cpu_time_in, cause->path }, true);
	struct tail_code code = { .verdict = TAIL_CODE_NAMED, .samples = pool.count[POOL_SLOW] };

	/* Only shares count, and the median instance may never have been in this span. */
	pool.ns[POOL_SLOW] = (double)cause->extra_ns;
	find_call_paths(sampled, &pool, &code);
	if (code.nr_paths)
		cause->code = code;
	free(pool.samples);
}

void describe_typical(struct store *store, struct subject *subject)
{
	struct tail_explanation *result = &subject->result;
	struct subject *nothing = calloc(1, sizeof(*nothing));
	struct comparison comparison = { .store = store, .subject = nothing };

	if (!nothing) {
		store->out_of_memory = true;
		return;
	}
	nothing->sample_period_ns = subject->sample_period_ns;
	nothing->predates_samples = subject->predates_samples;
	compare_all(&comparison, &subject->typical);
	if (comparison.nr_slow)
		result->nr_typical = rank_causes(&comparison, result->typical, TAIL_MAX_CAUSES);
	compare_all(&comparison, &subject->sampled);
	for (struct tail_cause *cause = result->typical;
	     cause < result->typical + result->nr_typical; cause++) {
		cause->typical = true;
		if (cause->category != TIME_ON_CPU)
			continue;
		cause->code = (struct tail_code){ 0 };
		name_functions(&comparison, cause);
	}
	free(nothing);
}
