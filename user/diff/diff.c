// SPDX-License-Identifier: BSD-2-Clause
/* Comparing the spans of two recordings. */
#include "diff/diff.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* With more of its time unknown, the parts of a span have no mean. */
#define MAX_UNKNOWN_SHARE 0.01

const char *figure_kind_name(enum figure_kind kind)
{
	static const char *const names[FIGURE_COUNTER] = {
		"count", "total",  "max",	"p50",	   "p90",     "p99",   "p999",	  "mean",
		"self",	 "on_cpu", "run_queue", "blocked", "running", "ready", "waiting",
	};

	return names[kind];
}

bool figure_is_time(enum figure_kind kind)
{
	return kind != FIGURE_COUNT && kind != FIGURE_COUNTER;
}

static bool is_percentile(enum figure_kind kind)
{
	return kind >= FIGURE_P50 && kind <= FIGURE_P999;
}

/* Of the figures that the summary alone gives. The breakdown's come from the second pass. */
static double summary_value(const struct span_figures *figures, enum figure_kind kind)
{
	static const double shares[] = { 1, 0.5, 0.9, 0.99, 0.999 };
	const struct histogram *wall = &figures->wall_ns;

	if (kind >= FIGURE_MAX && kind <= FIGURE_P999)
		return (double)histogram_quantile(wall, shares[kind - FIGURE_MAX]);
	return kind == FIGURE_COUNT   ? (double)wall->count
	       : kind == FIGURE_TOTAL ? (double)wall->total
				      : NAN;
}

static void add_figure(struct diff_span *span, enum figure_kind kind)
{
	struct diff_figure *figure = &span->figures[span->nr_figures++];
	double *values = figure->values;

	figure->kind = kind;
	figure->name = figure_kind_name(kind);
	for (int side = 0; side < DIFF_SIDES; side++)
		values[side] = summary_value(&span->stats[side]->figures, kind);
	/* The first cut sees a shift of the whole distribution, the second a new, distant tail. */
	figure->cuts_ns[0] = fmin(values[0], values[1]) * (1 + DIFF_MIN_TIME_CHANGE / 2);
	figure->cuts_ns[1] = sqrt(values[0] * values[1]);
}

static void add_counters(struct diff_span *span, const struct tracer_info *before,
			 const struct tracer_info *after)
{
	for (uint32_t b = 0; b < before->nr_counters; b++) {
		for (uint32_t a = 0; a < after->nr_counters; a++) {
			if (strcmp(before->counters[b], after->counters[a]) != 0)
				continue;
			span->figures[span->nr_figures++] =
				(struct diff_figure){ .name = before->counters[b],
						      .kind = FIGURE_COUNTER,
						      .counter = { b, a } };
			break;
		}
	}
}

static int add_figures(const struct diff *diff, struct diff_span *span)
{
	bool counted = span->stats[0]->figures.counted && span->stats[1]->figures.counted;

	span->figures = calloc(FIGURE_COUNTER + (counted ? TRACER_MAX_COUNTERS : 0),
			       sizeof(*span->figures));
	if (!span->figures)
		return -ENOMEM;
	for (int kind = 0; kind < FIGURE_COUNTER; kind++)
		add_figure(span, (enum figure_kind)kind);
	if (counted)
		add_counters(span, diff->summaries[0]->info, diff->summaries[1]->info);
	return 0;
}

static int add_side(struct diff *diff, enum diff_side side)
{
	const struct summary *summary = diff->summaries[side];

	for (size_t i = 0; i < summary->nr_spans; i++) {
		const struct span_stats *stats = summary->spans[i];
		const struct interned *name;
		struct diff_span *span;

		if (!stats->figures.wall_ns.count)
			continue;
		name = intern_add(&diff->names, stats->name, strlen(stats->name));
		if (!name)
			return -ENOMEM;
		diff->nr_spans = diff->names.size;
		span = &diff->spans[name->id];
		span->name = name->text;
		span->stats[side] = stats;
		if (span->stats[0] && span->stats[1] && !span->figures && add_figures(diff, span))
			return -ENOMEM;
	}
	return 0;
}

struct diff *diff_new(const struct summary *before, const struct summary *after)
{
	struct diff *diff = calloc(1, sizeof(*diff));

	if (!diff)
		return NULL;
	diff->summaries[DIFF_BEFORE] = before;
	diff->summaries[DIFF_AFTER] = after;
	diff->of_excerpts = summary_is_of_excerpts(before) || summary_is_of_excerpts(after);
	diff->summaries_only = diff->of_excerpts || before->stored || after->stored;
	diff->spans = calloc(before->nr_spans + after->nr_spans + 1, sizeof(*diff->spans));
	if (diff->spans && !add_side(diff, DIFF_AFTER) && !add_side(diff, DIFF_BEFORE))
		return diff;
	diff_free(diff);
	return NULL;
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	for (size_t i = 0; i < diff->nr_spans; i++)
		free(diff->spans[i].figures);
	free(diff->spans);
	intern_release(&diff->names);
	intern_release(&diff->function_names);
	map_release(&diff->by_name_id);
	free(diff);
}

