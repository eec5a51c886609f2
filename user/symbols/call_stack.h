/* SPDX-License-Identifier: BSD-2-Clause */
/* A stack while it is being unwound and named. */
#ifndef SYMBOLS_CALL_STACK_H
#define SYMBOLS_CALL_STACK_H

#include "symbols/snapshot.h"

#define CALL_STACK_MAX_FRAMES 256
#define CALL_STACK_TEXT_BYTES (128 * KIB)

struct call_frame {
	struct tracer_frame frame;
	struct registers registers; /* by which a runtime can tell which of its frames go here */
};

struct call_stack {
	size_t size;
	bool whole; /* it reaches the thread's entry point */
	const char *advice;
	struct call_frame frames[CALL_STACK_MAX_FRAMES]; /* innermost first */
	size_t text_bytes;
	char text[CALL_STACK_TEXT_BYTES];
	struct tracer_stack public;
	const struct tracer_frame *pointers[CALL_STACK_MAX_FRAMES];
};

void call_stack_clear(struct call_stack *stack);
/* A copy that lasts until the stack is cleared; NULL if @text is empty, or there is no room. */
const char *call_stack_keep(struct call_stack *stack, const char *text);
/*
 * Puts @count frames in place of the @nr_old at @index. If they do not all fit, the outermost go,
 * and it returns false.
 */
bool call_stack_splice(struct call_stack *stack, size_t index, size_t nr_old,
		       const struct call_frame *frames, size_t count);
const struct tracer_stack *call_stack_finish(struct call_stack *stack);

static inline bool call_stack_push(struct call_stack *stack, const struct call_frame *frame)
{
	return call_stack_splice(stack, stack->size, 0, frame, 1);
}

#endif /* SYMBOLS_CALL_STACK_H */
