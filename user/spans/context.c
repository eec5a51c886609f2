// SPDX-License-Identifier: BSD-2-Clause
/* Giving up the spans that a fibre or a jump has left behind. */
#include "spans/context.h"

#include "spans/run.h"

static bool stack_step(struct spans *spans, struct thread_spans *thread, uint64_t flags)
{
	struct span_stack *stack = &thread->stack;

	/* It was there already when the trace began, or the news was lost. */
	if (flags & STACK_FROM_FIBRE && !thread->crossing.on_fibre) {
		for (uint32_t depth = 0; depth < stack->depth; depth++)
			stack->spans[depth].on_fibre = true;
		thread->crossing.on_fibre = true;
	}
	if (flags & STACK_FROM_FIBRE && stack->depth && span_stack_top(stack)->on_fibre) {
		spans->crossing.pairs[span_stack_top(stack)->pair_key].nr_suspended++;
		spans_give_up(spans, thread, TRACER_SPAN_ABANDONED);
		return false;
	}
	thread->crossing.on_fibre = flags & STACK_TO_FIBRE;
	return true;
}

static bool left_step(struct spans *spans, struct thread_spans *thread, uint64_t id)
{
	uint32_t depth = thread->stack.depth;

	while (depth && thread->stack.spans[depth - 1].site->id != id)
		depth--;
	if (!depth)
		return true;
	if (depth < thread->stack.depth)
		return spans_unwind(spans, thread, TRACER_SPAN_ABANDONED);
	spans_give_up_left(spans, thread);
	return true;
}

static bool kind_step(struct spans *spans, struct thread_spans *thread, uint64_t kind,
		      uint64_t value)
{
	switch (kind) {
	case CONTEXT_STACK:
		return stack_step(spans, thread, value);
	case CONTEXT_LEFT:
		return left_step(spans, thread, value);
	case CONTEXT_SHARED:
		crossing_doubt_from(&spans->crossing, &thread->crossing, thread->stack.depth - 1);
		return true;
	case CONTEXT_STRAY_END:
		crossing_expect_stray(&thread->crossing, value ? DOUBT_INSIDE : DOUBT_FIGURES);
		return true;
	case CONTEXT_LONE_END:
		crossing_expect_stray(&thread->crossing, DOUBT_NONE);
		return true;
	default:
		return true;
	}
}

bool context_step(struct spans *spans, struct thread_spans *thread, uint64_t kind, uint64_t value)
{
	struct span run;
	bool lifted = run_lift_loose(&spans->async, thread, &run);
	bool done = kind_step(spans, thread, kind, value);

	if (lifted)
		run_put_back(thread, &run);
	return done;
}
