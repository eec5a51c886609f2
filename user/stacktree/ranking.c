// SPDX-License-Identifier: BSD-2-Clause
/* Adding up a tree's nodes by their function. */
#include "stacktree/ranking.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

struct tally {
	uint32_t place;	  /* in the ranking, from 1 */
	uint32_t on_path; /* how many of its nodes lead to the one being counted */
};

struct ranker {
	struct ranking *ranking;
	size_t capacity;
	struct tally *tallies; /* by function id */
};

static bool is_interrupt(const struct stack_node *node)
{
	return node->function && node->function->kind == FUNCTION_INTERRUPT;
}

static int enter(struct ranker *ranker, const struct stack_node *node)
{
	struct tally *tally = &ranker->tallies[node->function->id];
	struct ranking *ranking = ranker->ranking;
	struct ranked_function *ranked;

	tally->on_path++;
	if (node->function->kind == FUNCTION_SPAN)
		return 0;
	if (array_reserve(ranking->functions, ranker->capacity, ranking->size + 1))
		return -ENOMEM;
	if (!tally->place)
		tally->place = (uint32_t)++ranking->size;
	ranked = &ranking->functions[tally->place - 1];
	ranked->function = node->function;
	for (unsigned int pool = 0; pool < STACK_POOLS; pool++) {
		stack_weight_add(&ranked->self[pool],
				 is_interrupt(node) ? node->total[pool] : node->self[pool]);
		if (tally->on_path == 1)
			stack_weight_add(&ranked->total[pool], node->total[pool]);
	}
	return 0;
}

static int add_below(struct ranker *ranker, const struct stack_node *top)
{
	const struct stack_node *node = top, *next;

	do {
		next = is_interrupt(node) ? stack_node_skip(node, top) : stack_node_next(node, top);
		for (; node != (next ? next->parent : top); node = node->parent)
			ranker->tallies[node->function->id].on_path--;
		node = next;
	} while (node && !enter(ranker, node));
	return node ? -ENOMEM : 0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct ranked_function *a = left, *b = right;

	if (a->self[0].ns != b->self[0].ns)
		return a->self[0].ns < b->self[0].ns ? 1 : -1;
	if (a->total[0].ns != b->total[0].ns)
		return a->total[0].ns < b->total[0].ns ? 1 : -1;
	return strcmp(a->function->name, b->function->name)
		       ?: strcmp(a->function->module, b->function->module);
}

int stack_tree_rank(const struct stack_tree *tree, const struct stack_node *const *tops,
		    size_t nr_tops, struct ranking *ranking)
{
	struct ranker ranker = { ranking, .tallies = calloc(tree->functions.size + 1,
							    sizeof(struct tally)) };
	int err = ranker.tallies ? 0 : -ENOMEM;

	*ranking = (struct ranking){ 0 };
	for (size_t i = 0; i < nr_tops && !err; i++)
		err = add_below(&ranker, tops[i]);
	free(ranker.tallies);
	if (!err && ranking->size)
		qsort(ranking->functions, ranking->size, sizeof(*ranking->functions),
		      compare_functions);
	return err;
}
