/* SPDX-License-Identifier: BSD-2-Clause */
/* A kernel and a user stack as one list of frames, with stand-ins for whatever is missing. */
#ifndef STACKTREE_JOINED_STACK_H
#define STACKTREE_JOINED_STACK_H

#include <tracer/event.h>

#include "abi/stream.h"

/* For the callers that are missing, for all the frames, and for the program in a softirq. */
extern const struct tracer_frame cut_stack_frame, lost_stack_frame, interrupt_frame;

struct joined_stack {
	uint32_t size;
	uint32_t nr_kernel;						   /* they come first */
	const struct tracer_frame *frames[2 * (STACK_MAX_FRAMES + 1) + 1]; /* innermost first */
};

/* It gets at least one frame: with neither stack, the sample's is lost. */
void joined_stack_of(struct joined_stack *joined, const struct tracer_sample *sample);

#endif /* STACKTREE_JOINED_STACK_H */
