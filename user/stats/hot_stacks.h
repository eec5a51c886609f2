/* SPDX-License-Identifier: BSD-2-Clause */
/* The heaviest whole stacks in a tree. The kernel's frames count for the function that called it.
 */
#ifndef STATS_HOT_STACKS_H
#define STATS_HOT_STACKS_H

#include "stacktree/stack_tree.h"

#define HOT_STACKS 10
#define HOT_STACK_FRAMES 32

struct hot_stack {
	const char *under; /* the outermost node above it that is no function: a span, or a wait */
	struct stack_weight weight;
	uint64_t kernel_ns;
	const char *frames[HOT_STACK_FRAMES]; /* innermost first */
	size_t nr_frames;
	bool cut; /* it has more */
};

struct hot_stacks {
	uint64_t total_ns; /* of all stacks, listed or not */
	struct hot_stack items[HOT_STACKS];
	size_t size;
};

/* Its texts are the tree's. */
void hot_stacks_of(struct hot_stacks *stacks, const struct stack_tree *tree);

#endif /* STATS_HOT_STACKS_H */
