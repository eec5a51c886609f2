// SPDX-License-Identifier: BSD-2-Clause
/* Adding stored figures to a summary, within a limit on its memory. */
#include "stats/stored/restore.h"

#include <stdlib.h>

#include "base/array.h"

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
	struct summary_builder *builder = restorer->builder;
	const struct {
		struct by_name *table;
		size_t bytes;
	} kinds[] = {
		[ITEM_SPAN] = { &builder->spans, sizeof(struct span_stats) },
		[ITEM_MARK] = { &builder->marks, sizeof(struct mark_stats) },
		[ITEM_USER_EVENT] = { &builder->user_events, sizeof(struct mark_stats) },
		[ITEM_TRACK] = { &builder->tracks, sizeof(struct track_stats) },
		[ITEM_FLOW] = { &builder->flows, sizeof(struct flow_stats) },
		[ITEM_ALLOC] = { &builder->allocs, sizeof(struct alloc_stats) },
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

struct span_samples *restore_samples(struct restorer *restorer)
{
	struct span_samples **samples =
		restorer->span ? &restorer->span->samples : &restorer->summary->unspanned;

	if (*samples || !spend(restorer, sizeof(**samples)))
		return checked(restorer, NULL);
	*samples = calloc(1, sizeof(**samples));
	return checked(restorer, *samples);
}

struct open_span *restore_open_span(struct restorer *restorer)
{
	struct summary *summary = restorer->summary;

	if (summary->nr_open_spans == SUMMARY_MAX_OPEN_SPANS ||
	    array_reserve(summary->open_spans, restorer->builder->open_spans_capacity,
			  summary->nr_open_spans + 1))
		return checked(restorer, NULL);
	return &summary->open_spans[summary->nr_open_spans++];
}

struct thread_row *restore_thread(struct restorer *restorer)
{
	struct thread_overview *overview = &restorer->summary->overview;

	if (!spend(restorer, sizeof(*overview->rows)) ||
	    array_reserve(overview->rows, overview->capacity, overview->nr_rows + 1))
		return checked(restorer, NULL);
	return &overview->rows[overview->nr_rows++];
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
