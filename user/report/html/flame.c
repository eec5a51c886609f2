// SPDX-License-Identifier: BSD-2-Clause
/* The data of the flame graphs, as flame.js describes it. */
#include "report/html/flame.h"

#include <math.h>
#include <string.h>

#include "base/json.h"

/* Narrower spans are left out, which bounds their number. */
#define MIN_SPAN_PERCENT 0.01
#define MIN_SLOW_SAMPLES 10

static struct json begin_graph(struct html *html, const char *kind)
{
	struct json json = { .out = html->out };

	html_put(
		html,
		"<div class=\"flame %s\"><div class=\"controls\">"
		"<input type=\"search\" placeholder=\"Search\" aria-label=\"Search the flame graph\">"
		"<span class=\"matches\" role=\"status\"></span><button>Zoom out</button></div>"
		"<p class=\"chosen\"></p><div class=\"view\"><div class=\"frames\"></div></div>"
		"<noscript>The flame graph needs JavaScript.</noscript>"
		"<script type=\"application/json\">",
		kind);
	json_object_begin(&json, NULL);
	json_str(&json, "kind", kind);
	return json;
}

static void end_graph(struct html *html, struct json *json)
{
	json_object_end(json);
	html->failed |= json_finish(json) != 0;
	html_put(html, "</script></div>\n");
}

static void put_function(struct json *json, const struct function *function, unsigned int hue)
{
	static const char *const kinds[] = {
		[FUNCTION_USER] = "user",	[FUNCTION_KERNEL] = "kernel",
		[FUNCTION_MISSING] = "missing", [FUNCTION_INTERRUPT] = "missing",
		[FUNCTION_SPAN] = "span",
	};

	json_array_begin(json, NULL);
	json_u64(json, NULL, function->id);
	json_str(json, NULL, text_safe(function->name).s);
	json_str(json, NULL, function->kind == FUNCTION_SPAN ? "" : text_safe(function->module).s);
	json_str(json, NULL, kinds[function->kind]);
	json_u64(json, NULL, hue);
	json_array_end(json);
}

static void put_frame(struct json *json, uint32_t depth, uint32_t function,
		      const struct stack_weight *weights, size_t nr_weights)
{
	json_array_begin(json, NULL);
	json_u64(json, NULL, depth);
	json_u64(json, NULL, function);
	for (size_t i = 0; i < nr_weights; i++) {
		json_u64(json, NULL, weights[i].count);
		json_u64(json, NULL, weights[i].ns);
	}
	json_array_end(json);
}

/* Warm colours, near each other within a module. */
static unsigned int hue_of(const struct function *function)
{
	return 12 + hash_bytes(function->module, strlen(function->module)) % 4 * 11 +
	       hash_bytes(function->name, strlen(function->name)) % 10;
}

static void put_tree(struct json *json, const struct stack_tree *tree, size_t nr_pools)
{
	const struct stack_node *root = &tree->root;

	json_array_begin(json, "functions");
	map_for_each(&tree->functions, slot)
		put_function(json, slot->value, hue_of(slot->value));
	json_array_end(json);
	json_array_begin(json, "frames");
	for (const struct stack_node *node = root; (node = stack_node_next(node, root));)
		put_frame(json, node->depth, node->function->id, node->total, nr_pools);
	json_array_end(json);
}

void html_sample_flame(struct html *html, const struct summary *summary)
{
	struct json json;

	if (!summary->samples.root.total[0].count)
		return;
	html_put(
		html,
		"<section id=\"samples\"><h2>Flame graph of the CPU samples</h2>\n<div class=\"card\">");
	if (summary_is_of_excerpts(summary))
		html_put(
			html,
			"<p class=\"caveat\">These are not the run's samples, but those of the excerpts that were kept.</p>\n");
	json = begin_graph(html, "samples");
	put_tree(&json, &summary->samples, 1);
	end_graph(html, &json);
	html_put(
		html,
		"<p class=\"legend\"><span><i class=\"span\"></i>span</span>"
		"<span><i class=\"user\"></i>function</span><span><i class=\"kernel\"></i>kernel</span>"
		"<span><i class=\"missing\"></i>not known, or an interrupt</span></p>"
		"<p class=\"note\">A sample for each %s on a CPU, callers on top. Click to zoom. "
		"Arrow keys move, Enter zooms, Esc zooms out and / searches.</p></div></section>\n",
		text_duration(summary->info->sample_period_ns).s);
}

void html_tail_flame(struct html *html, const struct tail_explanation *explanation)
{
	const struct stack_weight *totals = explanation->stacks.root.total;
	bool on_cpu = explanation->nr_causes && explanation->causes[0].category == TIME_ON_CPU;
	struct json json;

	if (explanation->sampling || totals[0].count < MIN_SLOW_SAMPLES)
		return;
	html_put(html,
		 "<details class=\"comparison\"%s><summary>On the CPU: slow against typical "
		 "<span class=\"note\">%s and %s samples</span></summary>",
		 on_cpu ? " open" : "", text_count(totals[0].count).s,
		 text_count(totals[1].count).s);
	json = begin_graph(html, "tail");
	json_u64(&json, "typical_ns", explanation->threshold_ns);
	put_tree(&json, &explanation->stacks, STACK_POOLS);
	end_graph(html, &json);
	html_put(
		html,
		"<p class=\"legend\"><span><i class=\"extra\"></i>longer in slow ones: the stronger, the more of it is extra</span>"
		"<span><i class=\"alike\"></i>not shown to be longer</span></p>"
		"<p class=\"note\">Widths are the time of a slow one, so what only typical ones run is not drawn.</p></details>\n");
}

/* A span that never completed has no time of its own, and is as wide as its children. */
static double width_ns(const struct call_node *node)
{
	double children_ns = 0;

	for (const struct call_node *child = node->first_child; child; child = child->next_sibling)
		children_ns += width_ns(child);
	return children_ns > (double)node->total_ns ? children_ns : (double)node->total_ns;
}

/* No span is wider than its parent, so the parents of those that are shown are too. */
static const struct call_node *next_shown(const struct call_node *node, double all_ns)
{
	do
		node = call_tree_next(node);
	while (node && html_percent(width_ns(node), all_ns) < MIN_SPAN_PERCENT);
	return node;
}

void html_span_flame(struct html *html, const struct summary *summary)
{
	const struct call_node *root = &summary->tree.root;
	double all_ns = width_ns(root);
	struct json json;

	/* One bar alone says nothing. */
	if (all_ns <= 0 || !call_tree_next(call_tree_next(root)))
		return;
	html_put(html,
		 "<section id=\"flame\"><h2>Flame graph of the spans</h2><div class=\"card\">");
	json = begin_graph(html, "spans");
	json_array_begin(&json, "functions");
	for (const struct call_node *node = root; (node = next_shown(node, all_ns));)
		put_function(
			&json,
			&(struct function){ node->name, .id = node->id, .kind = FUNCTION_SPAN },
			html_hue(html, node->name));
	json_array_end(&json);
	json_array_begin(&json, "frames");
	for (const struct call_node *node = root; (node = next_shown(node, all_ns));)
		put_frame(&json, node->depth + 1, node->id,
			  &(struct stack_weight){ node->count,
						  (uint64_t)fmin(width_ns(node), 0x1p63) },
			  1);
	json_array_end(&json);
	end_graph(html, &json);
	html_put(
		html,
		"<p class=\"note\">Wall time in each span, over all threads. Click to zoom.</p></div></section>\n");
}
