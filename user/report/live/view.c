// SPDX-License-Identifier: BSD-2-Clause
/* The rows of the live table in their order, and what each key does. */
#include "report/live/view.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "stats/recent.h"

static double quantile(const struct histogram *histogram, double share)
{
	return histogram->count ? (double)histogram_quantile(histogram, share) : NAN;
}

static double share_of(const struct summary *summary, const struct span_figures *sums,
		       enum time_category category)
{
	struct breakdown breakdown = span_breakdown(summary->info, sums);

	if (!sums->wall_ns.total || breakdown.ns[TIME_ON_CPU] == TRACER_UNKNOWN)
		return NAN;
	return (double)breakdown.ns[category] / (double)sums->wall_ns.total;
}

uint64_t live_recently_off_ns(const struct summary *summary, const struct live_row *row)
{
	return coverage_recently_off_ns(span_coverage(summary, row->span),
					recent_length_ns(summary->duration_ns));
}

static double figure(const struct summary *summary, const struct live_row *row,
		     const struct histogram *recent, enum live_column column)
{
	const struct span_figures *sums = live_row_figures(row);
	uint64_t recent_ns;

	switch (column) {
	case LIVE_COUNT:
		return (double)sums->wall_ns.count;
	case LIVE_RATE:
		recent_ns = sub_or_zero(recent_length_ns(summary->duration_ns),
					live_recently_off_ns(summary, row));
		return recent_ns ? (double)recent->count * NS_PER_S / (double)recent_ns : NAN;
	case LIVE_RECENT_P50:
		return quantile(recent, 0.5);
	case LIVE_RECENT_P99:
		return quantile(recent, 0.99);
	case LIVE_RECENT_MAX:
		return quantile(recent, 1);
	case LIVE_P50:
		return quantile(&sums->wall_ns, 0.5);
	case LIVE_P99:
		return quantile(&sums->wall_ns, 0.99);
	case LIVE_MAX:
		return quantile(&sums->wall_ns, 1);
	case LIVE_TOTAL:
		return sums->wall_ns.count ? (double)sums->wall_ns.total : NAN;
	case LIVE_SELF:
		return sums->wall_ns.count ? (double)sums->self_ns : NAN;
	case LIVE_ON_CPU:
		return share_of(summary, sums, TIME_ON_CPU);
	case LIVE_RUN_QUEUE:
		return share_of(summary, sums, TIME_RUN_QUEUE);
	case LIVE_BLOCKED:
		return share_of(summary, sums, TIME_BLOCKED);
	case LIVE_UNKNOWN:
		return share_of(summary, sums, TIME_UNKNOWN);
	default:
		return NAN;
	}
}

int live_figures(const struct summary *summary, const struct live_row *row, enum live_column first,
		 enum live_column last, double figures[NR_LIVE_COLUMNS])
{
	const struct span_figures *sums = live_row_figures(row);
	struct histogram recent = { 0 };
	int err = 0;

	if (first <= LIVE_RECENT_MAX && last >= LIVE_RATE)
		err = recent_durations(sums->last, &recent);
	for (enum live_column column = first; column <= last && !err; column++)
		figures[column] = figure(summary, row, &recent, column);
	histogram_release(&recent);
	return err;
}

/* The greatest figure comes first, but the least name. Rows without the figure are always last. */
static int compare_rows(const void *left, const void *right, void *ctx)
{
	const struct live_row *a = left, *b = right;
	const struct live_view *view = ctx;
	int order;

	if (view->sort == LIVE_NAME)
		order = a->group ? span_group_compare_values(a->group, b->group)
				 : strcmp(a->span->name, b->span->name);
	else if (isnan(a->key) != isnan(b->key))
		return isnan(a->key) ? 1 : -1;
	else
		order = (a->key < b->key) - (a->key > b->key);
	return (view->reversed ? -order : order) ?: (a->place > b->place) - (a->place < b->place);
}

