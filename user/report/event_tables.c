// SPDX-License-Identifier: BSD-2-Clause
/* The tables of the call tree, open spans, flows, marks, counter tracks and allocations. */
#include <inttypes.h>

#include "report/sections.h"

#define BAR_COLUMNS 20

static bool is_nested(const struct call_tree *tree)
{
	for (const struct call_node *node = tree->root.first_child; node; node = node->next_sibling)
		if (node->first_child)
			return true;
	return false;
}

void section_call_tree(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column columns[] = {
		{ "call tree", 0, true }, { "count", 1, false },     { "total", 0, false },
		{ "self", 0, false },	  { "of parent", 2, false },
	};
	const struct call_node *node = &summary->tree.root;
	struct table table = { 0 };

	if (!is_nested(&summary->tree))
		return;
	table_columns(&table, columns, ARRAY_SIZE(columns));
	while ((node = call_tree_next(node))) {
		uint64_t parent_ns = node->parent->total_ns;

		if (!table_wants_row(&table, max_rows))
			continue;
		table_cellf(&table, "%*s%s", (int)node->depth * 2, "", node->name);
		table_cell(&table, text_count(node->count).s);
		table_cell(&table, text_duration(node->count ? node->total_ns : TRACER_UNKNOWN).s);
		table_cell(&table, text_duration(node->count ? node->self_ns : TRACER_UNKNOWN).s);
		/* The children of a parent that never completed can add up to more than it. */
		table_cell(&table,
			   node->count && parent_ns && node->total_ns <= parent_ns
				   ? text_percent((double)node->total_ns / (double)parent_ns).s
				   : "");
	}
	page_add_table(page, &table);
	if (summary->tree.cut)
		page_say(page,
			 "Past %d levels or %s paths, a span counts as its parent's self time.",
			 CALL_TREE_MAX_DEPTH, text_count(CALL_TREE_MAX_NODES).s);
}

void section_open_spans(struct page *page, const struct summary *summary, size_t max_rows)
{
	bool end_in_doubt =
		summary_is_of_excerpts(summary) || summary->loss[TRACER_LOSS_DAMAGE].gaps;
	const struct table_column columns[] = {
		{ end_in_doubt ? "no end seen" : "still open", 0, true },
		{ "age", 0, false },
		{ "tid", 1, false },
		{ "thread", 2, true },
	};
	struct table table = { .left_out = summary->open_spans_total - summary->nr_open_spans };

	table_columns(&table, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < summary->nr_open_spans; i++) {
		const struct open_span *span = &summary->open_spans[i];

		if (!table_wants_row(&table, max_rows))
			continue;
		table_cell(&table, span->name);
		table_cell(&table, text_duration(span->age_ns).s);
		if (span->tid)
			table_cellf(&table, "%d", span->tid);
		else
			table_cell(&table, "-");
		table_cell(&table, span->thread);
	}
	page_add_table(page, &table);
}

void section_flows(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column columns[] = {
		{ "flow", 0, true },	   { "count", 0, false }, { "p50", 0, false },
		{ "p90", 3, false },	   { "p99", 0, false },	  { "max", 1, false },
		{ "unmatched", 2, false },
	};
	static const double shares[] = { 0.5, 0.9, 0.99, 1 };
	struct table table = { 0 };

	table_columns(&table, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < summary->nr_flows; i++) {
		const struct flow_stats *flow = summary->flows[i];
		uint64_t unmatched = flow->unended + flow->unbegun + flow->forgotten;

		if (!table_wants_row(&table, max_rows))
			continue;
		name_cell(&table, flow->name, flow->partial);
		table_cell(&table, text_count(flow->wall_ns.count).s);
		for (size_t s = 0; s < ARRAY_SIZE(shares); s++)
			table_cell(&table,
				   text_duration(histogram_quantile(&flow->wall_ns, shares[s])).s);
		table_cell(&table, unmatched ? text_count(unmatched).s : "");
	}
	page_add_table(page, &table);
}

