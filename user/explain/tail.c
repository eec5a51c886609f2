// SPDX-License-Identifier: BSD-2-Clause
/* Runs the passes, and decides what may be concluded from them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "explain/async/paths.h"
#include "explain/attribution/attribution.h"
#include "explain/code/code.h"
#include "explain/compare/causes.h"
#include "explain/compare/typical.h"
#include "explain/distribution.h"
#include "explain/publish.h"
#include "explain/selection.h"
#include "explain/shape/kinds.h"
#include "explain/shape/net.h"
#include "explain/shape/noise.h"
#include "explain/waits/parties.h"
#include "explain/waits/sides.h"
#include "stats/summary.h"

#define MIN_TYPICAL 5
/* Fewer stalls may well bunch by chance, however many instances each holds up. */
#define MIN_OCCASIONS 10

static void add_stages(struct tail_explanation *result, const struct reservoir *set, bool slow)
{
	uint64_t totals_ns[TAIL_MAX_STAGES] = { 0 };

	for (const struct instance *instance = set->instances;
	     instance < set->instances + set->size; instance++) {
		for (const struct segment *segment = instance->segments;
		     segment < instance->segments + instance->nr_segments; segment++) {
			uint32_t i = 0;

			while (i < result->nr_stages && (result->stages[i].name != segment->name ||
							 result->stages[i].queue != segment->queue))
				i++;
			if (i == TAIL_MAX_STAGES)
				continue;
			if (i == result->nr_stages)
				result->stages[result->nr_stages++] =
					(struct tail_stage){ segment->name, segment->queue, 0, 0 };
			totals_ns[i] += segment->to_ns - segment->from_ns;
		}
	}
	for (uint32_t i = 0; set->size && i < result->nr_stages; i++)
		*(slow ? &result->stages[i].slow_ns : &result->stages[i].typical_ns) =
			totals_ns[i] / set->size;
}

static bool is_comparable(const struct subject *subject)
{
	return subject->typical.size >= MIN_TYPICAL &&
	       (subject->result.count >= TAIL_MIN_INSTANCES || subject->chosen_by_user);
}

static void list_worst(struct store *store, struct subject *subject)
{
	for (uint32_t i = 0; i < subject->result.nr_worst; i++) {
		const struct instance *instance = &subject->worst[i];
		const struct comparison alone = { store, subject, { instance }, 1 };
		struct tail_instance *worst = &subject->result.worst[i];

		*worst = (struct tail_instance){ .start_ns = instance->start_ns,
						 .dur_ns = instance->dur_ns,
						 .pid = instance->pid,
						 .tid = instance->tid,
						 .thread = instance->thread,
						 .request = instance->request };
		worst->has_cause = is_comparable(subject) && instance->dur_ns > subject->fence_ns &&
				   rank_causes(&alone, &worst->cause, 1);
	}
}

/* A level that was found over time is a shift only if its instances do bunch, and the reverse. */
static void place_in_time(struct subject *subject)
{
	struct tail_explanation *result = &subject->result;
	const struct tail_period *period = &result->period;

	if (result->source == TAIL_FROM_EVENTS && result->nr_set_aside <= result->slow_count / 10 &&
	    (subject->is_level || subject->period.occasions >= MIN_OCCASIONS))
		result->period = period_found(&subject->period);
	result->period.above_ns = subject->alike_ns;
	if (result->shape == TAIL_SHAPE_SHIFT && !period->count)
		result->shape = result->slow_count > result->count / 2 ? TAIL_SHAPE_MAJORITY
								       : TAIL_SHAPE_TAIL;
	else if (result->shape == TAIL_SHAPE_MAJORITY && period->count)
		result->shape = TAIL_SHAPE_SHIFT;
}

static void judge(const struct comparison *comparison, struct subject *subject)
{
	struct tail_explanation *result = &subject->result;
	bool rare = result->shape == TAIL_SHAPE_RARE;

	if (result->slow_count < (rare ? 1 : subject->min_slow))
		return;
	tell_kinds_apart(subject);
	result->nr_causes = rank_causes(comparison, result->causes, TAIL_MAX_CAUSES);
	if (!subject->chosen_by_user && is_accident(subject)) {
		result->nr_causes = 0;
	} else if (!subject->chosen_by_user && is_background(subject)) {
		result->nr_causes = 0;
		result->background = true;
	} else if (!subject->chosen_by_user && is_all_jitter(subject)) {
		result->sampling = result->causes[0].code.verdict == TAIL_CODE_SAMPLING;
		result->nr_causes = 0;
		result->jitter = true;
	} else {
		result->verdict = TAIL_EXPLAINED;
		result->nr_clues = find_clues(comparison, NULL, result->clues);
	}
}

