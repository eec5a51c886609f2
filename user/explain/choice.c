// SPDX-License-Identifier: BSD-2-Clause
/* Draws the line between slow and typical for each name, and chooses the names to explain. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/match.h"
#include "base/suggest.h"
#include "base/text.h"
#include "explain/choice.h"

/* The histogram's percentiles are within this factor. */
#define SLACK 1.01
/* A tail that costs this many times less than the worst is explained only on request. */
#define MINOR_TAIL 20

/* How many slow instances make a tail and not a few accidents. */
static uint64_t min_slow_count(uint64_t count)
{
	return min_u64(max_u64(count / 200, 3), 25);
}

static uint64_t scale_ns(uint64_t ns, double factor)
{
	return (uint64_t)fmin((double)ns * factor, 0x1p63);
}

struct excess {
	uint64_t count;
	double ns;
};

/* Of the instances that take longer than @threshold_ns, over the median. */
static struct excess excess_above(const struct histogram *wall, uint64_t threshold_ns)
{
	uint64_t p50 = histogram_quantile(wall, 0.5);
	struct excess excess = { 0 };

	for (uint32_t i = 0; i < wall->size; i++) {
		struct histogram_bucket bucket = histogram_bucket(wall, i);

		if (bucket.max > threshold_ns) {
			excess.count += bucket.count;
			excess.ns += (double)bucket.count * (double)sub_or_zero(bucket.max, p50);
		}
	}
	return excess;
}

/* What the @count slowest instances take at least. */
static uint64_t least_of_slowest(const struct histogram *wall, uint64_t count)
{
	return histogram_value_at(wall, wall->count + 1 - min_u64(count, wall->count));
}

/* It takes the spread from below the median, where no tail can widen it. */
static uint64_t find_fence(const struct histogram *wall)
{
	uint64_t p25 = histogram_quantile(wall, 0.25), p50 = histogram_quantile(wall, 0.5);

	return scale_ns(p50, fmax(1.5, 5 - 4.0 * (double)p25 / (double)(p50 ?: 1)));
}

/*
 * Slow instances are beyond the fence and among the slowest 1%, or the slowest ten if that is more.
 * Those with under a tenth of the extra time of the others would only crowd them out of the
 * selection.
 */
static uint64_t find_threshold(const struct histogram *wall, uint64_t fence_ns)
{
	uint64_t p99 = least_of_slowest(wall, max_u64(wall->count / 100, 10));
	uint64_t threshold_ns = max_u64(scale_ns(p99, 1 / SLACK), fence_ns);
	uint64_t p50 = histogram_quantile(wall, 0.5);
	uint64_t recurring = least_of_slowest(wall, max_u64(min_slow_count(wall->count), 10));
	struct excess excess = excess_above(wall, threshold_ns);
	double usual_ns =
		fmin(excess.ns / (double)(excess.count ?: 1), (double)sub_or_zero(recurring, p50));

	return max_u64(threshold_ns, p50 + (uint64_t)(usual_ns / 10));
}

static const struct histogram *distribution_of(const struct population *population)
{
	return population->run ? &population->run->figures.wall_ns : &population->wall_ns;
}

/* The whole run says what is slow, but only what the recording holds of that can be explained. */
static void measure_tail(struct population *population, uint64_t slower_than_ns)
{
	const struct histogram *wall = distribution_of(population), *held = &population->wall_ns;
	struct excess excess;

	if (!wall->count)
		return;
	population->fence_ns = slower_than_ns ?: find_fence(wall);
	population->threshold_ns = slower_than_ns ?: find_threshold(wall, population->fence_ns);
	excess = excess_above(held, population->threshold_ns);
	if (wall->count >= TAIL_MIN_INSTANCES &&
	    excess.count >= (slower_than_ns ? 1 : min_slow_count(held->count)))
		population->excess_ns = excess.ns;
}

static bool name_passes(const struct tracer_filter *filter, const char *name)
{
	for (size_t i = 0; filter && i < filter->nr_names; i++)
		if (name_matches(filter->names[i], name))
			return true;
	return !filter || !filter->nr_names;
}

