// SPDX-License-Identifier: BSD-2-Clause
/* A diff as text. */
#include <math.h>
#include <stdio.h>

#include "report/coverage.h"
#include "report/diff.h"
#include "report/page.h"

static struct text_figure value_text(const struct diff_figure *figure, enum diff_side side)
{
	double value = figure->values[side];

	if (figure->kind == FIGURE_COUNTER || !(value < (double)TRACER_UNKNOWN))
		return text_amount(value);
	return figure->kind == FIGURE_COUNT ? text_count((uint64_t)value)
					    : text_duration((uint64_t)(value + 0.5));
}

static struct text_figure change_text(double change)
{
	struct text_figure text = { "from 0" };

	if (change == 0)
		snprintf(text.s, sizeof(text.s), "0%%");
	else if (change < 9)
		snprintf(text.s, sizeof(text.s), "%+.*f%%", fabs(change) < 0.01 ? 2 : 1,
			 change * 100);
	else if (isfinite(change))
		snprintf(text.s, sizeof(text.s), "%.20s×", text_amount(change + 1).s);
	return text;
}

static const char *verdict_text(const struct diff *diff, const struct diff_figure *figure)
{
	bool is_time = figure_is_time(figure->kind);

	switch (figure->verdict) {
	case DIFF_UP:
		return is_time ? "SLOWER" : "MORE";
	case DIFF_DOWN:
		return is_time ? "faster" : "fewer";
	case DIFF_NOISE:
		return figure->change == 0 ? "same" : "noise";
	default:
		if (figure->kind < FIGURE_P50 || diff->of_excerpts)
			return "";
		return diff->summaries_only ? "not tested for noise" : "too few to tell";
	}
}

/* The usual figures always show, and the others when they have something to say. */
static bool is_shown(const struct diff_figure *figure)
{
	if (figure->verdict == DIFF_UNMEASURED)
		return false;
	return figure->verdict == DIFF_UP || figure->verdict == DIFF_DOWN ||
	       figure->kind == FIGURE_P50 || figure->kind == FIGURE_P99 ||
	       figure->kind == FIGURE_MEAN || figure->kind == FIGURE_COUNT ||
	       (figure->kind == FIGURE_COUNTER && (figure->values[0] > 0 || figure->values[1] > 0));
}

static void put_span(struct table *table, const struct diff *diff, const struct diff_span *span)
{
	const struct span_stats *before = span->stats[DIFF_BEFORE],
				*after = span->stats[DIFF_AFTER];

	if (!before || !after) {
		table_cell(table, span->name);
		table_cell(table, figure_kind_name(FIGURE_COUNT));
		table_cell(table, text_count(before ? before->figures.wall_ns.count : 0).s);
		table_cell(table, text_count(after ? after->figures.wall_ns.count : 0).s);
		table_cell(table, "");
		table_cell(table, diff_span_has_gaps(diff, span, before ? DIFF_AFTER : DIFF_BEFORE)
					  ? "seen in one only"
				  : before ? "gone"
					   : "new");
	}
	for (size_t i = 0; i < span->nr_figures; i++) {
		const struct diff_figure *figure = &span->figures[i];

		if (!is_shown(figure))
			continue;
		table_cell(table, i ? "" : span->name);
		table_cell(table, figure->name);
		table_cell(table, value_text(figure, DIFF_BEFORE).s);
		table_cell(table, value_text(figure, DIFF_AFTER).s);
		table_cell(table, change_text(figure->change).s);
		table_cell(table, verdict_text(diff, figure));
	}
}

static void put_function(struct page *page, const struct diff_span *span,
			 const struct diff_function *function)
{
	const double *ns = function->mean_ns;

	page_say(
		page,
		"%s: %s%s%s%s takes about %s %s in each (%s of %s samples before, %s of %s after).",
		span->name, text_safe(function->name).s, function->caller ? ", under " : "",
		function->caller ? text_safe(function->caller).s : "", function->caller ? "," : "",
		text_duration((uint64_t)fabs(ns[DIFF_AFTER] - ns[DIFF_BEFORE])).s,
		ns[DIFF_AFTER] > ns[DIFF_BEFORE] ? "more" : "less",
		text_count(function->samples[DIFF_BEFORE]).s,
		text_count(span->stats[DIFF_BEFORE]->samples->count).s,
		text_count(function->samples[DIFF_AFTER]).s,
		text_count(span->stats[DIFF_AFTER]->samples->count).s);
}

