/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the stacks of CPU samples beyond their events, each once, within a limit. */
#ifndef EXPLAIN_CODE_SAMPLED_STACKS_H
#define EXPLAIN_CODE_SAMPLED_STACKS_H

#include "explain/store.h"

struct sampled_stack {
	struct tracer_sample sample; /* only its flags and its stacks */
	enum tail_kernel_work work;
	const char *syscall;
	/*
	 * Small and dense numbers, innermost first: one for the kernel's work if there is any, then
	 * one for each user frame's function. Work that is not the program's has no frames, and a
	 * lost stack has nothing.
	 */
	uint32_t nr_functions;
	uint32_t functions[];
};

/* Zeroed is empty. All but @functions are by the ids of one cursor. */
struct sampled_stacks {
	struct map samples;
	struct map stacks;
	struct map frames;
	struct intern_set functions;
	size_t bytes;
};

/* Never NULL: past the limit, it gives a lost stack. */
const struct sampled_stack *sampled_stack_keep(struct sampled_stacks *kept, struct store *store,
					       const struct tracer_sample *sample);
void sampled_stacks_release(struct sampled_stacks *kept);

/* The frame of functions[@index], or NULL if that is the kernel's work. */
static inline const struct tracer_frame *sampled_frame(const struct sampled_stack *stack,
						       uint32_t index)
{
	return stack->work && !index ? NULL
				     : stack->sample.user_frames->frames[index - !!stack->work];
}

#endif /* EXPLAIN_CODE_SAMPLED_STACKS_H */
