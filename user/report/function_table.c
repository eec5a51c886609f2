// SPDX-License-Identifier: BSD-2-Clause
/* The table of each span's hottest functions. */
#include <string.h>

#include "report/sections.h"

#define MAX_FUNCTIONS 5
#define MIN_SELF_SHARE 0.02
#define MAX_MODULE_COLUMNS 24

static void put_module(struct table *table, const char *module)
{
	const char *name = basename(module);
	struct buffer text = { 0 };

	if (text_append_safe(&text, name, strlen(name), MAX_MODULE_COLUMNS) < 0)
		table->failed = true;
	table_cellf(table, "%.*s", (int)text.size, text.size ? (const char *)text.data : "");
	buffer_release(&text);
}

static void put_span(struct table *table, const char *name, bool partial,
		     const struct span_samples *samples, size_t max_rows)
{
	if (!samples || !samples->count || !table_wants_row(table, max_rows))
		return;
	name_cell(table, name, partial);
	table_cell(table, text_count(samples->count).s);
	for (size_t i = 2; i < table->nr_columns; i++)
		table_cell(table, "");
	for (size_t i = 0; i < min_u64(samples->nr_hottest, MAX_FUNCTIONS); i++) {
		const struct hot_function *function = &samples->hottest[i];
		double self = (double)function->self / (double)samples->count;

		if ((i && (self < MIN_SELF_SHARE || function->self < 2)) ||
		    !table_wants_row(table, max_rows))
			continue;
		table_cellf(table, "  %s%s%s", function->name, *function->under ? " under " : "",
			    function->under);
		table_cell(table, text_count(function->self).s);
		table_cell(table, text_percent(self).s);
		table_cell(table, text_percent((double)function->total / (double)samples->count).s);
		put_module(table, function->module);
	}
}

void section_functions(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column columns[] = {
		{ "hottest in", 0, true }, { "samples", 0, false }, { "self", 0, false },
		{ "total", 1, false },	   { "from", 2, true },
	};
	struct table table = { 0 };

	table_columns(&table, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < summary->nr_spans; i++)
		put_span(&table, summary->spans[i]->name, summary->spans[i]->partial,
			 summary->spans[i]->samples, max_rows);
	put_span(&table, NO_SPAN_NAME, false, summary->unspanned, max_rows);
	page_add_table(page, &table);
}
