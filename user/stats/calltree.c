// SPDX-License-Identifier: BSD-2-Clause
/* Finding and making the call tree's nodes, and putting them in order. */
#include "stats/calltree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint64_t key_of(const struct call_node *parent, uint32_t name_id)
{
	return (uint64_t)name_id * CALL_TREE_MAX_NODES * 2 + parent->id;
}

struct call_node *call_tree_add_node(struct call_tree *tree, struct call_node *parent,
				     uint32_t name_id, const char *name)
{
	struct call_node *node = calloc(1, sizeof(*node));

	if (!node || map_put(&tree->nodes, key_of(parent, name_id), node)) {
		free(node);
		return NULL;
	}
	node->parent = parent;
	node->name_id = name_id;
	node->name = name ? name : "";
	node->depth = parent->parent ? parent->depth + 1 : 0;
	node->id = (uint32_t)tree->nodes.size;
	node->next_sibling = parent->first_child;
	parent->first_child = node;
	return node;
}

int call_tree_add_slow(struct call_tree *tree, const struct tracer_cursor *cursor,
		       const struct tracer_event *event, struct call_node **last)
{
	const struct tracer_span *span = event->span;
	struct call_node *node = &tree->root;

	for (uint32_t depth = 0; depth <= span->depth; depth++) {
		uint32_t name_id = depth < span->depth ? span->path[depth] : event->name_id;
		struct call_node *child = map_get(&tree->nodes, key_of(node, name_id));

		if (!child &&
		    (depth == CALL_TREE_MAX_DEPTH || tree->nodes.size == CALL_TREE_MAX_NODES)) {
			node->self_ns += span->self_ns;
			tree->cut = true;
			return 0;
		}
		node = child ? child
			     : call_tree_add_node(tree, node, name_id,
						  tracer_cursor_name(cursor, name_id));
		if (!node)
			return -ENOMEM;
	}
	call_node_add(node, span);
	*last = node;
	return 0;
}

int call_tree_add_beside_runs(struct call_tree *tree, const struct tracer_cursor *cursor,
			      const struct tracer_event *event, struct call_node **last)
{
	struct tracer_event moved = *event;
	struct tracer_span span = *event->span;
	uint32_t path[CALL_TREE_MAX_DEPTH];

	span.depth = run_path_of_ending(stack_of_event(event), event->span, path, ARRAY_SIZE(path));
	span.path = path;
	moved.span = &span;
	return call_tree_add_at_path(tree, cursor, &moved, last);
}

/* The reverse of the order of siblings. */
static int compare_nodes(const void *left, const void *right)
{
	const struct call_node *a = *(struct call_node *const *)left;
	const struct call_node *b = *(struct call_node *const *)right;

	if (a->total_ns != b->total_ns)
		return a->total_ns < b->total_ns ? -1 : 1;
	return strcmp(b->name, a->name);
}

int call_tree_sort(struct call_tree *tree)
{
	struct call_node **nodes = calloc(tree->nodes.size + 1, sizeof(struct call_node *));
	size_t count = 0;

	if (!nodes)
		return -ENOMEM;
	map_for_each(&tree->nodes, slot) {
		struct call_node *node = slot->value;

		node->parent->first_child = NULL;
		nodes[count++] = node;
	}
	qsort(nodes, count, sizeof(struct call_node *), compare_nodes);
	for (size_t i = 0; i < count; i++) {
		nodes[i]->next_sibling = nodes[i]->parent->first_child;
		nodes[i]->parent->first_child = nodes[i];
	}
	free(nodes);
	return 0;
}

const struct call_node *call_tree_next(const struct call_node *node)
{
	if (node->first_child)
		return node->first_child;
	while (node && !node->next_sibling)
		node = node->parent;
	return node ? node->next_sibling : NULL;
}

void call_tree_release(struct call_tree *tree)
{
	map_for_each(&tree->nodes, slot)
		free(slot->value);
	map_release(&tree->nodes);
	*tree = (struct call_tree){ 0 };
}
