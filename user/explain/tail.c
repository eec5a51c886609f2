// SPDX-License-Identifier: BSD-2-Clause
/* Runs the three passes, and decides what may be concluded from them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "explain/attribution.h"
#include "explain/causes.h"
#include "explain/code/code.h"
#include "explain/distribution.h"
#include "explain/selection.h"
#include "stats/summary.h"

/*
 * Interrupts, a hypervisor or a cold cache add time on the CPU with no cause in the program.
 * With nothing else to go by, such time is a finding only beyond these.
 */
#define JITTER_NS (250 * NS_PER_US)
#define JITTER_FACTOR 2

#define MIN_TYPICAL 5

static void ask_for_timeline(struct instance *instance, struct tail_timeline *timeline)
{
	instance->timeline = timeline;
	timeline->start_ns = instance->start_ns;
	timeline->dur_ns = instance->dur_ns;
}

static void ask_for_timelines(struct subject *subject)
{
	struct instance *nearest = NULL;
	uint64_t least_ns = UINT64_MAX;

	for (uint32_t i = 0; i < subject->typical.size; i++) {
		struct instance *instance = &subject->typical.instances[i];
		uint64_t off_ns = sub_or_zero(instance->dur_ns, subject->result.p50_ns) +
				  sub_or_zero(subject->result.p50_ns, instance->dur_ns);

		if (off_ns < least_ns) {
			least_ns = off_ns;
			nearest = instance;
		}
	}
	if (nearest)
		ask_for_timeline(nearest, &subject->result.typical_timeline);
	if (subject->result.nr_worst)
		ask_for_timeline(&subject->worst[0], &subject->result.worst_timeline);
}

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

static uint64_t typical_time_in(const struct subject *subject, const struct tail_path *path)
{
	uint64_t ns = 0;

	for (uint32_t i = 0; i < subject->typical.size; i++)
		for (size_t j = 0; j < subject->typical.instances[i].nr_charges; j++)
			if (subject->typical.instances[i].charges[j].path == path)
				ns += subject->typical.instances[i].charges[j].ns;
	return ns / max_u64(subject->typical.size, 1);
}

/* By perf's names and the vendors'. Cycles of one sort, such as stalled ones, tell more. */
bool tail_counter_is_time(const char *name)
{
	static const char *const clocks[] = {
		"cycles",
		"cpu-cycles",
		"ref-cycles",
		"bus-cycles",
		"cpu-clock",
		"task-clock",
		"cpu_cycles",
		"bus_cycles",
		"cnt_cycles",
		"cpu_clk_unhalted",
		"cycles_not_in_halt",
		"unhalted_core_cycles",
		"unhalted_reference_cycles",
	};
	const char *pmu_end = strstr(name, "::"), *event = pmu_end ? pmu_end + 2 : name;
	size_t size = strcspn(event, ":.");

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
		if (strlen(clocks[i]) == size && !memcmp(event, clocks[i], size))
			return true;
	return false;
}

/* Jitter falls on each span in proportion to its length, and not on the same one every time. */
static bool is_concentrated(const struct subject *subject, const struct tail_cause *cause)
{
	double usual_share = (double)typical_time_in(subject, cause->path) /
			     (double)max_u64(subject->result.p50_ns, 1);

	return cause->share >= 0.9 && cause->instances >= 0.9 * subject->slow.size &&
	       cause->extra_ns > 10 * NS_PER_US && usual_share < 0.75 &&
	       pow(usual_share, cause->instances) < 0.001;
}

/* Interrupts are what jitter consists of, and tell nothing more about it. */
static bool has_code_of_its_own(const struct tail_cause *cause)
{
	const struct tail_call_path *path = cause->code.paths;

	return cause->code.nr_paths && path->distinct && path->kernel < TAIL_KERNEL_INTERRUPTS &&
	       path->share >= 0.5 && cause->extra_ns > MAX_SAMPLE_COST_NS;
}

