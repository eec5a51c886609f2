// SPDX-License-Identifier: BSD-2-Clause
/* Merging stacks into a tree, and ranking its functions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "lib/test.h"
#include "stacktree/ranking.h"

static const struct tracer_binary libc = { .path = "/lib/libc.so.6" };

struct made_stack {
	struct tracer_stack stack;
	struct tracer_frame frames[8];
	const struct tracer_frame *pointers[8];
	char text[128];
};

/* Innermost first. "?" is an unknown frame and "+" one without a name. No address is used twice. */
static const struct tracer_stack *make(struct made_stack *made, const char *names, uint32_t flags)
{
	static uint64_t address = 0x1000;
	char *rest = strcpy(made->text, names), *name;

	made->stack = (struct tracer_stack){ .flags = flags, .frames = made->pointers };
	for (uint32_t i = 0; (name = strsep(&rest, " ")); made->stack.nr_frames = ++i) {
		made->pointers[i] = &made->frames[i];
		made->frames[i] = (struct tracer_frame){
			.binary = *name == '?' ? NULL : &libc,
			.address = *name == '+' ? 0x85f16 : address++,
			.name = strchr("?+", *name) ? NULL : name,
		};
	}
	return &made->stack;
}

#define STACK(names, flags) make(&(struct made_stack){ .text = "" }, names, flags)

static void add(struct stack_tree *tree, const struct tracer_stack *user,
		const struct tracer_stack *kernel)
{
	stack_node_add(stack_tree_place(tree, &tree->root, user, kernel), 0, 10);
}

/* Each node as "DEPTH NAME SELF/TOTAL". */
static const char *outline(struct stack_tree *tree)
{
	const struct stack_node *node = &tree->root;
	struct buffer text = { 0 };

	assert_int_equal(stack_tree_sort(tree), 0);
	while ((node = stack_node_next(node, &tree->root)))
		buffer_printf(&text, "%u %s %d/%d,", node->depth, node->function->name,
			      (int)node->self[0].count, (int)node->total[0].count);
	stack_tree_release(tree);
	return test_defer(free, text.data);
}

static void functions_merge_across_addresses_and_the_kernel_comes_last(void **state)
{
	struct stack_tree tree = { 0 };

	add(&tree, STACK("read main", 0), STACK("vfs_read entry", 0));
	add(&tree, STACK("read main", 0), NULL);
	add(&tree, STACK("+ main", 0), NULL);
	assert_string_equal(outline(&tree), "1 main 0/3,2 libc.so.6+0x85f16 1/1,2 read 1/2,"
					    "3 entry 0/1,4 vfs_read 1/1,");
}

static void what_is_not_known_is_shown_as_such(void **state)
{
	const struct tracer_stack lost = { .flags = TRACER_STACK_LOST };
	struct tracer_sample softirq = { .flags = TRACER_SAMPLE_INTERRUPT,
					 .kernel_frames = STACK("net_rx", 0) };
	struct stack_tree tree = { 0 };

	add(&tree, STACK("? main", TRACER_STACK_CUT), NULL);
	add(&tree, &lost, &lost);
	add(&tree, NULL, NULL);
	add(&tree, &lost, STACK("fault", 0));
	stack_node_add(stack_tree_place_sample(&tree, &tree.root, &softirq), 0, 10);
	assert_string_equal(outline(&tree), "1 [cut stack] 0/1,2 main 0/1,3 [unknown] 1/1,"
					    "1 [interrupt] 0/1,2 net_rx 1/1,"
					    "1 [lost stack] 2/3,2 fault 1/1,");
}

static void a_recursive_function_counts_once_in_its_total(void **state)
{
	struct stack_tree tree = { 0 };
	struct ranking ranking;

	add(&tree, STACK("cmp sort sort main", 0), NULL);
	add(&tree, STACK("cmp sort main", 0), NULL);
	add(&tree, STACK("sort sort sort main", 0), NULL);
	add(&tree, STACK("cmp sort other", 0), NULL);
	assert_int_equal(
		stack_tree_rank(&tree, &(const struct stack_node *){ &tree.root }, 1, &ranking), 0);
	assert_int_equal(ranking.size, 4);
	assert_string_equal(ranking.functions[0].function->name, "cmp");
	assert_int_equal(ranking.functions[0].self[0].ns, 30);
	assert_string_equal(ranking.functions[1].function->name, "sort");
	assert_int_equal(ranking.functions[1].self[0].count, 1);
	assert_int_equal(ranking.functions[1].total[0].count, 4);
	assert_string_equal(ranking.functions[2].function->name, "main");
	free(ranking.functions);
	stack_tree_release(&tree);
}

static void a_full_tree_stops_growing_and_loses_no_weight(void **state)
{
	struct stack_tree tree = { 0 };
	const struct stack_node *last;
	char names[64];

	for (int i = 0; i < STACK_TREE_MAX_NODES; i++) {
		snprintf(names, sizeof(names), "leaf f%d main", i);
		add(&tree, STACK(names, 0), NULL);
	}
	assert_true(tree.full);
	assert_in_range(tree.nodes.size, STACK_TREE_MAX_NODES, STACK_TREE_MAX_NODES + 2);
	assert_int_equal(tree.root.total[0].count, STACK_TREE_MAX_NODES);
	last = stack_tree_place(&tree, &tree.root, STACK(names, 0), NULL);
	assert_string_equal(last->function->name, TEXT_TREE_FULL);
	assert_string_equal(last->parent->function->name, "main");
	last = stack_tree_place(&tree, &tree.root, STACK("leaf f0 main", 0), NULL);
	assert_string_equal(last->function->name, "leaf");
	stack_tree_release(&tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(functions_merge_across_addresses_and_the_kernel_comes_last),
		TEST(what_is_not_known_is_shown_as_such),
		TEST(a_recursive_function_counts_once_in_its_total),
		TEST(a_full_tree_stops_growing_and_loses_no_weight),
	};

	return RUN_TESTS(tests);
}