static void put_marks(struct table *table, struct mark_stats *const *marks, size_t count,
		      const struct summary *summary, size_t max_rows)
{
	for (size_t i = 0; i < count; i++) {
		if (!table_wants_row(table, max_rows))
			continue;
		name_cell(table, marks[i]->name, marks[i]->partial);
		table_cell(table, text_count(marks[i]->count).s);
		put_rate(table, summary, marks[i]->count,
			 coverage_find(&summary->coverage, marks[i]->name));
	}
}

void section_marks(struct page *page, const struct summary *summary, size_t max_rows)
{
	const char *title = !summary->nr_user_events ? "mark"
			    : summary->nr_marks	     ? "mark or event"
						     : "event";
	const struct table_column columns[] = {
		{ title, 0, true },
		{ "count", 0, false },
		{ "per s", 1, false },
	};
	struct table table = { 0 };

	table_columns(&table, columns, ARRAY_SIZE(columns));
	put_marks(&table, summary->marks, summary->nr_marks, summary, max_rows);
	put_marks(&table, summary->user_events, summary->nr_user_events, summary, max_rows);
	page_add_table(page, &table);
}

void section_tracks(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column columns[] = {
		{ "counter track", 0, true }, { "samples", 3, false }, { "min", 1, false },
		{ "mean", 2, false },	      { "max", 1, false },     { "last", 0, false },
	};
	struct table table = { 0 };

	table_columns(&table, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < summary->nr_tracks; i++) {
		const struct track_stats *track = summary->tracks[i];

		if (!table_wants_row(&table, max_rows))
			continue;
		name_cell(&table, track->name, track->partial);
		table_cell(&table, text_count(track->count).s);
		table_cellf(&table, "%" PRId64, track->min);
		table_cellf(&table, "%.1f", (double)track->sum / (double)track->count);
		table_cellf(&table, "%" PRId64, track->max);
		table_cellf(&table, "%" PRId64, track->last);
	}
	page_add_table(page, &table);
}

static void put_bucket(struct table *table, const struct alloc_stats *alloc,
		       const struct tracer_alloc_bucket *bucket)
{
	static const char bar[BAR_COLUMNS + 1] = "####################";
	double share = alloc->count ? (double)bucket->count / (double)alloc->count : 0;

	if (bucket->min_bytes == bucket->max_bytes)
		table_cellf(table, "  %s B", text_count(bucket->min_bytes).s);
	else if (bucket->max_bytes == UINT64_MAX)
		table_cellf(table, "  %s B or more", text_count(bucket->min_bytes).s);
	else
		table_cellf(table, "  %s to %s B", text_count(bucket->min_bytes).s,
			    text_count(bucket->max_bytes).s);
	table_cell(table, text_count(bucket->count).s);
	table_cell(table, "");
	table_cellf(table, "%4s %.*s", text_percent(share).s,
		    share < 1 ? (int)(share * BAR_COLUMNS + 0.5) : BAR_COLUMNS, bar);
}

void section_allocs(struct page *page, const struct summary *summary, size_t max_rows)
{
	static const struct table_column columns[] = {
		{ "allocations", 0, true },
		{ "count", 0, false },
		{ "total", 0, false },
		{ "", 1, true },
	};
	struct table table = { 0 };

	table_columns(&table, columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < summary->nr_allocs; i++) {
		const struct alloc_stats *alloc = summary->allocs[i];

		if (table_wants_row(&table, max_rows)) {
			name_cell(&table, alloc->name, alloc->partial);
			table_cell(&table, text_count(alloc->count).s);
			table_cell(&table, text_bytes(alloc->total_bytes).s);
			table_cell(&table, "");
		}
		for (size_t b = 0; b < alloc->nr_buckets; b++)
			if (table_wants_row(&table, max_rows))
				put_bucket(&table, alloc, &alloc->buckets[b]);
	}
	page_add_table(page, &table);
}
