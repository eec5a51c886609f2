// SPDX-License-Identifier: BSD-2-Clause
/* Sharing one screen of the live view between its tables. */
#include "report/live/view.h"
#include "report/thread_tables.h"

#define SMALL_SCREEN_ROWS 16
/* An empty line, the titles, and the line that says how many rows were left out. */
#define TABLE_EXTRA_ROWS 3
#define ADVICE_ROWS 3

/* The rows that a table may have if it is to leave @reserved lines for those after it. */
static size_t rows_for(const struct page *page, size_t reserved)
{
	size_t left = page_rows_left(page);

	return left - min_u64(left, reserved + TABLE_EXTRA_ROWS);
}

/* The three tables share what is left, above the line of advice. */
static void put_live_threads(struct page *page, const struct summary *summary)
{
	section_threads(page, summary, max_u64(rows_for(page, ADVICE_ROWS) / 3, 1));
	section_stacks_on_cpu(page, summary, rows_for(page, ADVICE_ROWS) / 2);
	section_stacks_off_cpu(page, summary, rows_for(page, ADVICE_ROWS));
	put_span_advice(page, summary);
}

/* A busy server has many open at any moment, which must not crowd out its functions. */
static void section_oldest_open(struct page *page, const struct summary *summary, size_t max_rows)
{
	section_open_spans(page, summary,
			   summary->info->sample_period_ns ? (max_rows + 1) / 2 : max_rows);
}

static void put_tables(struct page *page, const struct summary *summary, struct live_view *view)
{
	static const section_fn others[] = {
		section_states, section_flows,	     section_marks,
		section_tracks, section_oldest_open, section_functions
	};
	size_t counted = 0;

	for (size_t i = 0; i < summary->nr_spans && summary->info->nr_counters; i++)
		counted += summary->spans[i]->figures.counted != 0;
	/* The spans leave some room for their counters, but not on a small screen. */
	counted = page_rows_left(page) < SMALL_SCREEN_ROWS
			  ? 0
			  : min_u64(counted, page_rows_left(page) / 6);
	if (!summary->info->events && !threads_are_shown(summary)) {
		page_gap(page);
		page_say(page, "No probe has fired yet.");
	}
	section_live_table(page, summary, view,
			   max_u64(rows_for(page, counted ? counted + TABLE_EXTRA_ROWS : 0), 1));
	section_counters(page, summary,
			 min_u64(rows_for(page, 0), max_u64(counted, page_rows_left(page) / 2)));
	put_live_threads(page, summary);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		others[i](page, summary, rows_for(page, 0));
}

int report_live(const struct summary *summary, struct live_view *view, size_t columns, size_t rows,
		struct buffer *out)
{
	struct page page = { .out = out, .columns = columns, .rows = rows };

	view->chosen_line = 0;
	section_heading(&page, summary);
	if (view->opened)
		section_opened_row(&page, summary, view);
	else
		put_tables(&page, summary, view);
	return page_status(&page);
}
