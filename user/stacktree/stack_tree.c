// SPDX-License-Identifier: BSD-2-Clause
/* Finding and making the functions and nodes of a tree of stacks, within its limits. */
#include "stacktree/stack_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/frame_slot.h"
#include "stacktree/frame_text.h"
#include "stacktree/joined_stack.h"

#define TEXT_ID_BITS 24
#define TEXT_OVERHEAD_BYTES 16
_Static_assert(STACK_TREE_MAX_TEXT_BYTES / TEXT_OVERHEAD_BYTES < 1 << (TEXT_ID_BITS - 1), "");

/* Where a frame went last. It mostly has the same caller again. */
struct placed_frame {
	uint64_t id;
	enum function_kind kind;
	const struct function *function;
	const struct stack_node *parent;
	struct stack_node *node;
};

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
				   const struct function *function, bool make)
{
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

static bool has_room(const struct stack_tree *tree)
{
	return tree->nodes.size < STACK_TREE_MAX_NODES &&
	       tree->text_bytes < STACK_TREE_MAX_TEXT_BYTES;
}

static bool is_rest(const struct stack_tree *tree, const struct stack_node *node)
{
	return tree->rest && node->function == tree->rest;
}

/* @function is the tree's own, or NULL if it had no room for that. */
static struct stack_node *node_or_rest(struct stack_tree *tree, struct stack_node *under,
				       const struct function *function, bool make)
{
	struct stack_node *node = node_get(tree, under, function, make);

	if (node || make)
		return node;
	tree->full = true;
	if (!tree->rest)
		tree->rest = function_get(tree, &tree_full, true);
	return is_rest(tree, under) ? under : node_get(tree, under, tree->rest, true);
}

struct stack_node *stack_tree_copy(struct stack_tree *tree, struct stack_node *under,
				   const struct function *function)
{
	bool make = has_room(tree);

	return under ? node_or_rest(tree, under, function_get(tree, function, make), make) : NULL;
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

static const struct function *function_of(struct stack_tree *tree, const struct tracer_frame *frame,
					  enum function_kind kind, bool make)
{
	struct frame_text room;
	const struct function like = { .name = frame_text(frame, &room),
				       .module = frame_module(frame),
				       .kind = kind,
				       .unnamed = !frame->name && frame->binary };

	return function_get(tree, &like, make);
}

static struct stack_node *place_frame(struct stack_tree *tree, struct stack_node *under,
				      const struct tracer_frame *frame, enum function_kind kind)
{
	struct placed_frame *last = &tree->recent[frame_slot(frame->id)];
	bool make = has_room(tree);

	if (!frame->id || last->id != frame->id || last->kind != kind || !last->function)
		*last = (struct placed_frame){ .id = frame->id,
					       .kind = kind,
					       .function = function_of(tree, frame, kind, make) };
	if (last->parent != under || !last->node) {
		last->parent = under;
		last->node = node_or_rest(tree, under, last->function, make);
	}
	return last->node;
}

struct stack_node *stack_tree_place_sample(struct stack_tree *tree, struct stack_node *under,
					   const struct tracer_sample *sample)
{
	struct joined_stack stack;

	if (!tree->recent && !(tree->recent = calloc(FRAME_SLOTS, sizeof(*tree->recent))))
		return NULL;
	joined_stack_of(&stack, sample);
	for (uint32_t i = stack.size; under && !is_rest(tree, under) && i--;)
		under = place_frame(tree, under, stack.frames[i], kind_of(&stack, i));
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
	free(tree->recent);
	*tree = (struct stack_tree){ 0 };
}
