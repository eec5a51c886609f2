// SPDX-License-Identifier: BSD-2-Clause
/* A kernel and a user stack as one list of frames. */
#include "stacktree/joined_stack.h"

const struct tracer_frame cut_stack_frame = { .name = "[cut stack]" };
const struct tracer_frame lost_stack_frame = { .name = "[lost stack]" };
const struct tracer_frame interrupt_frame = { .name = "[interrupt]" };

static void append(struct joined_stack *joined, const struct tracer_stack *stack)
{
	if (!stack)
		return;
	for (uint32_t i = 0; i < stack->nr_frames && i < STACK_MAX_FRAMES; i++)
		joined->frames[joined->size++] = stack->frames[i];
	if (stack->flags & TRACER_STACK_CUT || stack->nr_frames > STACK_MAX_FRAMES)
		joined->frames[joined->size++] = &cut_stack_frame;
	else if (!stack->nr_frames && (!joined->size || joined->frames[0] != &lost_stack_frame))
		joined->frames[joined->size++] = &lost_stack_frame;
}

void joined_stack_of(struct joined_stack *joined, const struct tracer_sample *sample)
{
	joined->size = 0;
	append(joined, sample->kernel_frames);
	joined->nr_kernel = sample->kernel_frames ? sample->kernel_frames->nr_frames : 0;
	append(joined, sample->user_frames);
	if (!joined->size)
		joined->frames[joined->size++] = &lost_stack_frame;
	if (sample->flags & TRACER_SAMPLE_INTERRUPT)
		joined->frames[joined->size++] = &interrupt_frame;
}
