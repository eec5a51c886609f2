// SPDX-License-Identifier: BSD-2-Clause
/* Choosing the heaviest stacks. */
#include "stats/hot_stacks.h"

#include <string.h>

static struct hot_stack weigh(const struct stack_node *node)
{
	struct hot_stack stack = { .under = "", .weight = node->self[0] };

	for (const struct stack_node *child = node->first_child; child;
	     child = child->next_sibling) {
		if (child->function->kind != FUNCTION_KERNEL)
			continue;
		stack_weight_add(&stack.weight, child->total[0]);
		stack.kernel_ns += child->total[0].ns;
	}
	return stack;
}

static void name_frames(struct hot_stack *stack, const struct stack_node *node)
{
	for (; node->function; node = node->parent) {
		if (node->function->kind == FUNCTION_SPAN)
			stack->under = node->function->name;
		else if (stack->nr_frames < HOT_STACK_FRAMES)
			stack->frames[stack->nr_frames++] = node->function->name;
		else
			stack->cut = true;
	}
}

/* The tree's order depends on that of the events, so names settle a tie. */
static bool comes_before(const struct hot_stack *a, const struct hot_stack *b)
{
	int order = 0;

	if (a->weight.ns != b->weight.ns)
		return a->weight.ns > b->weight.ns;
	for (size_t i = 0; !order && i < min_u64(a->nr_frames, b->nr_frames); i++)
		order = strcmp(a->frames[i], b->frames[i]);
	if (!order && a->nr_frames != b->nr_frames)
		return a->nr_frames < b->nr_frames;
	return (order ?: strcmp(a->under, b->under)) < 0;
}

static void offer(struct hot_stacks *stacks, const struct stack_node *node)
{
	struct hot_stack stack = weigh(node);
	size_t at = stacks->size;

	if (!stack.weight.ns ||
	    (at == HOT_STACKS && stack.weight.ns < stacks->items[at - 1].weight.ns))
		return;
	name_frames(&stack, node);
	while (at && comes_before(&stack, &stacks->items[at - 1]))
		at--;
	if (at == HOT_STACKS || !stack.nr_frames)
		return;
	stacks->size += stacks->size < HOT_STACKS;
	memmove(&stacks->items[at + 1], &stacks->items[at],
		(stacks->size - 1 - at) * sizeof(stack));
	stacks->items[at] = stack;
}

void hot_stacks_of(struct hot_stacks *stacks, const struct stack_tree *tree)
{
	const struct stack_node *root = &tree->root, *node = root->first_child;

	stacks->size = 0;
	stacks->total_ns = root->total[0].ns;
	while (node) {
		if (node->function->kind == FUNCTION_KERNEL) {
			node = stack_node_skip(node, root);
			continue;
		}
		offer(stacks, node);
		node = stack_node_next(node, root);
	}
}
