// SPDX-License-Identifier: BSD-2-Clause
/* Chooses the names to explain, and which of their instances count as slow. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/match.h"
#include "base/suggest.h"
#include "base/text.h"
#include "explain/choice.h"

/* Of the tails' extra time. With less, the slowest are the same ones without those waits. */
#define MIN_CPU_WAIT_SHARE 0.1

/* One band of one population. */
struct candidate {
	const struct population *population;
	const struct band *band;
	bool net;
};

static const struct histogram *distribution_of(const struct population *population)
{
	return population->run ? &population->run->figures.wall_ns : &population->wall_ns;
}

static void measure_bands(const struct analysis *analysis, struct population *population)
{
	const struct tracer_filter *filter = analysis->opts->filter;
	const struct band_source source = {
		.wall = distribution_of(population),
		.held = &population->wall_ns,
		.course = analysis->tail.coverage.excerpts ? NULL : population->course,
		.slower_than_ns = filter ? filter->slower_than_ns : 0,
	};

	population->bands[0].ceiling_ns = TRACER_UNKNOWN;
	population->nr_bands = source.wall->count ? find_bands(&source, population->bands) : 1;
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
			min_u64(scale_ns(histogram_quantile(wall, 0.9), HISTOGRAM_SLACK),
				subject->fence_ns);
	}
}

static int add_subject(struct analysis *analysis, const struct candidate *candidate)
{
	const struct population *population = candidate->population;
	const struct band *band = candidate->band;
	const struct tracer_filter *filter = analysis->opts->filter;
	const struct tail_coverage *coverage = &analysis->tail.coverage;
	const struct histogram *wall = distribution_of(population);
	const struct histogram *ranked = candidate->net ? &population->net_ns : wall;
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
		.threshold_ns = wall->count ? band->threshold_ns : TRACER_UNKNOWN,
		.ceiling_ns = band->ceiling_ns,
		.shape = band->shape,
		.net = candidate->net,
		.slow_ns = TRACER_UNKNOWN,
		.slow_mean_ns = TRACER_UNKNOWN,
		.typical_ns = typical_quantile(ranked, band, 0.5),
	};
	if (population->course)
		subject->result.course = *population->course;
	subject->is_level = band->shape == TAIL_SHAPE_SHIFT || band->shape == TAIL_SHAPE_MAJORITY;
	subject->is_extra = band->extra;
	subject->stands_apart = band_stands_apart(ranked, band);
	if (wall->count)
		subject->nr_late = histogram_count_above(
			wall, subject->result.p50_ns +
				      max_u64(2 * TIME_SLICE_NS, subject->result.p50_ns / 2));
	subject->weight_ns = band->weight_ns;
	subject->total_ns = wall->total;
	subject->alike_ns = subject->is_level || (filter && filter->slower_than_ns)
				    ? band->threshold_ns
				    : like_the_tail_ns(ranked, band);
	subject->period.slow_share =
		(double)(band->count + histogram_count_above(ranked, subject->alike_ns) -
			 histogram_count_above(ranked, band->threshold_ns)) /
		(double)max_u64(wall->count, 1);
	subject->sample_period_ns = analysis->sample_period_ns;
	subject->predates_samples = analysis->predates_samples;
	subject->fence_ns = band->fence_ns;
	subject->chosen_by_user = filter && filter->slower_than_ns;
	subject->typical_min_ns =
		scale_ns(typical_quantile(ranked, band, 0.25), 1 / HISTOGRAM_SLACK);
	subject->typical_max_ns =
		min_u64(scale_ns(typical_quantile(ranked, band, 0.75), HISTOGRAM_SLACK) + 1,
			band->fence_ns);
	if (band->fence_ns < subject->result.typical_ns)
		subject->typical_min_ns = 0;
	subject->min_slow = subject->chosen_by_user ? 1 : min_slow_count(population->wall_ns.count);
	subject->run_slow_count = subject->run_slow_ns = TRACER_UNKNOWN;
	if (population->run)
		take_from_whole_run(subject, population->run,
				    analysis->whole_run->percentiles_only);
	return 0;
}

