// SPDX-License-Identifier: BSD-2-Clause
/* Merging a span's samples from both sides, and choosing among the functions that changed. */
#include "diff/functions.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "diff/significance.h"
#include "stacktree/ranking.h"

#define MIN_SAMPLES 20	/* of a function, on the side where it takes longer */
#define MIN_PART 0.2	/* of the change */
#define MOST 0.7	/* of a caller's change, for its callee to be named in its place */
#define NEARLY_ALL 0.85 /* of the samples */
#define MAX_DOUBT 0.25	/* of a function's change */
#define MAX_SUSPECTS 64

struct suspect {
	const struct ranked_function *ranked;
	double extra_ns;
	uint64_t samples_under[MAX_SUSPECTS]; /* on the slower side, by the other suspect */
};

struct comparison {
	const struct sampled_side *sides;
	unsigned int slow; /* the side that takes longer */
	struct stack_tree tree;
	struct ranking ranking;
	struct suspect suspects[MAX_SUSPECTS]; /* the most extra time first */
	size_t nr_suspects;
};

static int merge_side(struct comparison *comparison, unsigned int side)
{
	const struct sampled_side *from = &comparison->sides[side];
	struct stack_node **copies =
		calloc(from->tree->nodes.size + 1, sizeof(struct stack_node *));
	struct stack_node *copy = copies ? &comparison->tree.root : NULL;

	for (size_t i = 0; copy && i < from->samples->nr_tops; i++) {
		const struct stack_node *top = from->samples->tops[i], *node = top;

		copies[top->id] = &comparison->tree.root;
		while (copy && (node = stack_node_next(node, top))) {
			struct function function = *node->function;

			function.module = "";
			copy = copies[node->parent->id];
			if (function.kind != FUNCTION_SPAN)
				copy = stack_tree_copy(&comparison->tree, copy, &function);
			copies[node->id] = copy;
			if (copy)
				stack_node_add_weight(copy, side, node->self[0]);
		}
	}
	free(copies);
	return copy ? 0 : -ENOMEM;
}

static double share(const struct comparison *comparison, const struct stack_weight *weights,
		    unsigned int side)
{
	return (double)weights[side].count / (double)comparison->sides[side].samples->count;
}

static double mean_ns(const struct comparison *comparison, const struct ranked_function *ranked,
		      unsigned int side)
{
	return share(comparison, ranked->total, side) * comparison->sides[side].on_cpu_ns;
}

static double extra_ns(const struct comparison *comparison, const struct ranked_function *ranked)
{
	return mean_ns(comparison, ranked, comparison->slow) -
	       mean_ns(comparison, ranked, !comparison->slow);
}

/* An address that only one side has may be any function of the other's build. */
static bool is_anonymous(const struct ranked_function *ranked)
{
	return ranked->function->kind == FUNCTION_MISSING ||
	       (ranked->function->unnamed && !(ranked->total[0].count && ranked->total[1].count));
}

/* What the quicker side spends more in frames without names may be any function's. */
static double doubt_ns(const struct comparison *comparison)
{
	double ns = 0;

	for (size_t i = 0; i < comparison->ranking.size; i++)
		if (is_anonymous(&comparison->ranking.functions[i]))
			ns -= extra_ns(comparison, &comparison->ranking.functions[i]);
	return fmax(ns, 0);
}

static bool stands_out(const struct comparison *comparison, const struct ranked_function *ranked,
		       double alpha)
{
	const struct sampled_side *sides = comparison->sides;
	unsigned int slow = comparison->slow;

	if (ranked->total[slow].count < MIN_SAMPLES)
		return false;
	if (ranked->self[!slow].count >= MIN_SAMPLES &&
	    fmin(share(comparison, ranked->self, 0), share(comparison, ranked->self, 1)) >=
		    NEARLY_ALL)
		return true;
	/* Each function is one more try at finding a difference in noise. */
	return share(comparison, ranked->total, slow) > share(comparison, ranked->total, !slow) &&
	       proportions_p_value((double)ranked->total[0].count, sides[0].samples->count,
				   (double)ranked->total[1].count, sides[1].samples->count) <
		       alpha / (double)comparison->ranking.size;
}

static int compare_suspects(const void *left, const void *right)
{
	const struct suspect *a = left, *b = right;

	return (a->extra_ns < b->extra_ns) - (a->extra_ns > b->extra_ns)
		       ?: strcmp(a->ranked->function->name, b->ranked->function->name);
}

