// SPDX-License-Identifier: BSD-2-Clause
/* A diff as text. */
#include <math.h>
#include <stdio.h>

#include "report/diff.h"
#include "report/page.h"
#include "report/report.h"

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

static const char *verdict_text(const struct diff_figure *figure)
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
		return figure->kind < FIGURE_P50 ? "" : "too few to tell";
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

static void put_span(struct table *table, const struct diff_span *span)
{
	const struct span_stats *before = span->stats[DIFF_BEFORE],
				*after = span->stats[DIFF_AFTER];

	if (!before || !after) {
		table_cell(table, span->name);
		table_cell(table, figure_kind_name(FIGURE_COUNT));
		table_cell(table, text_count(before ? before->figures.wall_ns.count : 0).s);
		table_cell(table, text_count(after ? after->figures.wall_ns.count : 0).s);
		table_cell(table, "");
		table_cell(table, before ? "gone" : "new");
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
		table_cell(table, verdict_text(figure));
	}
}

static void put_side(struct page *page, const char *label, const char *path,
		     const struct summary *summary)
{
	bool partial = false;

	for (size_t i = 0; i < summary->nr_spans; i++)
		partial |= summary->spans[i]->partial;
	page_say(page, "%s %s, %s, %s events, %s lost%s", label, path,
		 text_duration(summary->duration_ns).s, text_count(summary->info->events).s,
		 report_lost_text(summary).s, partial ? "; it covers only some of the run" : "");
}

static void put_check(struct page *page, const struct gate_check *check)
{
	const struct diff_figure *figure = check->figure;

	page_say(page, "%s: %s %s went from %s to %s (%s), %s the limit of +%g%%%s",
		 check->failed ? "REGRESSION" : "ok", check->span->name, figure->name,
		 value_text(figure, DIFF_BEFORE).s, value_text(figure, DIFF_AFTER).s,
		 change_text(figure->change).s, check->above ? "above" : "within",
		 check->limit * 100,
		 !check->above			    ? ""
		 : figure->verdict == DIFF_NOISE    ? ", but within the noise"
		 : figure->verdict == DIFF_UNTESTED ? " (not tested for noise)"
						    : "");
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
	table_columns(&table, titles, ARRAY_SIZE(titles));
	for (size_t i = 0; i < diff->nr_spans; i++)
		put_span(&table, &diff->spans[i]);
	page_add_table(&page, &table);
	if (!diff->nr_spans)
		page_say(&page, "Neither recording has a complete span.");
	if (report->checks->size)
		page_gap(&page);
	for (size_t i = 0; i < report->checks->size; i++)
		put_check(&page, &report->checks->items[i]);
	return page_status(&page);
}