static void take_from_whole_run(struct subject *subject, const struct span_stats *run,
				bool percentiles_only)
{
	const struct histogram *wall = &run->figures.wall_ns;
	struct tail_explanation *result = &subject->result;
	uint64_t nr_slow = histogram_count_above(wall, result->threshold_ns);

	result->source = TAIL_FROM_STORED;
	result->incomplete = run->figures.incomplete + run->open;
	result->partial = run->partial;
	if (!percentiles_only || !nr_slow)
		subject->run_slow_count = nr_slow;
	if (!percentiles_only && nr_slow)
		subject->run_slow_ns = least_of_slowest(wall, (nr_slow + 1) / 2);
	if (percentiles_only && subject->fence_ns >= result->p50_ns) {
		/* There are no quartiles. */
		subject->typical_min_ns = result->p50_ns / 2;
		subject->typical_max_ns =
			min_u64(scale_ns(histogram_quantile(wall, 0.9), SLACK), subject->fence_ns);
	}
}

static int add_subject(struct analysis *analysis, const struct population *population)
{
	const struct tracer_filter *filter = analysis->opts->filter;
	const struct tail_coverage *coverage = &analysis->tail.coverage;
	const struct histogram *wall = distribution_of(population);
	struct subject *subject = calloc(1, sizeof(*subject));

	if (!subject)
		return -ENOMEM;
	analysis->subjects[analysis->nr_subjects++] = subject;
	subject->result = (struct tail_explanation){
		.name = population->name,
		.from_flow = population->from_flow,
		.source = coverage->excerpts ? TAIL_FROM_EXCERPTS : TAIL_FROM_EVENTS,
		.count = wall->count,
		.incomplete = population->incomplete,
		.partial = population->partial || coverage->all_probes_off || coverage->pauses ||
			   coverage->excerpts || coverage->file_damaged,
		.p50_ns = histogram_quantile(wall, 0.5),
		.p99_ns = histogram_quantile(wall, 0.99),
		.max_ns = wall->count ? wall->max : TRACER_UNKNOWN,
		.threshold_ns = wall->count ? population->threshold_ns : TRACER_UNKNOWN,
		.slow_ns = TRACER_UNKNOWN,
	};
	subject->sample_period_ns = analysis->sample_period_ns;
	subject->predates_samples = analysis->predates_samples;
	subject->fence_ns = population->fence_ns;
	subject->chosen_by_user = filter && filter->slower_than_ns;
	subject->typical_min_ns = scale_ns(histogram_quantile(wall, 0.25), 1 / SLACK);
	subject->typical_max_ns =
		min_u64(scale_ns(histogram_quantile(wall, 0.75), SLACK) + 1, population->fence_ns);
	if (population->fence_ns < subject->result.p50_ns)
		subject->typical_min_ns = 0;
	subject->min_slow = subject->chosen_by_user ? 1 : min_slow_count(population->wall_ns.count);
	subject->run_slow_count = subject->run_slow_ns = TRACER_UNKNOWN;
	if (population->run)
		take_from_whole_run(subject, population->run,
				    analysis->whole_run->percentiles_only);
	return 0;
}

/* The worst tail first; then, with none, enough instances, and the most time. */
static int by_tail(const void *a, const void *b)
{
	const struct population *left = *(void *const *)a, *right = *(void *const *)b;
	bool left_enough = distribution_of(left)->count >= TAIL_MIN_INSTANCES;
	bool right_enough = distribution_of(right)->count >= TAIL_MIN_INSTANCES;

	if (left->excess_ns != right->excess_ns)
		return left->excess_ns < right->excess_ns ? 1 : -1;
	if (left_enough != right_enough)
		return right_enough - left_enough;
	if (left->from_flow != right->from_flow)
		return left->from_flow - right->from_flow;
	if (distribution_of(left)->total != distribution_of(right)->total)
		return distribution_of(left)->total < distribution_of(right)->total ? 1 : -1;
	return strcmp(left->name, right->name);
}

