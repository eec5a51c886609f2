// SPDX-License-Identifier: BSD-2-Clause
/* Loading a stored summary, and narrowing it to what was asked for. */
#include <stdlib.h>

#include "base/match.h"
#include "stats/stored/restore.h"
#include "stats/stored/stored.h"

static bool is_tag(struct bytes tag, const char *text)
{
	return bytes_left(&tag) == strlen(text) && !memcmp(tag.pos, text, strlen(text));
}

static void count_open_spans(struct summary *summary)
{
	summary->open_spans_total = 0;
	for (size_t i = 0; i < summary->nr_spans; i++)
		summary->open_spans_total += summary->spans[i]->open;
	summary->open_spans_total = max_u64(summary->open_spans_total, summary->nr_open_spans);
}

struct summary *summary_load(const void *note, size_t size)
{
	struct bytes in = bytes_of(note, size), tag = blob_get(&in);
	struct summary_builder *builder = calloc(1, sizeof(*builder));
	struct restorer restorer = { .builder = builder };

	if (!builder)
		return NULL;
	restorer.summary = &builder->summary;
	builder->summary.info = &builder->stored_info;
	builder->summary.stored = true;
	if (is_tag(tag, NOTE_TAG_RECORDS))
		restore_records(&restorer, in);
	else if (is_tag(tag, NOTE_TAG_JSON))
		restore_json(&restorer, in);
	if (restorer.bad || !builder->stored_info.target || builder_make_lists(builder)) {
		summary_free(&builder->summary);
		return NULL;
	}
	count_open_spans(&builder->summary);
	return &builder->summary;
}

static bool is_wanted(const struct tracer_filter *filter, const char *name)
{
	for (size_t i = 0; i < filter->nr_names; i++)
		if (name_matches(filter->names[i], name))
			return true;
	return false;
}

/* @name_of is how to reach the name from one of @list. */
#define keep_wanted(filter, list, size, name_of)                  \
	do {                                                      \
		size_t kept = 0;                                  \
                                                                  \
		for (size_t i = 0; i < (size); i++)               \
			if (is_wanted(filter, (list)[i] name_of)) \
				(list)[kept++] = (list)[i];       \
		(size) = kept;                                    \
	} while (0)

/* CALL_TREE_MAX_DEPTH bounds the recursion. NOLINTNEXTLINE(misc-no-recursion) */
static void prune(struct call_node *parent, const struct tracer_filter *filter)
{
	for (struct call_node **link = &parent->first_child, *node; (node = *link);) {
		prune(node, filter);
		if (!is_wanted(filter, node->name))
			node->count = node->total_ns = node->self_ns = 0;
		if (node->count || node->first_child)
			link = &node->next_sibling;
		else
			*link = node->next_sibling;
	}
}

static void narrow(struct summary *summary, const struct tracer_filter *filter)
{
	keep_wanted(filter, summary->spans, summary->nr_spans, ->name);
	keep_wanted(filter, summary->marks, summary->nr_marks, ->name);
	keep_wanted(filter, summary->user_events, summary->nr_user_events, ->name);
	keep_wanted(filter, summary->tracks, summary->nr_tracks, ->name);
	keep_wanted(filter, summary->flows, summary->nr_flows, ->name);
	keep_wanted(filter, summary->allocs, summary->nr_allocs, ->name);
	keep_wanted(filter, summary->open_spans, summary->nr_open_spans, .name);
	count_open_spans(summary);
	prune(&summary->tree.root, filter);
	span_samples_free(summary->unspanned);
	summary->unspanned = NULL;
	summary->overview.known = false;
}

struct summary *summary_of_whole_run(const struct tracer_cursor *cursor,
				     const struct summary_opts *opts)
{
	const struct tracer_filter *filter = opts->filter;
	struct summary *summary;
	size_t size;
	const void *note = tracer_cursor_note(cursor, &size);

	if (filter &&
	    (filter->from_ns || filter->to_ns || filter->nr_tids || filter->slower_than_ns))
		return NULL;
	summary = summary_load(note, size);
	if (!summary)
		return NULL;
	if (opts->group_by && strcmp(opts->group_by, summary->grouping.field ?: "") != 0) {
		summary_free(summary);
		return NULL;
	}
	if (filter && filter->nr_names)
		narrow(summary, filter);
	summary->kept_events = tracer_cursor_info(cursor)->events;
	return summary;
}