static bool is_jitter(const struct subject *subject, const struct tail_cause *cause)
{
	const struct tail_explanation *result = &subject->result;

	if (cause->code.verdict == TAIL_CODE_SAMPLING)
		return true;
	if ((cause->category != TIME_ON_CPU && cause->category != TIME_UNKNOWN) ||
	    cause->nr_clues || has_code_of_its_own(cause))
		return false;
	for (uint32_t i = 0; i < cause->nr_counters; i++)
		if (cause->counters[i].moved && !tail_counter_is_time(cause->counters[i].name))
			return false;
	if (is_concentrated(subject, cause))
		return false;
	return result->slow_ns < result->p50_ns + JITTER_NS ||
	       result->slow_ns / JITTER_FACTOR < result->p50_ns;
}

static bool is_all_jitter(const struct subject *subject)
{
	const struct tail_explanation *result = &subject->result;
	double real_share = 0;

	for (uint32_t i = 0; i < result->nr_causes; i++)
		if (!is_jitter(subject, &result->causes[i]))
			real_share += result->causes[i].share;
	return result->nr_causes && is_jitter(subject, result->causes) && real_share < 0.4;
}

static void list_worst(struct comparison *comparison, struct subject *subject, bool comparable)
{
	for (uint32_t i = 0; i < subject->result.nr_worst; i++) {
		const struct instance *instance = &subject->worst[i];
		struct tail_instance *worst = &subject->result.worst[i];

		*worst = (struct tail_instance){ .start_ns = instance->start_ns,
						 .dur_ns = instance->dur_ns,
						 .pid = instance->pid,
						 .tid = instance->tid,
						 .thread = instance->thread,
						 .request = instance->request };
		comparison->slow[0] = instance;
		comparison->nr_slow = 1;
		worst->has_cause = comparable && instance->dur_ns > subject->fence_ns &&
				   rank_causes(comparison, &worst->cause, 1);
	}
}

static void conclude(struct store *store, struct subject *subject, bool stacks)
{
	struct comparison comparison = { .store = store, .subject = subject };
	struct tail_explanation *result = &subject->result;
	bool comparable = subject->typical.size >= MIN_TYPICAL &&
			  (result->count >= TAIL_MIN_INSTANCES || subject->chosen_by_user);
	double durations[MAX_COMPARED];

	subject->slowed_by_sampling = sampling_makes_slow(subject);
	list_worst(&comparison, subject, comparable);
	result->slow_count = result->slow_kept = subject->slow.seen;
	result->slow_compared = comparison.nr_slow = subject->slow.size;
	result->typical_compared = subject->typical.size;
	for (uint32_t i = 0; i < subject->slow.size; i++) {
		comparison.slow[i] = &subject->slow.instances[i];
		durations[i] = (double)comparison.slow[i]->dur_ns;
		result->sched_missing += comparison.slow[i]->sched_missing;
	}
	if (subject->slow.size)
		result->slow_ns = (uint64_t)quantile_of(durations, subject->slow.size, 0.5);
	if (stacks && subject->sample_period_ns)
		pool_plant_tree(&comparison, &result->stacks);
	add_stages(result, &subject->typical, false);
	add_stages(result, &subject->slow, true);
	if (result->nr_stages == 1 && !result->from_flow)
		result->nr_stages = 0;

	result->verdict = comparable ? TAIL_NO_DIFFERENCE : TAIL_TOO_FEW;
	if (!comparable || result->slow_count < subject->min_slow)
		return;
	result->nr_causes = rank_causes(&comparison, result->causes, TAIL_MAX_CAUSES);
	if (!subject->chosen_by_user && is_all_jitter(subject)) {
		result->sampling = result->causes[0].code.verdict == TAIL_CODE_SAMPLING;
		result->nr_causes = 0;
		result->jitter = true;
		return;
	}
	result->verdict = TAIL_EXPLAINED;
	result->nr_clues = find_clues(&comparison, NULL, result->clues);
}

/* That excerpts show no difference says nothing, unless the run had no more slow instances. */
static void allow_for_excerpts(struct subject *subject)
{
	struct tail_explanation *result = &subject->result;

	if (result->source == TAIL_FROM_STORED) {
		result->slow_count = max_u64(subject->run_slow_count, result->slow_kept);
		if (subject->run_slow_ns != TRACER_UNKNOWN)
			result->slow_ns = subject->run_slow_ns;
		if (!result->slow_count && result->count >= TAIL_MIN_INSTANCES)
			result->verdict = TAIL_NO_DIFFERENCE;
	}
	if (result->source != TAIL_FROM_EVENTS && result->verdict == TAIL_NO_DIFFERENCE &&
	    subject->run_slow_count > result->slow_kept)
		result->verdict = TAIL_TOO_FEW;
}