static void put_functions(struct page *page, const struct diff *diff)
{
	bool first = true;

	for (const struct diff_span *span = diff->spans; span < diff->spans + diff->nr_spans;
	     span++) {
		if (!span->samples_compared)
			continue;
		if (first)
			page_gap(page);
		first = false;
		for (size_t i = 0; i < span->functions.size; i++)
			put_function(page, span, &span->functions.items[i]);
		if (!span->functions.size)
			page_say(page,
				 "%s: no function stands out in its samples (%s before, %s after).",
				 span->name, text_count(span->stats[DIFF_BEFORE]->samples->count).s,
				 text_count(span->stats[DIFF_AFTER]->samples->count).s);
	}
}

static void put_side(struct page *page, const char *label, const char *path,
		     const struct summary *summary)
{
	page_say(page, "%s %s, %s, %s events, %s%s", label, path,
		 text_duration(summary->duration_ns).s, text_count(summary->info->events).s,
		 report_lost_text(summary).s,
		 summary_is_of_excerpts(summary) ? "; only excerpts"
		 : report_any_partial(summary)	 ? "; it covers only some of the run"
		 : summary->stored		 ? "; the whole run's stored figures"
						 : "");
}

static void put_check(struct page *page, const struct diff *diff, const struct gate_check *check)
{
	const struct diff_figure *figure = check->figure;
	bool gaps = diff_span_has_gaps(diff, check->span, DIFF_BEFORE) ||
		    diff_span_has_gaps(diff, check->span, DIFF_AFTER);

	page_say(page, "%s: %s %s went from %s to %s (%s), %s the limit of +%g%%%s%s",
		 check->failed ? "REGRESSION" : "ok", check->span->name, figure->name,
		 value_text(figure, DIFF_BEFORE).s, value_text(figure, DIFF_AFTER).s,
		 change_text(figure->change).s, check->above ? "above" : "within",
		 check->limit * 100,
		 !check->above			    ? ""
		 : figure->verdict == DIFF_NOISE    ? ", but within the noise"
		 : figure->verdict == DIFF_UNTESTED ? " (not tested for noise)"
						    : "",
		 gaps ? ", in what was recorded" : "");
}

int report_diff_text(const struct diff_report *report, size_t columns, struct buffer *out)
{
	static const struct table_column titles[] = {
		{ "span", 0, true },   { "figure", 0, true },  { "before", 1, false },
		{ "after", 1, false }, { "change", 0, false }, { "", 0, true },
	};
	const struct diff *diff = report->diff;
	struct page page = { .out = out, .columns = columns };
	struct table table = { 0 };

	put_side(&page, "before:", report->paths[DIFF_BEFORE], diff->summaries[DIFF_BEFORE]);
	put_side(&page, "after: ", report->paths[DIFF_AFTER], diff->summaries[DIFF_AFTER]);
	if (diff->of_excerpts)
		page_say(
			&page,
			"Excerpts are no fair sample: their figures are not the run's, and nothing follows from a change. The run's are stored when a trace ends, and can be narrowed only by --name.");
	table_columns(&table, titles, ARRAY_SIZE(titles));
	for (size_t i = 0; i < diff->nr_spans; i++)
		put_span(&table, diff, &diff->spans[i]);
	page_add_table(&page, &table);
	put_functions(&page, diff);
	if (!diff->nr_spans)
		page_say(&page, "Neither recording has a complete span.");
	if (report->checks->size)
		page_gap(&page);
	for (size_t i = 0; i < report->checks->size; i++)
		put_check(&page, diff, &report->checks->items[i]);
	return page_status(&page);
}
