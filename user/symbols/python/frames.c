// SPDX-License-Identifier: BSD-2-Clause
/*
 * One call of _PyEval_EvalFrameDefault() runs any number of Python frames. It is found by the
 * address of a local variable, and not by its name, which its cold part lacks in a stripped file.
 */
#include "symbols/python/frames.h"

#include <string.h>

#define EVALUATOR "_PyEval_EvalFrameDefault"

struct placing {
	struct call_stack *stack;
	size_t next; /* the frames before this one are settled */
	bool has_placed;
	void (*name)(const struct python_frame *from, struct tracer_frame *frame, void *ctx);
	void *ctx;
};

static bool is_evaluator(const struct tracer_frame *frame)
{
	return frame->name && !strncmp(frame->name, EVALUATOR, strlen(EVALUATOR));
}

/* These give an index, or the stack's size. */
static size_t find_by_name(const struct placing *placing)
{
	size_t i = placing->next;

	while (i < placing->stack->size && !is_evaluator(&placing->stack->frames[i].frame))
		i++;
	return i;
}

static size_t find_by_variable(const struct placing *placing, uint64_t address)
{
	const struct call_stack *stack = placing->stack;

	for (size_t i = placing->next; i < stack->size; i++) {
		const struct call_frame *frame = &stack->frames[i];

		if (!frame->registers.sp || frame->registers.sp > address)
			continue;
		/* Where the last one ends is not known. */
		if (i + 1 < stack->size ? address < frame[1].registers.sp
					: is_evaluator(&frame->frame))
			return i;
	}
	return stack->size;
}

/* A program that has the interpreter linked into it has functions of its own in that file. */
static bool is_only_python(const struct tracer_binary *binary)
{
	return binary && binary->path && strstr(basename(binary->path), "python");
}

/* Between two Python functions, the interpreter's frames only pass the call on. */
static size_t drop_glue(struct placing *placing, size_t evaluator)
{
	struct call_frame *frames = placing->stack->frames;
	const struct tracer_binary *interpreter = frames[evaluator].frame.binary;
	size_t kept = placing->next;

	if (!placing->has_placed || !is_only_python(interpreter))
		return evaluator;
	for (size_t i = kept; i < evaluator; i++)
		if (frames[i].frame.binary != interpreter || is_evaluator(&frames[i].frame))
			frames[kept++] = frames[i];
	call_stack_splice(placing->stack, kept, evaluator - kept, NULL, 0);
	return kept;
}

static void insert(struct placing *placing, const struct python_frame *from, size_t count)
{
	struct call_frame frames[PYTHON_MAX_FRAMES];

	for (size_t i = 0; i < count; i++) {
		frames[i] = (struct call_frame){ .frame.kind = TRACER_FRAME_PYTHON };
		placing->name(&from[i], &frames[i].frame, placing->ctx);
	}
	call_stack_splice(placing->stack, placing->next, 0, frames, count);
	placing->next = min_u64(placing->next + count, placing->stack->size);
	placing->has_placed = true;
}

/* With -X perf, each evaluator is called by a stub that the perf map names after its function. */
static bool is_perf_stub(const struct tracer_frame *frame)
{
	return frame->kind == TRACER_FRAME_JIT && frame->name && !strncmp(frame->name, "py::", 4);
}

/* What was inlined into the evaluator goes with it. */
static void replace(struct placing *placing, size_t evaluator, const struct python_frame *from,
		    size_t count)
{
	struct call_stack *stack = placing->stack;
	size_t first = drop_glue(placing, evaluator), end = first + 1;

	while (first > placing->next && stack->frames[first - 1].frame.flags & TRACER_FRAME_INLINED)
		first--;
	if (end < stack->size && is_perf_stub(&stack->frames[end].frame))
		end++;
	call_stack_splice(stack, first, end - first, NULL, 0);
	placing->next = first;
	insert(placing, from, count);
}

/* Python's frames go on where the native ones are cut. An unknown frame stands for those missing.
 */
static void append(struct placing *placing, const struct python_frame *from, size_t count)
{
	call_stack_push(placing->stack, &(struct call_frame){ 0 });
	placing->next = placing->stack->size;
	insert(placing, from, count);
}

static void place_run(struct placing *placing, const struct python_frame *from, size_t count)
{
	size_t evaluator = find_by_variable(placing, from[count].address);

	if (evaluator < placing->stack->size)
		replace(placing, evaluator, from, count);
	else if (!placing->stack->whole)
		append(placing, from, count);
}

/* The chain has no room for their evaluator, or for their callers. */
static void place_last_run(struct placing *placing, const struct python_frame *from, size_t count)
{
	size_t evaluator = find_by_name(placing);

	if (evaluator < placing->stack->size)
		replace(placing, evaluator, from, count);
	else if (count)
		append(placing, from, count);
	placing->stack->size = placing->next;
	placing->stack->whole = false;
}

void python_place_frames(struct call_stack *stack, const struct python_chain *chain,
			 void (*name)(const struct python_frame *from, struct tracer_frame *frame,
				      void *ctx),
			 void *ctx)
{
	struct placing placing = { .stack = stack, .name = name, .ctx = ctx };
	size_t first = 0;

	for (size_t i = 0; i < chain->nr_frames; i++) {
		if (chain->frames[i].instruction != PYTHON_EVALUATOR)
			continue;
		if (i > first)
			place_run(&placing, &chain->frames[first], i - first);
		first = i + 1;
	}
	/* Otherwise, frames that lead to no evaluator were caught as their links were changing. */
	if (chain->too_deep)
		place_last_run(&placing, &chain->frames[first], chain->nr_frames - first);
}
