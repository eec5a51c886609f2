/* SPDX-License-Identifier: BSD-2-Clause */
/* The CPU samples of one cause in slow instances and in typical ones, pooled for comparison. */
#ifndef EXPLAIN_CODE_POOL_H
#define EXPLAIN_CODE_POOL_H

#include "explain/compare/clues.h"

enum pool_side {
	POOL_SLOW,
	POOL_TYPICAL,
	NR_POOL_SIDES,
};

struct pooled_sample {
	const struct sampled_stack *stack;
	uint32_t number;
	uint16_t instance;
	uint8_t side;
	bool named; /* a call path that was found already holds it */
};

/* The charges whose samples are pooled. */
struct charge_filter {
	bool (*admits)(const struct charge *charge, const void *ctx);
	const void *ctx;
};

struct pool {
	struct pooled_sample *samples; /* for the caller to free */
	size_t size, capacity;
	bool of_culprit;	       /* then there is no typical side */
	uint32_t count[NR_POOL_SIDES]; /* of @samples */
	/* The same instances' samples of any cause, thinned alike. */
	uint32_t count_anywhere[NR_POOL_SIDES];
	double ns[NR_POOL_SIDES]; /* the cause's measured time in an instance */
	/* Of the slow instances, before thinning: the samples, and what their time should give. */
	uint64_t taken;
	double due;
	uint32_t nr_sampled; /* the instances with any */
};

/* Pools the samples of @affected, which are among @all. */
struct pool pool_gather(const struct comparison *all, const struct comparison *affected,
			struct charge_filter filter, bool of_culprit);
/* Fills the tree of a subject's result. */
void pool_plant_tree(const struct comparison *all, struct stack_tree *tree);

#endif /* EXPLAIN_CODE_POOL_H */
