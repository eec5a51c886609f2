/* SPDX-License-Identifier: BSD-2-Clause */
/* The functions in a part of a tree of stacks, each with the weight of all its nodes. */
#ifndef STACKTREE_RANKING_H
#define STACKTREE_RANKING_H

#include "stacktree/stack_tree.h"

struct ranked_function {
	const struct function *function;
	struct stack_weight self[STACK_POOLS];
	struct stack_weight total[STACK_POOLS]; /* a stack counts once, however it recurses */
};

struct ranking {
	struct ranked_function *functions; /* for the caller to free */
	size_t size;
};

/*
 * Ranks the functions below @nr_tops nodes by their self time in the first pool, then by their
 * total. None of @tops is below another. Spans are left out, and interrupts, which are not the
 * program's work, count as one function. Returns 0 or -ENOMEM.
 */
int stack_tree_rank(const struct stack_tree *tree, const struct stack_node *const *tops,
		    size_t nr_tops, struct ranking *ranking);

#endif /* STACKTREE_RANKING_H */
