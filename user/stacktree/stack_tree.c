// SPDX-License-Identifier: BSD-2-Clause
/* Finding and making the functions and nodes of a tree of stacks, within its limits. */
#include "stacktree/stack_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "stacktree/frame_text.h"
#include "stacktree/joined_stack.h"

#define TEXT_ID_BITS 24
#define TEXT_OVERHEAD_BYTES 16
_Static_assert(STACK_TREE_MAX_TEXT_BYTES / TEXT_OVERHEAD_BYTES < 1 << (TEXT_ID_BITS - 1), "");

static const struct function tree_full = { TEXT_TREE_FULL, "", .kind = FUNCTION_MISSING };

/* Here and below, what is not found is made only if @make is set. */
static const struct interned *text_get(struct stack_tree *tree, const char *text, bool make)
{
	size_t size = strlen(text);
	const struct interned *found = intern_find(&tree->texts, text, size);

	if (found || !make)
		return found;
	tree->text_bytes += size + TEXT_OVERHEAD_BYTES;
	return intern_add(&tree->texts, text, size);
}

static const struct function *function_get(struct stack_tree *tree, const struct function *like,
					   bool make)
{
	const struct interned *name = text_get(tree, like->name, make);
	const struct interned *module = text_get(tree, like->module, make);
	struct function *function;
	uint64_t key;

	if (!name || !module)
		return NULL;
	key = ((uint64_t)like->kind << TEXT_ID_BITS | module->id) << TEXT_ID_BITS | name->id;
	function = map_get(&tree->functions, key);
	if (function || !make)
		return function;
	function = malloc(sizeof(*function));
	if (!function || map_put(&tree->functions, key, function)) {
		free(function);
		return NULL;
	}
	*function = (struct function){ name->text, module->text, (uint32_t)tree->functions.size - 1,
				       like->kind, like->unnamed };
	return function;
}

static struct stack_node *node_get(struct stack_tree *tree, struct stack_node *parent,
				   const struct function *like, bool make)
{
	const struct function *function = function_get(tree, like, make);
	struct stack_node *node;
	uint64_t key;

	if (!function)
		return NULL;
	key = (uint64_t)parent->id << 32 | function->id;
	node = map_get(&tree->nodes, key);
	if (node || !make)
		return node;
	node = malloc(sizeof(*node));
	if (!node || map_put(&tree->nodes, key, node)) {
		free(node);
		return NULL;
	}
	*node = (struct stack_node){ .function = function,
				     .parent = parent,
				     .next_sibling = parent->first_child,
				     .id = (uint32_t)tree->nodes.size,
				     .depth = parent->depth + 1 };
	parent->first_child = node;
	return node;
}

struct stack_node *stack_tree_copy(struct stack_tree *tree, struct stack_node *under,
				   const struct function *function)
{
	bool has_room = tree->nodes.size < STACK_TREE_MAX_NODES &&
			tree->text_bytes < STACK_TREE_MAX_TEXT_BYTES;
	struct stack_node *node = under ? node_get(tree, under, function, has_room) : NULL;

	if (node || !under || has_room)
		return node;
	tree->full = true;
	if (under->function && under->function == function_get(tree, &tree_full, false))
		return under;
	return node_get(tree, under, &tree_full, true);
}

struct stack_node *stack_tree_child(struct stack_tree *tree, struct stack_node *under,
				    enum function_kind kind, const char *name)
{
	return stack_tree_copy(tree, under, &(struct function){ name, "", .kind = kind });
}

static enum function_kind kind_of(const struct joined_stack *stack, uint32_t index)
{
	const struct tracer_frame *frame = stack->frames[index];

	if (frame == &interrupt_frame)
		return FUNCTION_INTERRUPT;
	if (frame == &cut_stack_frame || frame == &lost_stack_frame ||
	    (!frame->name && !frame->binary))
		return FUNCTION_MISSING;
	return index < stack->nr_kernel ? FUNCTION_KERNEL : FUNCTION_USER;
}

struct stack_node *stack_tree_place_sample(struct stack_tree *tree, struct stack_node *under,
					   const struct tracer_sample *sample)
{
	struct joined_stack stack;

	joined_stack_of(&stack, sample);
	for (uint32_t i = stack.size; i--;) {
		const struct tracer_frame *frame = stack.frames[i];
		struct frame_text room;
		struct function function = { .name = frame_text(frame, &room),
					     .module = frame_module(frame),
					     .kind = kind_of(&stack, i),
					     .unnamed = !frame->name && frame->binary };

		under = stack_tree_copy(tree, under, &function);
	}
	return under;
}

struct stack_node *stack_tree_place(struct stack_tree *tree, struct stack_node *under,
				    const struct tracer_stack *user,
				    const struct tracer_stack *kernel)
{
	const struct tracer_sample sample = { .kernel_frames = kernel, .user_frames = user };

	return stack_tree_place_sample(tree, under, &sample);
}

void stack_node_add_weight(struct stack_node *node, unsigned int pool, struct stack_weight weight)
{
	stack_weight_add(&node->self[pool], weight);
	for (; node; node = node->parent)
		stack_weight_add(&node->total[pool], weight);
}

const struct stack_node *stack_node_skip(const struct stack_node *node,
					 const struct stack_node *top)
{
	while (node != top && !node->next_sibling)
		node = node->parent;
	return node == top ? NULL : node->next_sibling;
}

const struct stack_node *stack_node_next(const struct stack_node *node,
					 const struct stack_node *top)
{
	return node->first_child ?: stack_node_skip(node, top);
}

/* The reverse of the order of siblings. */
static int compare_nodes(const void *left, const void *right)
{
	const struct function *a = (*(struct stack_node *const *)left)->function;
	const struct function *b = (*(struct stack_node *const *)right)->function;

	return strcmp(b->name, a->name) ?: strcmp(b->module, a->module) ?: (int)(b->kind - a->kind);
}

int stack_tree_sort(struct stack_tree *tree)
{
	struct stack_node **nodes = calloc(tree->nodes.size + 1, sizeof(struct stack_node *));
	size_t count = 0;

	if (!nodes)
		return -ENOMEM;
	map_for_each(&tree->nodes, slot) {
		nodes[count] = slot->value;
		nodes[count++]->parent->first_child = NULL;
	}
	qsort(nodes, count, sizeof(struct stack_node *), compare_nodes);
	for (size_t i = 0; i < count; i++) {
		nodes[i]->next_sibling = nodes[i]->parent->first_child;
		nodes[i]->parent->first_child = nodes[i];
	}
	free(nodes);
	return 0;
}

void stack_tree_release(struct stack_tree *tree)
{
	map_for_each(&tree->nodes, slot)
		free(slot->value);
	map_for_each(&tree->functions, slot)
		free(slot->value);
	map_release(&tree->nodes);
	map_release(&tree->functions);
	intern_release(&tree->texts);
	*tree = (struct stack_tree){ 0 };
}