static int by_weight(const void *a, const void *b)
{
	const struct candidate *left = a, *right = b;

	if (left->band->weight_ns != right->band->weight_ns)
		return left->band->weight_ns < right->band->weight_ns ? 1 : -1;
	if (left->population == right->population)
		return left->band < right->band ? -1 : left->band > right->band;
	return left->population->from_flow - right->population->from_flow
		       ?: strcmp(left->population->name, right->population->name);
}

/* Rare instances may turn out to be accidents, so they stand in for no pattern. */
static bool has_band_like(const struct population *population, const struct band *like)
{
	for (const struct band *band = population->bands;
	     band < population->bands + population->nr_bands; band++)
		if (!band->extra && band->weight_ns > 0 && band->weight_ns >= like->weight_ns / 2 &&
		    (band->shape != TAIL_SHAPE_RARE || like->shape == TAIL_SHAPE_RARE))
			return true;
	return false;
}

/* Whether the explanation of a span around it would tell the same story. */
static bool told_by_parent(const struct candidate *candidate, const struct tracer_filter *filter)
{
	const struct population *population = candidate->population, *parent = population->parent;

	for (int i = 0; parent && parent != population && i < TAIL_MAX_DEPTH; i++) {
		if (has_band_like(parent, candidate->band) && parent->parent != population &&
		    name_passes(filter, parent->name))
			return true;
		parent = parent->parent;
	}
	return false;
}

static bool is_more_central(const struct population *a, const struct population *b)
{
	const struct histogram *left = distribution_of(a), *right = distribution_of(b);

	if ((left->count >= TAIL_MIN_INSTANCES) != (right->count >= TAIL_MIN_INSTANCES))
		return left->count >= TAIL_MIN_INSTANCES;
	if (a->from_flow != b->from_flow)
		return b->from_flow;
	if (!strcmp(a->name, TAIL_SOCKET_REQUEST) != !strcmp(b->name, TAIL_SOCKET_REQUEST))
		return !strcmp(a->name, TAIL_SOCKET_REQUEST);
	return left->total > right->total;
}

/* The slowest band of the span that has the most time, or NULL. */
static const struct candidate *find_main(const struct candidate *all, size_t count,
					 const struct tracer_filter *filter)
{
	const struct candidate *best = NULL;

	for (const struct candidate *each = all; each < all + count; each++)
		if (each->band == each->population->bands &&
		    distribution_of(each->population)->count &&
		    name_passes(filter, each->population->name) &&
		    (!best || is_more_central(each->population, best->population)))
			best = each;
	return best;
}

static int choose_worst(struct analysis *analysis, const struct candidate *all, size_t count)
{
	const struct tracer_filter *filter = analysis->opts->filter;
	const struct candidate *main_one = find_main(all, count, filter);
	double worst_ns = 0;

	for (const struct candidate *each = all; each < all + count; each++) {
		if (each != main_one &&
		    (analysis->nr_subjects >= MAX_FIRST_SUBJECTS - 1 ||
		     each->band->weight_ns <= worst_ns / MINOR_TAIL ||
		     !name_passes(filter, each->population->name) || told_by_parent(each, filter)))
			continue;
		if (each->band->shape == TAIL_SHAPE_TAIL)
			worst_ns = fmax(worst_ns, each->band->weight_ns);
		if (add_subject(analysis, each))
			return -ENOMEM;
		analysis->subjects[analysis->nr_subjects - 1]->is_main = each == main_one;
	}
	return 0;
}

static const struct population *find(const struct candidate *all, size_t count, const char *name,
				     bool from_flow)
{
	for (size_t i = 0; name && i < count; i++)
		if (all[i].population->from_flow == from_flow &&
		    !strcmp(all[i].population->name, name))
			return all[i].population;
	return NULL;
}