static void add_state(struct series *series, enum figure_kind kind, const struct tracer_span *span)
{
	const struct tracer_async *async = span->async;

	if (async && async->running_ns + async->ready_ns + async->waiting_ns == span->dur_ns)
		series_add(series, (double)(kind == FIGURE_RUNNING ? async->running_ns
					    : kind == FIGURE_READY ? async->ready_ns
								   : async->waiting_ns));
}

static void add_instance(struct diff_figure *figure, enum diff_side side,
			 const struct tracer_span *span, bool has_breakdown)
{
	struct series *series = &figure->series[0][side];

	if (is_percentile(figure->kind)) {
		series_add(series, (double)span->dur_ns > figure->cuts_ns[0]);
		series_add(&figure->series[1][side], (double)span->dur_ns > figure->cuts_ns[1]);
	} else if (figure->kind == FIGURE_COUNTER) {
		if (span->counters && span->counters_known >> figure->counter[side] & 1)
			series_add(series, (double)span->counters[figure->counter[side]]);
	} else if (figure->kind >= FIGURE_RUNNING) {
		add_state(series, figure->kind, span);
	} else if (figure->kind <= FIGURE_SELF || has_breakdown) {
		const uint64_t values[] = { span->dur_ns, span->self_ns, span->on_cpu_ns,
					    span->off_cpu->run_queue_ns,
					    span->off_cpu->blocked_ns };

		series_add(series, (double)values[figure->kind - FIGURE_MEAN]);
	}
}

static void end_batch(struct diff_span *span, enum diff_side side)
{
	for (size_t i = FIGURE_P50; i < span->nr_figures; i++) {
		series_end_batch(&span->figures[i].series[0][side]);
		series_end_batch(&span->figures[i].series[1][side]);
	}
	span->batches++;
}

static struct diff_span *span_of(struct diff *diff, const struct tracer_event *event)
{
	struct diff_span *span = map_get(&diff->by_name_id, event->name_id);
	const struct interned *name;

	if (span)
		return span;
	name = intern_find(&diff->names, event->name, strlen(event->name));
	span = name ? &diff->spans[name->id] : NULL;
	if (span && map_put(&diff->by_name_id, event->name_id, span))
		diff->out_of_memory = true;
	return span;
}

static int on_span_end(const struct tracer_event *event, void *ctx)
{
	struct diff *diff = ctx;
	bool has_breakdown = diff->summaries[diff->side]->info->origin != TRACER_ORIGIN_SELF &&
			     !event->span->off_cpu->unknown_ns;
	struct diff_span *span;
	uint64_t count;

	if (event->span->status != TRACER_SPAN_COMPLETE)
		return 0;
	span = span_of(diff, event);
	if (!span || !span->figures)
		return 0;
	count = span->stats[diff->side]->figures.wall_ns.count;
	/* A recording that is still being written has grown since the first pass. */
	if (span->seen == count)
		return 0;
	for (size_t i = FIGURE_P50; i < span->nr_figures; i++)
		add_instance(&span->figures[i], diff->side, event->span, has_breakdown);
	if (++span->seen * min_u64(count, DIFF_BATCHES) >= (span->batches + 1) * count)
		end_batch(span, diff->side);
	return 0;
}

int diff_begin_pass(struct diff *diff, enum diff_side side, struct tracer_cursor *cursor)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_span_end);

	diff->side = side;
	map_release(&diff->by_name_id);
	for (size_t i = 0; i < diff->nr_spans; i++) {
		diff->spans[i].seen = 0;
		diff->spans[i].batches = 0;
	}
	return tracer_cursor_set_callbacks(cursor, &callbacks);
}

static double p_value_of(const struct diff_figure *figure)
{
	const struct series *first = figure->series[0], *second = figure->series[1];

	if (first[0].count < DIFF_MIN_INSTANCES || first[1].count < DIFF_MIN_INSTANCES)
		return NAN;
	if (!is_percentile(figure->kind))
		return series_p_value(&first[0], &first[1]);
	/* Two tries at finding a difference double the chance of finding one in noise. */
	return fmin(1, 2 * fmin(series_share_p_value(&first[0], &first[1]),
				series_share_p_value(&second[0], &second[1])));
}

static double summary_mean(const struct diff *diff, const struct diff_span *span,
			   const struct diff_figure *figure, enum diff_side side)
{
	const struct span_figures *figures = &span->stats[side]->figures;
	struct breakdown parts = span_breakdown(diff->summaries[side]->info, figures);
	const uint64_t totals[] = { figures->wall_ns.total,	  figures->self_ns,
				    parts.ns[TIME_ON_CPU],	  parts.ns[TIME_RUN_QUEUE],
				    parts.ns[TIME_BLOCKED],	  figures->running_ns,
				    figures->time_ns[TIME_READY], figures->time_ns[TIME_WAITING] };
	uint64_t in_states_ns =
		figures->running_ns + figures->time_ns[TIME_READY] + figures->time_ns[TIME_WAITING];
	uint64_t unknown_ns =
		figure->kind >= FIGURE_RUNNING ? totals[0] - in_states_ns : parts.ns[TIME_UNKNOWN];
	bool measured = figure->kind >= FIGURE_RUNNING ? span_has_states(figures)
						       : parts.ns[TIME_ON_CPU] != TRACER_UNKNOWN;

	if (figure->kind == FIGURE_COUNTER)
		return span_counter_mean(figures, figure->counter[side]);
	if (figure->kind > FIGURE_SELF &&
	    (!measured || (double)unknown_ns > MAX_UNKNOWN_SHARE * (double)totals[0]))
		return NAN;
	return (double)totals[figure->kind - FIGURE_MEAN] / (double)figures->wall_ns.count;
}

