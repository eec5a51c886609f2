// SPDX-License-Identifier: BSD-2-Clause
/* Loading a stored summary, and narrowing it to what was asked for. */
#include "stats/restore.h"

#include <stdlib.h>

#include "base/match.h"
#include "stats/stored.h"

/* A few bytes of a note can ask for a histogram of every size. */
#define MAX_RESTORED_BYTES (256 * MIB)

static bool spend(struct restorer *restorer, size_t bytes)
{
	restorer->spent_bytes += bytes;
	restorer->bad |= restorer->spent_bytes > MAX_RESTORED_BYTES;
	return !restorer->bad;
}

static void *checked(struct restorer *restorer, void *item)
{
	restorer->bad |= !item;
	return item;
}

const char *restore_text(struct restorer *restorer, const void *text, size_t size)
{
	const struct interned *kept =
		intern_add(&restorer->summary->stored_texts, size ? text : "", size);

	restorer->bad |= !kept;
	return kept ? kept->text : "";
}

void *restore_item(struct restorer *restorer, enum item_kind kind)
{
	struct collector *collector = restorer->collector;
	const struct {
		struct by_name *table;
		size_t bytes;
	} kinds[] = {
		[ITEM_SPAN] = { &collector->spans, sizeof(struct span_stats) },
		[ITEM_MARK] = { &collector->marks, sizeof(struct mark_stats) },
		[ITEM_USER_EVENT] = { &collector->user_events, sizeof(struct mark_stats) },
		[ITEM_TRACK] = { &collector->tracks, sizeof(struct track_stats) },
		[ITEM_FLOW] = { &collector->flows, sizeof(struct flow_stats) },
		[ITEM_ALLOC] = { &collector->allocs, sizeof(struct alloc_stats) },
	};
	struct by_name *table = kinds[kind].table;
	size_t i = restorer->nr_items[kind]++;

	if (!spend(restorer, kinds[kind].bytes) ||
	    array_reserve(table->items, table->capacity, i + 1))
		return checked(restorer, NULL);
	table->items[i] = calloc(1, kinds[kind].bytes);
	if (kind == ITEM_SPAN)
		restorer->span = table->items[i];
	return checked(restorer, table->items[i]);
}

struct span_group *restore_group(struct restorer *restorer)
{
	if (!restorer->span || !spend(restorer, sizeof(struct span_group)))
		return checked(restorer, NULL);
	restorer->summary->grouping.nr_groups++;
	return checked(restorer, span_groups_add(&restorer->span->groups));
}

struct open_span *restore_open_span(struct restorer *restorer)
{
	struct summary *summary = restorer->summary;

	if (summary->nr_open_spans == SUMMARY_MAX_OPEN_SPANS ||
	    array_reserve(summary->open_spans, restorer->collector->open_spans_capacity,
			  summary->nr_open_spans + 1))
		return checked(restorer, NULL);
	return &summary->open_spans[summary->nr_open_spans++];
}

struct tracer_alloc_bucket *restore_bucket(struct restorer *restorer, struct alloc_stats *alloc)
{
	if (!spend(restorer, sizeof(*alloc->buckets)) ||
	    array_reserve(alloc->buckets, alloc->capacity, alloc->nr_buckets + 1))
		return checked(restorer, NULL);
	return &alloc->buckets[alloc->nr_buckets++];
}

struct call_node *restore_node(struct restorer *restorer, uint64_t depth, const char *name)
{
	struct call_tree *tree = &restorer->summary->tree;
	struct call_node *parent = restorer->node;

	while (depth && parent && parent->depth >= depth)
		parent = parent->parent;
	if (!depth)
		parent = &tree->root;
	if (!parent || (depth && parent->depth + 1 != depth) || depth >= CALL_TREE_MAX_DEPTH ||
	    tree->nodes.size == CALL_TREE_MAX_NODES)
		return checked(restorer, NULL);
	/* No span will be looked up in it, so any id serves that no other node has. */
	restorer->node = call_tree_add_node(tree, parent, (uint32_t)tree->nodes.size, name);
	return checked(restorer, restorer->node);
}

void restore_values(struct restorer *restorer, struct histogram *histogram, uint64_t value,
		    uint64_t count)
{
	size_t size = histogram->size;

	if (restorer->bad || histogram_add_many(histogram, value, count))
		restorer->bad = true;
	spend(restorer,
	      (histogram->size - size) * (sizeof(*histogram->low) + sizeof(*histogram->high)));
}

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
	struct collector *collector = calloc(1, sizeof(*collector));
	struct restorer restorer = { .collector = collector };

	if (!collector)
		return NULL;
	restorer.summary = &collector->summary;
	collector->summary.info = &collector->stored_info;
	collector->summary.stored = true;
	if (is_tag(tag, NOTE_TAG_RECORDS))
		restore_records(&restorer, in);
	else if (is_tag(tag, NOTE_TAG_JSON))
		restore_json(&restorer, in);
	if (restorer.bad || !collector->stored_info.target || collector_make_lists(collector)) {
		summary_free(&collector->summary);
		return NULL;
	}
	count_open_spans(&collector->summary);
	return &collector->summary;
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