/* Whether the explanation of a span around it would tell the same story. */
static bool told_by_parent(const struct population *population, const struct tracer_filter *filter)
{
	const struct population *parent = population->parent;

	for (int i = 0; parent && parent != population && i < TAIL_MAX_DEPTH; i++) {
		if (parent->excess_ns >= population->excess_ns / 2 && parent->excess_ns > 0 &&
		    parent->parent != population && name_passes(filter, parent->name))
			return true;
		parent = parent->parent;
	}
	return false;
}

static int choose_worst(struct analysis *analysis, struct population **all, size_t count)
{
	const struct tracer_filter *filter = analysis->opts->filter;
	double worst_ns = 0;
	int err = 0;

	for (size_t i = 0; !err && i < count && analysis->nr_subjects < MAX_SUBJECTS; i++) {
		if (!distribution_of(all[i])->count || !name_passes(filter, all[i]->name) ||
		    told_by_parent(all[i], filter))
			continue;
		if (analysis->nr_subjects && all[i]->excess_ns <= worst_ns / MINOR_TAIL)
			break;
		worst_ns = fmax(worst_ns, all[i]->excess_ns);
		err = add_subject(analysis, all[i]);
	}
	return err;
}

static const struct population *find(struct population **all, size_t count, const char *name,
				     bool from_flow)
{
	for (size_t i = 0; name && i < count; i++)
		if (all[i]->from_flow == from_flow && !strcmp(all[i]->name, name))
			return all[i];
	return NULL;
}

/* Fills in @error, unless a name matches. */
static int check_name(const struct analysis *analysis, struct population **all, size_t count,
		      const char *name, bool glob, struct tracer_error *error)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < count; i++) {
		if (glob ? name_matches(name, all[i]->name) : !strcmp(name, all[i]->name))
			return 0;
		suggestion_offer(&suggestion, all[i]->name);
	}
	if (intern_find(&analysis->store.texts, name, strlen(name))) {
		error_set(error, ENOENT, "\"%s\" has no instances of its own to compare",
			  text_safe(name).s);
		error_remedy(
			error,
			"it never ended, or it is a flow that follows another: leave the name out");
		return -ENOENT;
	}
	error_set(error, ENOENT, "the recording has no span called \"%s\"", text_safe(name).s);
	if (suggestion.best)
		error_remedy(error, "did you mean \"%s\"?", text_safe(suggestion.best).s);
	else
		error_remedy(error, "`tracer report` lists the spans that it has");
	return -ENOENT;
}

static void warn_of_globs(const struct analysis *analysis, struct population **all, size_t count)
{
	const struct tail_opts *opts = analysis->opts;
	const struct notifier notifier = { opts->notice, opts->ctx };
	struct tracer_error error;

	for (size_t i = 0; opts->filter && i < opts->filter->nr_names; i++)
		if (check_name(analysis, all, count, opts->filter->names[i], true, &error))
			notify_warning(&notifier, "%s; %s", error.cause, error.remedy);
}

static int choose_named(struct analysis *analysis, struct population **all, size_t count)
{
	const char *name = analysis->opts->name;
	const struct population *span = find(all, count, name, false);
	const struct population *from_flow = find(all, count, span ? span->flow : name, true);
	int err = span ? add_subject(analysis, span) : 0;

	if (!err && from_flow && (!span || from_flow->excess_ns > 0))
		err = add_subject(analysis, from_flow);
	return err;
}

int choose_subjects(struct analysis *analysis, const struct map populations[2],
		    struct tracer_error *error)
{
	const struct tail_opts *opts = analysis->opts;
	struct population **all =
		calloc(populations[0].size + populations[1].size + 1, sizeof(void *));
	size_t count = 0;
	int err;

	if (!all)
		return error_no_memory(error);
	for (size_t i = 0; i < 2; i++) {
		map_for_each(&populations[i], slot) {
			measure_tail(slot->value, opts->filter ? opts->filter->slower_than_ns : 0);
			all[count++] = slot->value;
		}
	}
	qsort(all, count, sizeof(void *), by_tail);
	warn_of_globs(analysis, all, count);
	err = opts->name ? check_name(analysis, all, count, opts->name, false, error) : 0;
	if (!err && (opts->name ? choose_named : choose_worst)(analysis, all, count))
		err = error_no_memory(error);
	free(all);
	return err;
}
