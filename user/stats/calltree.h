/* SPDX-License-Identifier: BSD-2-Clause */
/* The call tree: count, total and self time for each path of nested spans. */
#ifndef STATS_CALLTREE_H
#define STATS_CALLTREE_H

#include <tracer/consumer.h>

#include "base/map.h"
#include "base/util.h"
#include "spans/run.h"

/* A span past either limit counts as self time of the nearest span around it that has a node. */
#define CALL_TREE_MAX_DEPTH 64
#define CALL_TREE_MAX_NODES 65536

/* A node with a count of 0 is the path to others: its own span is still open, or filtered out. */
struct call_node {
	uint64_t count;
	uint64_t total_ns;
	uint64_t self_ns;
	struct call_node *parent; /* NULL for the root */
	uint32_t name_id;
	uint32_t depth; /* as tracer_span.depth */
	uint32_t id;
	const char *name;
	struct call_node *first_child;
	struct call_node *next_sibling;
};

/* Zeroed is empty. */
struct call_tree {
	struct call_node root; /* it has no name or figures; its children are the outermost spans */
	struct map nodes;      /* by their parent's id and their name's */
	bool cut;	       /* a limit was passed */
};

/* NULL when out of memory. */
struct call_node *call_tree_add_node(struct call_tree *tree, struct call_node *parent,
				     uint32_t name_id, const char *name);
int call_tree_add_slow(struct call_tree *tree, const struct tracer_cursor *cursor,
		       const struct tracer_event *event, struct call_node **last);
int call_tree_add_beside_runs(struct call_tree *tree, const struct tracer_cursor *cursor,
			      const struct tracer_event *event, struct call_node **last);

static inline const struct span_stack *stack_of_event(const struct tracer_event *event)
{
	return &container_of(event->thread, struct thread_spans, public)->stack;
}

static inline void call_node_add(struct call_node *node, const struct tracer_span *span)
{
	node->count++;
	node->total_ns += span->dur_ns;
	node->self_ns += span->self_ns;
}

static inline bool call_node_is_at(const struct call_node *node, const struct tracer_span *span)
{
	if (node->depth != span->depth)
		return false;
	for (uint32_t depth = span->depth; depth--;) {
		node = node->parent;
		if (node->name_id != span->path[depth])
			return false;
	}
	return true;
}

static inline int call_tree_add_at_path(struct call_tree *tree, const struct tracer_cursor *cursor,
					const struct tracer_event *event, struct call_node **last)
{
	if (unlikely(!*last || !call_node_is_at(*last, event->span)))
		return call_tree_add_slow(tree, cursor, event, last);
	call_node_add(*last, event->span);
	return 0;
}

/*
 * Adds a complete span, from the cursor's callback. The caller keeps a @last for each name, NULL at
 * first: a span is nearly always where the last one of its name was. Returns 0 or -ENOMEM.
 */
static inline int call_tree_add(struct call_tree *tree, const struct tracer_cursor *cursor,
				const struct tracer_event *event, struct call_node **last)
{
	if (unlikely(runs_may_move_spans(stack_of_event(event))) && !event->span->async)
		return call_tree_add_beside_runs(tree, cursor, event, last);
	return call_tree_add_at_path(tree, cursor, event, last);
}

/* Puts each node's children in order, the most total time first. Returns 0 or -ENOMEM. */
int call_tree_sort(struct call_tree *tree);
/* The node after @node, parents before their children, or NULL. Start from the root. */
const struct call_node *call_tree_next(const struct call_node *node);
void call_tree_release(struct call_tree *tree);

#endif /* STATS_CALLTREE_H */
