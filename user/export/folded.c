// SPDX-License-Identifier: BSD-2-Clause
/*
 * Folded stacks, as flamegraph.pl and speedscope read them: "main;serve;parse 12". Readers add up
 * lines that repeat, so the tree is written out and emptied before it is full.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "export/exporter.h"
#include "stacktree/stack_tree.h"

struct folded {
	struct tracer_exporter exporter;
	struct stack_tree tree;
	struct buffer line;
	size_t *ends; /* of each depth's frame in @line */
	size_t nr_ends;
};

static struct folded *folded_of(struct tracer_exporter *exporter)
{
	return container_of(exporter, struct folded, exporter);
}

/* The format has no escapes. A semicolon would start a frame, so it becomes a colon. */
static int append_frame(struct buffer *line, const struct function *function)
{
	size_t start;

	if (buffer_printf(line, "%s%s", line->size ? ";" : "",
			  function->kind == FUNCTION_SPAN ? "span:" : ""))
		return -ENOMEM;
	start = line->size;
	if (text_append_safe(line, function->name, strlen(function->name), SIZE_MAX) < 0)
		return -ENOMEM;
	for (size_t i = start; i < line->size; i++)
		if (line->data[i] == ';')
			line->data[i] = ':';
	return buffer_printf(line, "%s", function->kind == FUNCTION_KERNEL ? "_[k]" : "");
}

static int put_node(struct folded *folded, const struct stack_node *node)
{
	struct export_file *output = &folded->exporter.output;
	struct buffer *line = &folded->line;
	struct stack_weight self = node->self[0];

	if (array_reserve(folded->ends, folded->nr_ends, (size_t)node->depth + 1))
		return -ENOMEM;
	line->size = folded->ends[node->depth - 1];
	if (append_frame(line, node->function))
		return -ENOMEM;
	folded->ends[node->depth] = line->size;
	if (!self.count)
		return 0;
	if (buffer_printf(&output->buffer, "%s %" PRIu64 "\n", (const char *)line->data,
			  folded->exporter.opts.flags & TRACER_EXPORT_OFF_CPU
				  ? (uint64_t)((self.ns + NS_PER_US / 2) / NS_PER_US)
				  : self.count))
		return -ENOMEM;
	return output->buffer.size >= EXPORT_FULL_BYTES ? export_file_flush(output) : 0;
}

static int put_tree(struct tracer_exporter *exporter)
{
	struct folded *folded = folded_of(exporter);
	const struct stack_node *root = &folded->tree.root, *node = root;
	int err = stack_tree_sort(&folded->tree);

	while (!err && (node = stack_node_next(node, root)))
		err = put_node(folded, node);
	stack_tree_release(&folded->tree);
	return err;
}

static int folded_sample(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	const struct tracer_sample *sample = event->sample;
	struct stack_tree *tree = &folded_of(exporter)->tree;
	struct stack_node *node = &tree->root;

	for (uint32_t i = 0; i < sample->depth && !(exporter->opts.flags & TRACER_EXPORT_NO_SPANS);
	     i++)
		node = stack_tree_child(tree, node, FUNCTION_SPAN,
					tracer_cursor_name(exporter->cursor, sample->path[i])
						?: "");
	node = stack_tree_place_sample(tree, node, sample);
	if (!node)
		return -ENOMEM;
	stack_node_add(node, 0, sample->period_ns);
	if (tree->nodes.size > STACK_TREE_MAX_NODES / 2 ||
	    tree->text_bytes > STACK_TREE_MAX_TEXT_BYTES / 2)
		return put_tree(exporter);
	return 0;
}

static void folded_release(struct tracer_exporter *exporter)
{
	struct folded *folded = folded_of(exporter);

	stack_tree_release(&folded->tree);
	buffer_release(&folded->line);
	free(folded->ends);
}

const struct export_format folded_format = {
	.size = sizeof(struct folded),
	.sample = folded_sample,
	.finish = put_tree,
	.release = folded_release,
};
