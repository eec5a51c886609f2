/* SPDX-License-Identifier: BSD-2-Clause */
/* What the user has chosen to see of the live table: its order, a row, and whether that is open. */
#ifndef REPORT_LIVE_VIEW_H
#define REPORT_LIVE_VIEW_H

#include "report/sections.h"

/* In the order in which they are shown. */
enum live_column {
	LIVE_NAME,
	LIVE_COUNT,
	LIVE_RATE,
	LIVE_RECENT_P50,
	LIVE_RECENT_P99,
	LIVE_RECENT_MAX,
	LIVE_P50,
	LIVE_P99,
	LIVE_MAX,
	LIVE_TOTAL,
	LIVE_SELF,
	LIVE_ON_CPU,
	LIVE_RUN_QUEUE,
	LIVE_BLOCKED,
	LIVE_UNKNOWN,
	NR_LIVE_COLUMNS,
};

enum live_action {
	LIVE_UP,
	LIVE_DOWN,
	LIVE_PAGE_UP,
	LIVE_PAGE_DOWN,
	LIVE_FIRST,
	LIVE_LAST,
	LIVE_SORT_LEFT,
	LIVE_SORT_RIGHT,
	LIVE_REVERSE,
	LIVE_OPEN,
	LIVE_CLOSE,
};

struct live_row {
	const struct span_stats *span;
	const struct span_group *group; /* NULL in the span's own row */
	double key;			/* what it is sorted by, or NaN */
	size_t place;			/* in the summary's order, which settles ties */
};

/* Set @sort and zero the rest. It is for one summary, whose rows it points to. */
struct live_view {
	enum live_column sort;
	bool reversed;
	bool opened;
	struct live_row chosen; /* with no span, whichever row is first */
	size_t top;		/* the first of the table's lines that shows */
	size_t opened_top;	/* the same for an opened row */

	/* As last drawn, which is what a key refers to. */
	struct live_row *rows; /* each span, and after it all its groups */
	size_t nr_rows;
	size_t capacity;
	size_t page_rows;
	size_t chosen_line; /* of the page, from 1; or 0 */
};

/* These return 0 or -ENOMEM. */
int live_view_act(struct live_view *view, const struct summary *summary, enum live_action action);
int live_view_list_rows(struct live_view *view, const struct summary *summary);
/* Its index in view->rows. */
size_t live_view_chosen(const struct live_view *view);
void live_view_release(struct live_view *view);

/*
 * Fills in a row's figures from @first to @last: counts, nanoseconds or shares, and NaN where there
 * is none. Returns 0 or -ENOMEM.
 */
int live_figures(const struct summary *summary, const struct live_row *row, enum live_column first,
		 enum live_column last, double figures[NR_LIVE_COLUMNS]);
/* For how much of the recent seconds the overhead budget had its span off. */
uint64_t live_recently_off_ns(const struct summary *summary, const struct live_row *row);

/*
 * layout.c: one screen, in at most @rows lines; 0 is no limit. @summary is made with
 * summary_opts.live. Appends to @out, and returns 0 or -ENOMEM.
 */
int report_live(const struct summary *summary, struct live_view *view, size_t columns, size_t rows,
		struct buffer *out);

/* table.c */
void section_live_table(struct page *page, const struct summary *summary, struct live_view *view,
			size_t max_rows);
/* The titles and the chosen row alone. */
void section_chosen_row(struct page *page, const struct summary *summary,
			const struct live_view *view);

/* instances.c. It takes the rest of the page. */
void section_opened_row(struct page *page, const struct summary *summary, struct live_view *view);

static inline const struct span_figures *live_row_figures(const struct live_row *row)
{
	return row->group ? &row->group->figures : &row->span->figures;
}

#endif /* REPORT_LIVE_VIEW_H */