static int sort_rows(struct live_view *view, const struct summary *summary, struct live_row *rows,
		     size_t count)
{
	double figures[NR_LIVE_COLUMNS];

	for (size_t i = 0; i < count; i++) {
		if (live_figures(summary, &rows[i], view->sort, view->sort, figures))
			return -ENOMEM;
		rows[i].key = figures[view->sort];
		rows[i].place = i;
	}
	if (count)
		qsort_r(rows, count, sizeof(*rows), compare_rows, view);
	return 0;
}

int live_view_list_rows(struct live_view *view, const struct summary *summary)
{
	size_t count = summary->nr_spans, end;

	view->nr_rows = 0;
	for (size_t i = 0; i < summary->nr_spans; i++)
		count += summary->spans[i]->groups.size;
	if (array_reserve(view->rows, view->capacity, count))
		return -ENOMEM;
	for (size_t i = 0; i < summary->nr_spans; i++)
		view->rows[i] = (struct live_row){ .span = summary->spans[i] };
	if (sort_rows(view, summary, view->rows, summary->nr_spans))
		return -ENOMEM;
	/* From the last, so that each span has moved before its place is taken. */
	end = count;
	for (size_t i = summary->nr_spans; i--;) {
		const struct span_stats *span = view->rows[i].span;
		struct live_row *rows = &view->rows[end -= 1 + span->groups.size];

		rows[0] = (struct live_row){ .span = span };
		for (size_t g = 0; g < span->groups.size; g++)
			rows[1 + g] =
				(struct live_row){ .span = span, .group = span->groups.items[g] };
		if (sort_rows(view, summary, rows + 1, span->groups.size))
			return -ENOMEM;
	}
	view->nr_rows = count;
	return 0;
}

size_t live_view_chosen(const struct live_view *view)
{
	for (size_t i = 0; i < view->nr_rows; i++)
		if (view->rows[i].span == view->chosen.span &&
		    view->rows[i].group == view->chosen.group)
			return i;
	return 0;
}

/* It may go past the end. */
static size_t moved(size_t at, size_t page_rows, enum live_action action)
{
	switch (action) {
	case LIVE_UP:
		return sub_or_zero(at, 1);
	case LIVE_DOWN:
		return at + 1;
	case LIVE_PAGE_UP:
		return sub_or_zero(at, page_rows);
	case LIVE_PAGE_DOWN:
		return at + page_rows;
	case LIVE_FIRST:
		return 0;
	case LIVE_LAST:
		return SIZE_MAX / 2;
	default:
		return at;
	}
}

/* Whoever changes the order wants to see what comes first. */
static int reorder(struct live_view *view, const struct summary *summary, unsigned int sort,
		   bool reversed)
{
	view->sort = (enum live_column)(sort % NR_LIVE_COLUMNS);
	view->reversed = reversed;
	view->chosen = (struct live_row){ 0 };
	return live_view_list_rows(view, summary);
}

int live_view_act(struct live_view *view, const struct summary *summary, enum live_action action)
{
	if (view->opened) {
		view->opened =
			action != LIVE_OPEN && action != LIVE_CLOSE && action != LIVE_SORT_LEFT;
		view->opened_top = moved(view->opened_top, view->page_rows, action);
	} else if (action == LIVE_SORT_LEFT) {
		return reorder(view, summary, view->sort + NR_LIVE_COLUMNS - 1, false);
	} else if (action == LIVE_SORT_RIGHT) {
		return reorder(view, summary, view->sort + 1, false);
	} else if (action == LIVE_REVERSE) {
		return reorder(view, summary, view->sort, !view->reversed);
	} else if (view->nr_rows) {
		size_t at = moved(live_view_chosen(view), view->page_rows, action);

		view->chosen = view->rows[min_u64(at, view->nr_rows - 1)];
		view->opened = action == LIVE_OPEN;
		view->opened_top = 0;
	}
	return 0;
}

void live_view_release(struct live_view *view)
{
	free(view->rows);
}
