// SPDX-License-Identifier: BSD-2-Clause
/* Finding each span's nodes in the tree of samples, and ranking the functions below them. */
#include "stats/hottest.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "stacktree/ranking.h"
#include "stats/summary.h"

#define NEARLY_ALL 0.95

/* No span has a module, so none is taken for this. */
static const struct function no_span = { NO_SPAN_NAME, "none", .kind = FUNCTION_SPAN };

int hottest_add_sample(struct stack_tree *tree, const struct tracer_cursor *cursor,
		       const struct tracer_sample *sample)
{
	struct stack_node *node = &tree->root;

	if (!sample->depth)
		node = stack_tree_copy(tree, node, &no_span);
	for (uint32_t i = 0; i < sample->depth; i++)
		node = stack_tree_child(tree, node, FUNCTION_SPAN,
					tracer_cursor_name(cursor, sample->path[i]) ?: "");
	node = stack_tree_place_sample(tree, node, sample);
	if (!node)
		return -ENOMEM;
	stack_node_add(node, 0, sample->period_ns);
	return 0;
}

static bool is_recursion(const struct stack_node *node)
{
	for (const struct stack_node *outer = node->parent; outer; outer = outer->parent)
		if (outer->function == node->function)
			return true;
	return false;
}

static int add_top(struct span_samples **slot, const struct stack_node *node)
{
	struct span_samples *samples = *slot ?: calloc(1, sizeof(*samples));

	*slot = samples;
	if (!samples || array_reserve(samples->tops, samples->capacity, samples->nr_tops + 1))
		return -ENOMEM;
	samples->tops[samples->nr_tops++] = node;
	return 0;
}

/* @slots has where each span keeps its samples, by the address of its name in the tree. */
static int find_tops(struct summary *summary, const struct map *slots)
{
	const struct stack_node *root = &summary->samples.root, *node = root->first_child;

	while (node) {
		const struct function *function = node->function;
		struct span_samples **slot = *function->module
						     ? &summary->unspanned
						     : map_get(slots, (uintptr_t)function->name);

		if (function->kind != FUNCTION_SPAN) {
			node = stack_node_skip(node, root);
			continue;
		}
		if (slot && !is_recursion(node) && add_top(slot, node))
			return -ENOMEM;
		node = stack_node_next(node, root);
	}
	return 0;
}

#define for_each_node(samples, node)                                       \
	for (size_t top = 0; top < (samples)->nr_tops; top++)              \
		for (const struct stack_node *node = (samples)->tops[top]; \
		     ((node) = stack_node_next(node, (samples)->tops[top]));)

static const struct function *named_caller(const struct stack_node *node)
{
	while (node->function->unnamed)
		node = node->parent;
	return node->function->kind <= FUNCTION_KERNEL ? node->function : NULL;
}

/* An address says little, and "under qsort" says a lot. The heaviest node has the candidate. */
static const char *usual_caller(const struct span_samples *samples,
				const struct ranked_function *ranked)
{
	const struct function *caller = NULL;
	uint64_t most = 0, under = 0;

	if (!ranked->function->unnamed)
		return "";
	for_each_node(samples, node) {
		if (node->function == ranked->function && node->self[0].count > most) {
			most = node->self[0].count;
			caller = named_caller(node);
		}
	}
	for_each_node(samples, node)
		if (node->function == ranked->function && named_caller(node) == caller)
			under += node->self[0].count;
	return caller && (double)under >= NEARLY_ALL * (double)ranked->self[0].count ? caller->name
										     : "";
}

static int rank(const struct stack_tree *tree, struct span_samples *samples)
{
	struct ranking ranking;
	int err;

	if (!samples)
		return 0;
	samples->count = samples->nr_hottest = 0;
	for (size_t i = 0; i < samples->nr_tops; i++)
		samples->count += samples->tops[i]->total[0].count;
	err = stack_tree_rank(tree, samples->tops, samples->nr_tops, &ranking);
	for (size_t i = 0; !err && i < min_u64(ranking.size, HOTTEST_FUNCTIONS); i++) {
		const struct ranked_function *ranked = &ranking.functions[i];

		if (ranked->self[0].count)
			samples->hottest[samples->nr_hottest++] = (struct hot_function){
				ranked->function->name, ranked->function->module,
				usual_caller(samples, ranked), ranked->self[0].count,
				ranked->total[0].count
			};
	}
	free(ranking.functions);
	return err;
}

int hottest_update(struct summary *summary)
{
	const struct stack_tree *tree = &summary->samples;
	struct map slots = { 0 };
	int err = 0;

	if (summary->unspanned)
		summary->unspanned->nr_tops = 0;
	for (size_t i = 0; i < summary->nr_spans && !err; i++) {
		struct span_stats *span = summary->spans[i];
		const struct interned *name =
			intern_find(&tree->texts, span->name, strlen(span->name));

		if (span->samples)
			span->samples->nr_tops = 0;
		if (name)
			err = map_put(&slots, (uintptr_t)name->text, &span->samples);
	}
	err = err ?: find_tops(summary, &slots);
	map_release(&slots);
	for (size_t i = 0; i < summary->nr_spans && !err; i++)
		err = rank(tree, summary->spans[i]->samples);
	return err ?: rank(tree, summary->unspanned);
}

void span_samples_free(struct span_samples *samples)
{
	if (samples)
		free(samples->tops);
	free(samples);
}
