// SPDX-License-Identifier: BSD-2-Clause
/* The table of spans on a terminal's screen: the part of it that shows, with the recent figures. */
#include <math.h>
#include <stdio.h>

#include "report/live/view.h"
#include "stats/recent.h"

_Static_assert(RECENT_SECONDS == 5, "the titles say so");

static const struct table_column columns[NR_LIVE_COLUMNS] = {
	[LIVE_NAME] = { "span", 0, true },	    [LIVE_COUNT] = { "count", 1, false },
	[LIVE_RATE] = { "per s", 6, false },	    [LIVE_RECENT_P50] = { "5s p50", 11, false },
	[LIVE_RECENT_P99] = { "5s p99", 3, false }, [LIVE_RECENT_MAX] = { "5s max", 7, false },
	[LIVE_P50] = { "p50", 4, false },	    [LIVE_P99] = { "p99", 2, false },
	[LIVE_MAX] = { "max", 5, false },	    [LIVE_TOTAL] = { "total", 14, false },
	[LIVE_SELF] = { "self", 12, false },	    [LIVE_ON_CPU] = { "cpu", 8, false },
	[LIVE_RUN_QUEUE] = { "runq", 9, false },    [LIVE_BLOCKED] = { "blk", 10, false },
	[LIVE_UNKNOWN] = { "unknown", 13, false },
};

/* The lines of the table, of which those from @top on go into @table, while they fit. */
struct lines {
	const struct summary *summary;
	const struct live_view *view;
	size_t chosen;	   /* in view->rows */
	size_t group_rows; /* of each span, unless a later one is chosen */
	struct table *table;
	size_t top;
	size_t max_rows;
	size_t count;
	size_t chosen_line;
};

static struct text_figure figure_text(enum live_column column, double figure)
{
	if (column <= LIVE_RATE)
		return text_amount(figure);
	if (column <= LIVE_SELF)
		return text_duration(isnan(figure) || figure >= 0x1p64 ? TRACER_UNKNOWN
								       : (uint64_t)figure);
	if (isnan(figure) || (column == LIVE_UNKNOWN && figure == 0))
		return (struct text_figure){ "" };
	return text_percent(figure);
}

static void put_figures(struct table *table, const struct summary *summary,
			const struct live_view *view, const struct live_row *row)
{
	double figures[NR_LIVE_COLUMNS] = { 0 };

	table->failed |= live_figures(summary, row, LIVE_COUNT, LIVE_UNKNOWN, figures) != 0;
	for (enum live_column column = LIVE_COUNT; column < NR_LIVE_COLUMNS; column++) {
		struct text_figure text = figure_text(column, figures[column]);

		/* An empty column would be left out, and with it the sign of the order. */
		if (!*text.s && column == view->sort)
			text = text_percent(figures[column]);
		if (column == LIVE_RATE)
			rate_cell(table, figures[column], live_recently_off_ns(summary, row));
		else
			table_cell(table, text.s);
	}
}

static bool next_line_shows(struct lines *lines)
{
	size_t line = lines->count++;

	return lines->table && line >= lines->top && line - lines->top < lines->max_rows;
}

static void put_span(struct lines *lines, size_t first)
{
	const struct live_row *rows = &lines->view->rows[first];
	size_t groups = rows->span->groups.size, shown = lines->group_rows;

	if (groups <= shown + 1 ||
	    (lines->chosen > first + shown && lines->chosen <= first + groups))
		shown = groups;
	for (size_t i = 0; i <= shown; i++) {
		if (first + i == lines->chosen)
			lines->chosen_line = lines->count;
		if (!next_line_shows(lines))
			continue;
		row_name_cell(lines->table, rows[i].span, rows[i].group);
		put_figures(lines->table, lines->summary, lines->view, &rows[i]);
	}
	if (shown == groups || !next_line_shows(lines))
		return;
	table_cellf(lines->table, "  … %s more", text_count(groups - shown).s);
	for (enum live_column column = LIVE_COUNT; column < NR_LIVE_COLUMNS; column++)
		table_cell(lines->table, "");
}

static void put_lines(struct lines *lines)
{
	const struct live_view *view = lines->view;

	lines->count = 0;
	for (size_t i = 0; i < view->nr_rows; i += 1 + view->rows[i].span->groups.size)
		put_span(lines, i);
}

static void put_legend(struct page *page, const struct lines *lines)
{
	char position[80] = "";

	if (lines->count > lines->max_rows)
		snprintf(position, sizeof(position), "Rows %zu-%zu of %zu. ", lines->top + 1,
			 lines->top + lines->max_rows, lines->count);
	page_line(page, "%s\"per s\", \"5s\": the last 5 s. Others: the whole run.", position);
}

void section_live_table(struct page *page, const struct summary *summary, struct live_view *view,
			size_t max_rows)
{
	struct lines lines = { summary, view, .group_rows = rows_for_groups(summary, max_rows),
			       .max_rows = max_rows };
	/* Statements and paths differ only some way in. */
	struct table table = { .name_columns = page->columns * 2 / 5 };
	char title[32];

	page->failed |= live_view_list_rows(view, summary) != 0;
	if (!view->nr_rows)
		return;
	lines.chosen = live_view_chosen(view);
	put_lines(&lines);
	view->top = min_u64(view->top, sub_or_zero(lines.count, max_rows));
	view->top = min_u64(view->top, lines.chosen_line);
	view->top = max_u64(view->top, sub_or_zero(lines.chosen_line + 1, max_rows));
	view->page_rows = max_rows;

	table_columns(&table, columns, NR_LIVE_COLUMNS);
	snprintf(title, sizeof(title), "%s %s",
		 view->reversed == (view->sort == LIVE_NAME) ? "▼" : "▲",
		 columns[view->sort].title);
	table.columns[view->sort] = (struct table_column){ title, 0, columns[view->sort].left };
	lines.table = &table;
	lines.top = view->top;
	put_lines(&lines);
	/* After an empty line and the titles. */
	view->chosen_line = page->rows_used + 3 + lines.chosen_line - lines.top;
	page_add_table(page, &table);
	put_legend(page, &lines);
}

void section_chosen_row(struct page *page, const struct summary *summary,
			const struct live_view *view)
{
	struct table table = { .name_columns = page->columns * 2 / 5 };

	table_columns(&table, columns, NR_LIVE_COLUMNS);
	if (view->chosen.group)
		table.columns[LIVE_NAME].title = view->chosen.span->name;
	row_name_cell(&table, view->chosen.span, view->chosen.group);
	put_figures(&table, summary, view, &view->chosen);
	page_add_table(page, &table);
}
