/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of which the text summary and the live view are made. One with no rows adds nothing. */
#ifndef REPORT_SECTIONS_H
#define REPORT_SECTIONS_H

#include "report/page.h"
#include "stats/summary.h"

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

/* @count in @duration_ns, for each second. */
static inline struct text_figure rate_text(uint64_t count, uint64_t duration_ns)
{
	return duration_ns ? text_amount((double)count * NS_PER_S / (double)duration_ns)
			   : text_count(TRACER_UNKNOWN);
}

/* The time that counts are of; 0 for excerpts, whose length is not known. */
static inline uint64_t covered_ns(const struct summary *summary)
{
	return summary_is_of_excerpts(summary) ? 0 : summary->duration_ns;
}

#endif /* REPORT_SECTIONS_H */
