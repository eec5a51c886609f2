/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Stacks merged into a tree of functions, with the samples and the time of each path: what a flame
 * graph draws. A path runs from the thread's entry point through the user frames into the kernel's.
 *
 *	node = stack_tree_place_sample(&tree, &tree.root, event->sample);
 *	stack_node_add(node, 0, event->sample->period_ns);
 *
 * Each node counts two pools apart, so that they can be compared: slow and typical, or before and
 * after. The tree copies what it keeps. Its stacks are all from one trace, since it knows frames by
 * their ids; stack_tree_copy() brings several traces together.
 */
#ifndef STACKTREE_STACK_TREE_H
#define STACKTREE_STACK_TREE_H

#include <tracer/event.h>

#include "base/intern.h"
#include "base/util.h"

#define STACK_POOLS 2
/* Past either, the part of a stack that is new becomes one node, TEXT_TREE_FULL. */
#define STACK_TREE_MAX_NODES 100000
#define STACK_TREE_MAX_TEXT_BYTES (4 * MIB)
#define TEXT_TREE_FULL "[too many stacks]"

enum function_kind {
	FUNCTION_USER,	  /* native code, or a runtime's */
	FUNCTION_KERNEL,  /* entered by a system call or a fault; or under a FUNCTION_INTERRUPT */
	FUNCTION_MISSING, /* no function: an unknown frame, a cut or lost stack, or a full tree */
	FUNCTION_INTERRUPT,
	FUNCTION_SPAN, /* from stack_tree_child() */
};

/* All the addresses of one function. Its texts are untrusted. */
struct function {
	const char *name;   /* as frame_text() */
	const char *module; /* as frame_module() */
	uint32_t id;	    /* small and dense */
	enum function_kind kind;
	bool unnamed; /* its name is an address, which means nothing in another build */
};

struct stack_weight {
	uint64_t count;
	uint64_t ns;
};

static inline void stack_weight_add(struct stack_weight *sum, struct stack_weight more)
{
	sum->count += more.count;
	sum->ns += more.ns;
}

struct stack_node {
	const struct function *function; /* NULL for the root, as @parent is */
	struct stack_node *parent;
	struct stack_node *first_child;
	struct stack_node *next_sibling;
	uint32_t id; /* small and dense; greater than its parent's */
	uint32_t depth;
	struct stack_weight self[STACK_POOLS];
	struct stack_weight total[STACK_POOLS];
};

/* Zeroed is empty. It must not be moved once it has nodes. */
struct stack_tree {
	struct stack_node root;
	struct map nodes;	     /* by their parent's id and their function's */
	struct intern_set texts;     /* names and modules */
	struct map functions;	     /* by their kind and the ids of their texts */
	struct placed_frame *recent; /* FRAME_SLOTS of them, or NULL */
	size_t text_bytes;
	bool full;		     /* a limit was passed */
	const struct function *rest; /* TEXT_TREE_FULL, from then on */
};

/* These find or make a node below @under. They give NULL when out of memory, or if @under is. */
struct stack_node *stack_tree_child(struct stack_tree *tree, struct stack_node *under,
				    enum function_kind kind, const char *name);
/* Either stack may be NULL. With neither it is a lost stack. */
struct stack_node *stack_tree_place(struct stack_tree *tree, struct stack_node *under,
				    const struct tracer_stack *user,
				    const struct tracer_stack *kernel);
struct stack_node *stack_tree_place_sample(struct stack_tree *tree, struct stack_node *under,
					   const struct tracer_sample *sample);
/* For a function of another tree. */
struct stack_node *stack_tree_copy(struct stack_tree *tree, struct stack_node *under,
				   const struct function *function);

/* Adds to the node's self, and to its own and its callers' totals. */
void stack_node_add_weight(struct stack_node *node, unsigned int pool, struct stack_weight weight);

static inline void stack_node_add(struct stack_node *node, unsigned int pool, uint64_t ns)
{
	stack_node_add_weight(node, pool, (struct stack_weight){ 1, ns });
}

/* The node after @node among those below @top, callers first, or NULL. Start from @top. */
const struct stack_node *stack_node_next(const struct stack_node *node,
					 const struct stack_node *top);
/* The same, but it passes over the nodes below @node. */
const struct stack_node *stack_node_skip(const struct stack_node *node,
					 const struct stack_node *top);
/* Puts each node's children in the order of their names. Returns 0 or -ENOMEM. */
int stack_tree_sort(struct stack_tree *tree);
void stack_tree_release(struct stack_tree *tree);

#endif /* STACKTREE_STACK_TREE_H */