static void conclude(struct analysis *analysis, struct subject *subject)
{
	bool has_switches = !analysis->tail.coverage.no_sched, stacks = analysis->opts->timelines;
	struct store *store = &analysis->store;
	struct comparison comparison = { .store = store, .subject = subject };
	struct tail_explanation *result = &subject->result;
	bool comparable = is_comparable(subject);
	double durations[MAX_COMPARED];

	subject->slowed_by_sampling = sampling_makes_slow(subject);
	if (result->net) {
		list_worst(store, subject);
		take_cpu_waits_out(subject);
	}
	if (has_switches && result->source == TAIL_FROM_EVENTS && !subject->chosen_by_user &&
	    !subject->is_level)
		set_unseen_aside(subject);
	if (comparable && result->shape == TAIL_SHAPE_RARE && result->source == TAIL_FROM_EVENTS)
		set_accidents_aside(store, subject);
	result->slow_count = result->slow_kept = subject->slow.seen;
	result->slow_compared = comparison.nr_slow = subject->slow.size;
	result->typical_compared = subject->typical.size;
	for (uint32_t i = 0; i < subject->slow.size; i++) {
		comparison.slow[i] = &subject->slow.instances[i];
		durations[i] = (double)comparison.slow[i]->dur_ns;
		result->sched_missing += comparison.slow[i]->sched_missing;
	}
	if (subject->slow.size) {
		result->slow_ns = (uint64_t)quantile_of(durations, subject->slow.size, 0.5);
		result->slow_mean_ns =
			(uint64_t)fmin(subject->slow_total_ns / (double)subject->slow.seen, 0x1p63);
	}
	if (!result->nr_slower)
		result->ceiling_ns = TRACER_UNKNOWN;
	if (stacks && subject->sample_period_ns)
		pool_plant_tree(&comparison, &result->stacks);
	add_stages(result, &subject->typical, false);
	add_stages(result, &subject->slow, true);
	if (result->nr_stages == 1 && !result->from_flow)
		result->nr_stages = 0;

	result->verdict = comparable ? TAIL_NO_DIFFERENCE : TAIL_TOO_FEW;
	place_in_time(subject);
	if (comparable)
		judge(&comparison, subject);
	if (result->verdict != TAIL_EXPLAINED) {
		result->slow_count = result->slow_kept += result->nr_set_aside;
		result->nr_set_aside = 0;
	}
}

/* What only an explanation that is told needs. The worst are set against whole typical ones. */
static void add_details(struct store *store, struct tail_explanation *result)
{
	struct subject *subject = subject_of(result);

	if (!result->net)
		list_worst(store, subject);
	describe_typical(store, subject);
}

/* That excerpts show no difference says nothing, unless the run had no more slow instances. */
static void allow_for_excerpts(struct subject *subject)
{
	struct tail_explanation *result = &subject->result;

	if (result->source == TAIL_FROM_STORED) {
		result->slow_count = max_u64(subject->run_slow_count, result->slow_kept);
		if (result->slow_count != result->slow_kept &&
		    subject->run_slow_ns != TRACER_UNKNOWN)
			result->slow_mean_ns = TRACER_UNKNOWN;
		if (subject->run_slow_ns != TRACER_UNKNOWN)
			result->slow_ns = subject->run_slow_ns;
		if (!result->slow_count && result->count >= TAIL_MIN_INSTANCES)
			result->verdict = TAIL_NO_DIFFERENCE;
	}
	if (result->source != TAIL_FROM_EVENTS && result->verdict == TAIL_NO_DIFFERENCE &&
	    subject->run_slow_count > result->slow_kept)
		result->verdict = TAIL_TOO_FEW;
}

struct tail *tail_explain(const struct tail_opts *opts, struct tracer_error *error)
{
	struct analysis *analysis = calloc(1, sizeof(*analysis));

	if (!analysis) {
		error_no_memory(error);
		return NULL;
	}
	analysis->opts = opts;
	analysis->tail.stuck = &analysis->stuck;
	if (measure_distributions(analysis, error))
		goto fail;
	if (!analysis->nr_subjects && !analysis->stuck.nr_waiters)
		return &analysis->tail;
	if (select_instances(analysis, error) || trace_async_paths(analysis, error) ||
	    attribute_time(analysis, error))
		goto fail;
	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		conclude(analysis, analysis->subjects[i]);
		allow_for_excerpts(analysis->subjects[i]);
	}
	publish(analysis);
	for (size_t i = 0; i < analysis->tail.nr_explanations; i++)
		add_details(&analysis->store, analysis->tail.explanations[i]);
	tell_once(&analysis->tail);
	for (size_t i = 0; i < analysis->tail.nr_explanations; i++)
		join_sides(analysis->tail.explanations[i]);
	if (find_parties(&analysis->tail, &analysis->store, opts, error))
		goto fail;
	return &analysis->tail;

fail:
	tail_free(&analysis->tail);
	return NULL;
}

void tail_free(struct tail *tail)
{
	struct analysis *analysis;
	struct instance *instance;

	if (!tail)
		return;
	analysis = container_of(tail, struct analysis, tail);
	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		struct subject *subject = analysis->subjects[i];

		for (size_t j = 0; (instance = subject_instance(subject, j)); j++)
			instance_release(instance);
		free(subject->result.worst_timeline.bars);
		free(subject->result.typical_timeline.bars);
		stack_tree_release(&subject->result.stacks);
		free(subject);
	}
	instance_log_release(&analysis->log);
	free(analysis->selected.items);
	free(analysis->sieve);
	summary_free(analysis->whole_run);
	sampled_stacks_release(&analysis->stacks);
	store_release(&analysis->store);
	free(analysis);
}
