// SPDX-License-Identifier: BSD-2-Clause
/* Building a stack in fixed memory. */
#include "symbols/call_stack.h"

#include <string.h>

void call_stack_clear(struct call_stack *stack)
{
	stack->size = stack->text_bytes = 0;
	stack->whole = false;
	stack->advice = NULL;
}

const char *call_stack_keep(struct call_stack *stack, const char *text)
{
	char *copy = stack->text + stack->text_bytes;
	size_t size = strlen(text) + 1;

	if (!*text || size > sizeof(stack->text) - stack->text_bytes)
		return NULL;
	stack->text_bytes += size;
	return memcpy(copy, text, size);
}

bool call_stack_splice(struct call_stack *stack, size_t index, size_t nr_old,
		       const struct call_frame *frames, size_t count)
{
	size_t wanted = stack->size - nr_old + count;
	struct call_frame *place = stack->frames + index;

	stack->size = min_u64(wanted, CALL_STACK_MAX_FRAMES);
	count = min_u64(count, stack->size - index);
	memmove(place + count, place + nr_old, (stack->size - index - count) * sizeof(*place));
	if (count)
		memcpy(place, frames, count * sizeof(*place));
	stack->whole &= stack->size == wanted;
	return stack->size == wanted;
}

const struct tracer_stack *call_stack_finish(struct call_stack *stack)
{
	for (size_t i = 0; i < stack->size; i++)
		stack->pointers[i] = &stack->frames[i].frame;
	stack->public = (struct tracer_stack){ .flags = stack->whole ? 0 : TRACER_STACK_CUT,
					       .nr_frames = (uint32_t)stack->size,
					       .frames = stack->pointers,
					       .advice = stack->advice };
	return &stack->public;
}