static uint64_t excess_ns(const struct tail_explanation *result)
{
	return result->verdict == TAIL_EXPLAINED ? sub_or_zero(result->slow_ns, result->p50_ns) : 0;
}

/* Whether @whole has @part among its stages, and so would tell its story. */
static bool takes_in(const struct tail_explanation *whole, const struct tail_explanation *part)
{
	if (whole == part || whole->verdict != TAIL_EXPLAINED)
		return false;
	for (uint32_t i = 0; i < whole->nr_causes && !part->from_flow; i++)
		if (cause_involves(&whole->causes[i], part->name) && whole->causes[i].share >= 0.25)
			return true;
	for (uint32_t i = 0; i < whole->nr_stages; i++) {
		if (whole->stages[i].name != part->name ||
		    whole->stages[i].queue != part->from_flow)
			continue;
		/* A chain replaces a span only if it has much to add. */
		return whole->from_flow ? excess_ns(whole) / 2 > excess_ns(part)
					: excess_ns(whole) >= excess_ns(part) / 4;
	}
	return false;
}

static bool is_redundant(const struct analysis *analysis, const struct tail_explanation *result)
{
	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		const struct tail_explanation *other = &analysis->subjects[i]->result;

		if (takes_in(other, result) && !(other->from_flow && analysis->opts->name))
			return true;
	}
	return false;
}

/*
 * What clients see comes first. A chain that adds little to the tail of one of its spans comes
 * after that span.
 */
static bool outranks(const struct tail_explanation *a, const struct tail_explanation *b)
{
	if (!strcmp(a->name, TAIL_SOCKET_REQUEST) || !strcmp(b->name, TAIL_SOCKET_REQUEST))
		return !strcmp(a->name, TAIL_SOCKET_REQUEST);
	if (a->from_flow == b->from_flow)
		return false;
	return a->from_flow ? excess_ns(a) / 2 > excess_ns(b) : excess_ns(a) >= excess_ns(b) / 2;
}

static void publish(struct analysis *analysis)
{
	struct tail_explanation *list[MAX_SUBJECTS];
	struct tail *tail = &analysis->tail;
	size_t count = 0;

	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		struct tail_explanation *result = &analysis->subjects[i]->result;
		bool asked_for = analysis->opts->name && !i;
		size_t rank = count;

		if (!asked_for &&
		    (result->verdict != TAIL_EXPLAINED || is_redundant(analysis, result)))
			continue;
		for (count++; rank && outranks(result, list[rank - 1]); rank--)
			list[rank] = list[rank - 1];
		list[rank] = result;
	}
	if (!count && analysis->nr_subjects)
		list[count++] = &analysis->subjects[0]->result;
	for (; tail->nr_explanations < min_u64(count, TAIL_MAX_EXPLANATIONS);
	     tail->nr_explanations++)
		tail->explanations[tail->nr_explanations] = list[tail->nr_explanations];
}

struct tail *tail_explain(const struct tail_opts *opts, struct tracer_error *error)
{
	struct analysis *analysis = calloc(1, sizeof(*analysis));

	if (!analysis) {
		error_no_memory(error);
		return NULL;
	}
	analysis->opts = opts;
	if (measure_distributions(analysis, error))
		goto fail;
	if (!analysis->nr_subjects)
		return &analysis->tail;
	if (select_instances(analysis, error))
		goto fail;
	for (size_t i = 0; opts->timelines && i < analysis->nr_subjects; i++)
		ask_for_timelines(analysis->subjects[i]);
	if (attribute_time(analysis, error))
		goto fail;
	for (size_t i = 0; i < analysis->nr_subjects; i++) {
		conclude(&analysis->store, analysis->subjects[i], opts->timelines);
		allow_for_excerpts(analysis->subjects[i]);
	}
	if (analysis->store.out_of_memory) {
		error_no_memory(error);
		goto fail;
	}
	publish(analysis);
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
	summary_free(analysis->whole_run);
	sampled_stacks_release(&analysis->stacks);
	store_release(&analysis->store);
	free(analysis);
}