static void find_suspects(struct comparison *comparison, double alpha)
{
	const struct sampled_side *sides = comparison->sides;
	double least_ns = fmax(MIN_PART * fabs(sides[1].on_cpu_ns - sides[0].on_cpu_ns),
			       doubt_ns(comparison) / MAX_DOUBT);

	for (size_t i = 0; i < comparison->ranking.size && comparison->nr_suspects < MAX_SUSPECTS;
	     i++) {
		const struct ranked_function *ranked = &comparison->ranking.functions[i];
		double ns = extra_ns(comparison, ranked);

		if (!is_anonymous(ranked) && ns >= least_ns &&
		    stands_out(comparison, ranked, alpha))
			comparison->suspects[comparison->nr_suspects++] =
				(struct suspect){ ranked, .extra_ns = ns };
	}
	qsort(comparison->suspects, comparison->nr_suspects, sizeof(struct suspect),
	      compare_suspects);
}

static struct suspect *suspect_at(struct comparison *comparison, const struct stack_node *node)
{
	for (size_t i = 0; i < comparison->nr_suspects; i++)
		if (comparison->suspects[i].ranked->function == node->function)
			return &comparison->suspects[i];
	return NULL;
}

/* Of a recursion only the outermost call counts. */
static void count_callers(struct comparison *comparison, const struct stack_node *node)
{
	struct suspect *callee = suspect_at(comparison, node);
	bool above[MAX_SUSPECTS] = { false };

	if (!callee)
		return;
	for (const struct stack_node *outer = node->parent; outer; outer = outer->parent) {
		const struct suspect *caller = suspect_at(comparison, outer);

		if (caller == callee)
			return;
		if (caller)
			above[caller - comparison->suspects] = true;
	}
	for (size_t i = 0; i < comparison->nr_suspects; i++)
		callee->samples_under[i] += above[i] ? node->total[comparison->slow].count : 0;
}

static bool calls(const struct comparison *comparison, size_t caller, size_t callee)
{
	const struct suspect *suspect = &comparison->suspects[callee];

	return (double)suspect->samples_under[caller] >=
	       MOST * (double)suspect->ranked->total[comparison->slow].count;
}

static bool accounts_for(const struct comparison *comparison, size_t callee, size_t caller)
{
	return calls(comparison, caller, callee) &&
	       comparison->suspects[callee].extra_ns >=
		       MOST * comparison->suspects[caller].extra_ns;
}

/* Whether no callee says it better, and it is not a part of what was named already. */
static bool is_news(const struct comparison *comparison, size_t index, const bool *named)
{
	for (size_t i = 0; i < comparison->nr_suspects; i++)
		if (accounts_for(comparison, i, index) || (named[i] && calls(comparison, i, index)))
			return false;
	return true;
}

static const char *outermost_caller(const struct comparison *comparison, size_t index)
{
	size_t outermost = index;

	for (size_t i = 0; i < comparison->nr_suspects; i++)
		if (accounts_for(comparison, index, i) && calls(comparison, i, outermost))
			outermost = i;
	return outermost == index ? NULL : comparison->suspects[outermost].ranked->function->name;
}

static bool keep_text(struct intern_set *texts, const char **text)
{
	const struct interned *kept = *text ? intern_add(texts, *text, strlen(*text)) : NULL;

	if (kept)
		*text = kept->text;
	return kept || !*text;
}

static int choose(struct comparison *comparison, struct intern_set *texts,
		  struct diff_functions *found)
{
	const struct stack_node *root = &comparison->tree.root;
	bool named[MAX_SUSPECTS] = { false };

	for (const struct stack_node *node = root; (node = stack_node_next(node, root));)
		count_callers(comparison, node);
	for (size_t i = 0; i < comparison->nr_suspects && found->size < DIFF_MAX_FUNCTIONS; i++) {
		const struct ranked_function *ranked = comparison->suspects[i].ranked;
		struct diff_function function = {
			ranked->function->name,
			outermost_caller(comparison, i),
			{ ranked->total[0].count, ranked->total[1].count },
			{ mean_ns(comparison, ranked, 0), mean_ns(comparison, ranked, 1) },
		};

		named[i] = is_news(comparison, i, named);
		if (!named[i])
			continue;
		if (!keep_text(texts, &function.name) || !keep_text(texts, &function.caller))
			return -ENOMEM;
		found->items[found->size++] = function;
	}
	return 0;
}

int diff_find_functions(const struct sampled_side sides[STACK_POOLS], double alpha,
			struct intern_set *texts, struct diff_functions *found)
{
	struct comparison comparison = { sides, .slow = sides[1].on_cpu_ns > sides[0].on_cpu_ns };
	const struct stack_node *root = &comparison.tree.root;
	int err = merge_side(&comparison, 0) ?: merge_side(&comparison, 1);

	if (!err)
		err = stack_tree_rank(&comparison.tree, &root, 1, &comparison.ranking);
	if (!err) {
		find_suspects(&comparison, alpha);
		err = choose(&comparison, texts, found);
	}
	free(comparison.ranking.functions);
	stack_tree_release(&comparison.tree);
	return err;
}