static double series_mean(const struct series *series)
{
	return series->count ? series->sum / (double)series->count : NAN;
}

/*
 * Histograms cannot show that a change is real, since slow instances come in runs. But what would
 * be chance even among independent ones is noise.
 */
static bool histograms_show_noise(const struct diff *diff, const struct diff_span *span,
				  const struct diff_figure *figure)
{
	const struct histogram *before = &span->stats[0]->figures.wall_ns;
	const struct histogram *after = &span->stats[1]->figures.wall_ns;

	if (diff->summaries[0]->percentiles_only || diff->summaries[1]->percentiles_only ||
	    !is_percentile(figure->kind))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(figure->cuts_ns); i++) {
		uint64_t cut_ns = (uint64_t)fmin(figure->cuts_ns[i], 0x1p63);

		if (2 * proportions_p_value(
				(double)histogram_count_above(before, cut_ns), before->count,
				(double)histogram_count_above(after, cut_ns), after->count) <
		    DIFF_ALPHA)
			return false;
	}
	return true;
}

static bool is_slight(const struct diff_figure *figure)
{
	return figure->change == 0 ||
	       (figure_is_time(figure->kind) && fabs(figure->change) < DIFF_MIN_TIME_CHANGE);
}

static enum diff_verdict verdict_of_summaries(const struct diff *diff, const struct diff_span *span,
					      const struct diff_figure *figure)
{
	if (diff->of_excerpts || figure->kind < FIGURE_P50 ||
	    span->stats[0]->figures.wall_ns.count < DIFF_MIN_INSTANCES ||
	    span->stats[1]->figures.wall_ns.count < DIFF_MIN_INSTANCES)
		return DIFF_UNTESTED;
	return is_slight(figure) || histograms_show_noise(diff, span, figure) ? DIFF_NOISE
									      : DIFF_UNTESTED;
}

static void judge(const struct diff *diff, const struct diff_span *span, struct diff_figure *figure)
{
	double *values = figure->values;

	for (int side = 0; figure->kind >= FIGURE_MEAN && side < DIFF_SIDES; side++)
		values[side] = diff->summaries_only
				       ? summary_mean(diff, span, figure, (enum diff_side)side)
				       : series_mean(&figure->series[0][side]);
	figure->p_value = diff->summaries_only ? NAN : p_value_of(figure);
	figure->change = values[0] == values[1] ? 0
			 : values[0] == 0	? values[1] * INFINITY
						: (values[1] - values[0]) / values[0];
	if (isnan(figure->change))
		figure->verdict = DIFF_UNMEASURED;
	else if (diff->summaries_only)
		figure->verdict = verdict_of_summaries(diff, span, figure);
	else if (isnan(figure->p_value))
		figure->verdict = DIFF_UNTESTED;
	else if (figure->p_value >= DIFF_ALPHA || is_slight(figure))
		figure->verdict = DIFF_NOISE;
	else
		figure->verdict = figure->change > 0 ? DIFF_UP : DIFF_DOWN;
}

static int find_functions(struct diff *diff, struct diff_span *span)
{
	const struct diff_figure *on_cpu = &span->figures[FIGURE_ON_CPU];
	struct sampled_side sides[DIFF_SIDES];

	if (on_cpu->verdict != DIFF_UP && on_cpu->verdict != DIFF_DOWN)
		return 0;
	for (int side = 0; side < DIFF_SIDES; side++) {
		sides[side] =
			(struct sampled_side){ &diff->summaries[side]->samples,
					       span->stats[side]->samples, on_cpu->values[side] };
		if (!sides[side].samples)
			return 0;
	}
	span->samples_compared = true;
	return diff_find_functions(sides, DIFF_ALPHA, &diff->function_names, &span->functions);
}

int diff_judge(struct diff *diff)
{
	for (size_t i = 0; i < diff->nr_spans; i++) {
		struct diff_span *span = &diff->spans[i];

		for (size_t f = 0; f < span->nr_figures; f++)
			judge(diff, span, &span->figures[f]);
		if (span->figures && find_functions(diff, span))
			return -ENOMEM;
	}
	return diff->out_of_memory ? -ENOMEM : 0;
}

bool diff_span_has_gaps(const struct diff *diff, const struct diff_span *span, enum diff_side side)
{
	const struct summary *summary = diff->summaries[side];

	return summary_lost_events(summary) ||
	       (span->stats[side] ? span->stats[side]->partial
				  : summary_has_gaps(summary) || summary->pauses);
}