/* Fills in @error, unless a name matches. */
static int check_name(const struct analysis *analysis, const struct candidate *all, size_t count,
		      const char *name, bool glob, struct tracer_error *error)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < count; i++) {
		if (glob ? name_matches(name, all[i].population->name)
			 : !strcmp(name, all[i].population->name))
			return 0;
		suggestion_offer(&suggestion, all[i].population->name);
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

static void warn_of_globs(const struct analysis *analysis, const struct candidate *all,
			  size_t count)
{
	const struct tail_opts *opts = analysis->opts;
	const struct notifier notifier = { opts->notice, opts->ctx };
	struct tracer_error error;

	for (size_t i = 0; opts->filter && i < opts->filter->nr_names; i++)
		if (check_name(analysis, all, count, opts->filter->names[i], true, &error))
			notify_warning(&notifier, "%s; %s", error.cause, error.remedy);
}

static int choose_bands(struct analysis *analysis, const struct candidate *all, size_t count,
			const struct population *population, bool in_any_case)
{
	for (const struct candidate *each = all; population && each < all + count; each++)
		if (each->population == population &&
		    (each->band->weight_ns > 0 ||
		     (in_any_case && each->band == population->bands)) &&
		    add_subject(analysis, each))
			return -ENOMEM;
	return 0;
}

static int choose_named(struct analysis *analysis, const struct candidate *all, size_t count)
{
	const char *name = analysis->opts->name;
	const struct population *span = find(all, count, name, false);
	const struct population *from_flow = find(all, count, span ? span->flow : name, true);

	return choose_bands(analysis, all, count, span, true)
		       ?: choose_bands(analysis, all, count, from_flow, !span);
}

static int add_extra_bands(struct analysis *analysis, struct candidate each, size_t count)
{
	for (; count-- && analysis->nr_subjects < MAX_SUBJECTS; each.band++)
		if (each.band->extra && each.band->weight_ns > 0 && add_subject(analysis, &each))
			return -ENOMEM;
	return 0;
}

static int add_extras_of(struct analysis *analysis, const struct population *population)
{
	const struct histogram *net = &population->net_ns;
	const struct band_source source = { .wall = net, .held = net, .net = true };
	struct band bands[MAX_BANDS];
	double tails_ns = 0;

	for (size_t i = 0; i < population->nr_bands; i++)
		tails_ns += population->bands[i].weight_ns;
	if (net->count &&
	    (double)(population->wall_ns.total - net->total) >= MIN_CPU_WAIT_SHARE * tails_ns)
		return add_extra_bands(analysis, (struct candidate){ population, bands, true },
				       find_bands(&source, bands));
	return add_extra_bands(analysis, (struct candidate){ population, population->bands, false },
			       population->nr_bands);
}

/* Each name that was chosen gets a second look, at what its slowest instances may hide. */
static int add_extras(struct analysis *analysis, const struct map populations[2])
{
	const struct tracer_filter *filter = analysis->opts->filter;
	size_t count = analysis->nr_subjects;

	if (analysis->tail.coverage.excerpts || (filter && filter->slower_than_ns))
		return 0;
	for (size_t i = 0, first; i < count; i++) {
		const struct tail_explanation *result = &analysis->subjects[i]->result;

		for (first = 0; !is_same_span(&analysis->subjects[first]->result, result);)
			first++;
		if (first == i && add_extras_of(analysis, map_get(&populations[result->from_flow],
								  (uintptr_t)result->name)))
			return -ENOMEM;
	}
	return 0;
}

int choose_subjects(struct analysis *analysis, const struct map populations[2],
		    struct tracer_error *error)
{
	const struct tail_opts *opts = analysis->opts;
	struct candidate *all =
		calloc((populations[0].size + populations[1].size) * MAX_BANDS + 1, sizeof(*all));
	size_t count = 0;
	int err;

	if (!all)
		return error_no_memory(error);
	for (size_t i = 0; i < 2; i++) {
		map_for_each(&populations[i], slot) {
			const struct population *population = slot->value;

			measure_bands(analysis, slot->value);
			for (size_t j = 0; j < population->nr_bands; j++)
				if (!population->bands[j].extra)
					all[count++] =
						(struct candidate){ population,
								    &population->bands[j], false };
		}
	}
	qsort(all, count, sizeof(*all), by_weight);
	warn_of_globs(analysis, all, count);
	err = opts->name ? check_name(analysis, all, count, opts->name, false, error) : 0;
	if (!err && ((opts->name ? choose_named : choose_worst)(analysis, all, count) ||
		     add_extras(analysis, populations)))
		err = error_no_memory(error);
	free(all);
	return err;
}
