/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of which the text summary and the live view are made. One with no rows adds nothing. */
#ifndef REPORT_SECTIONS_H
#define REPORT_SECTIONS_H

#include <math.h>

#include "report/coverage.h"
#include "report/page.h"

typedef void (*section_fn)(struct page *page, const struct summary *summary, size_t max_rows);

/* summary_text.c: the title, and what is missing. */
void section_heading(struct page *page, const struct summary *summary);

/* span_tables.c */
void section_spans(struct page *page, const struct summary *summary, size_t max_rows);
void section_breakdown(struct page *page, const struct summary *summary, size_t max_rows);
void section_states(struct page *page, const struct summary *summary, size_t max_rows);
void section_counters(struct page *page, const struct summary *summary, size_t max_rows);
/* How many groups of each span a table of @max_rows shows. */
size_t rows_for_groups(const struct summary *summary, size_t max_rows);
/* @group is NULL in the span's own row. */
void row_name_cell(struct table *table, const struct span_stats *span,
		   const struct span_group *group);
/* Returns nonzero when out of memory. */
int put_field_value(struct buffer *out, const struct tracer_field *value);

/* function_table.c */
void section_functions(struct page *page, const struct summary *summary, size_t max_rows);

/* event_tables.c */
void section_call_tree(struct page *page, const struct summary *summary, size_t max_rows);
void section_open_spans(struct page *page, const struct summary *summary, size_t max_rows);
void section_flows(struct page *page, const struct summary *summary, size_t max_rows);
void section_marks(struct page *page, const struct summary *summary, size_t max_rows);
void section_tracks(struct page *page, const struct summary *summary, size_t max_rows);
void section_allocs(struct page *page, const struct summary *summary, size_t max_rows);

static inline void name_cell(struct table *table, const char *name, bool partial)
{
	table_cellf(table, "%s%s", partial ? "*" : "", name);
}

/* With "~" if it is an estimate, since the overhead budget had its name off for a time. */
static inline void rate_cell(struct table *table, double per_s, bool is_estimate)
{
	table_cellf(table, "%s%s", is_estimate && !isnan(per_s) ? "~" : "", text_amount(per_s).s);
}

/* The rate of @count over the time that was covered. That of excerpts is not known. */
static inline void put_rate(struct table *table, const struct summary *summary, uint64_t count,
			    const struct name_coverage *coverage)
{
	uint64_t ns = report_covered_ns(summary, coverage);

	rate_cell(table, ns && ns != TRACER_UNKNOWN ? (double)count * NS_PER_S / (double)ns : NAN,
		  coverage_off_ns(coverage));
}

#endif /* REPORT_SECTIONS_H */
