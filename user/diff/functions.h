/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The functions behind a change in a span's time on the CPU. A function's time is its share of the
 * samples times that measured time, so the two sides may have been sampled at different rates.
 *
 * It is named only if its share grew by more than chance, since on a slower machine every function
 * takes longer; or if the span does next to nothing else. Functions are matched by name alone,
 * because binaries get renamed.
 */
#ifndef DIFF_FUNCTIONS_H
#define DIFF_FUNCTIONS_H

#include "stats/hottest.h"

#define DIFF_MAX_FUNCTIONS 3

/* The pairs are before and after. */
struct diff_function {
	const char *name;
	const char *caller; /* the outermost function that changed with it, or NULL */
	uint64_t samples[STACK_POOLS];
	double mean_ns[STACK_POOLS]; /* in one instance, with what it calls */
};

struct diff_functions {
	struct diff_function items[DIFF_MAX_FUNCTIONS]; /* the largest change first */
	size_t size;
};

struct sampled_side {
	const struct stack_tree *tree;
	const struct span_samples *samples; /* there are some */
	double on_cpu_ns;		    /* the mean */
};

/* The names are kept in @texts. Returns 0 or -ENOMEM. */
int diff_find_functions(const struct sampled_side sides[STACK_POOLS], double alpha,
			struct intern_set *texts, struct diff_functions *found);

#endif /* DIFF_FUNCTIONS_H */
