// SPDX-License-Identifier: BSD-2-Clause
/*
 * A person tells a stack by four frames at most: where slow instances part from typical ones, the
 * innermost function of the program's own, the library function that it called, and the hot one.
 */
#include "explain/code/call_path.h"

#include <string.h>

#include "base/match.h"
#include "base/util.h"

#define MAX_STEPS 256
#define NO_STEP UINT32_MAX

/* The frames that most samples have on their way to the hot one, innermost first. */
struct steps {
	const struct sampled_stack *stack;
	uint32_t index[MAX_STEPS]; /* in stack->functions */
	bool chosen[MAX_STEPS];
	uint32_t count;
	bool managed; /* a runtime runs the program, so native code is not its own */
};

/* A shared library, or a language's own library or runtime. It only steers what is shown. */
static bool is_library(const struct tracer_frame *frame)
{
	static const char *const names[] = {
		"std::",    "__gnu_cxx::", "core::", "alloc::", "<core::", "<alloc::", "<std::",
		"runtime.", "syscall.",	   "java.",  "jdk.",	"sun.",	   "_start",   NULL,
	};
	static const char *const files[] = { "/usr/include/", "/usr/lib/", "node:", "<frozen",
					     NULL };

	if (starts_with_any(frame->name, names))
		return true;
	if (frame->file &&
	    (starts_with_any(frame->file, files) || strstr(frame->file, "/lib/python")))
		return true;
	return frame->kind == TRACER_FRAME_NATIVE && frame->binary &&
	       (strstr(basename(frame->binary->path), ".so") || frame->binary->path[0] == '[');
}

static bool is_in_libc(const struct tracer_frame *frame)
{
	static const char *const libc[] = { "libc.so", "libm.so", "ld-", "[vdso", NULL };

	return frame && frame->binary && starts_with_any(basename(frame->binary->path), libc);
}

bool frame_tells(const struct tracer_frame *frame, const struct tracer_frame *caller)
{
	static const char *const cpython[] = { "Py", "_Py", NULL };

	return frame->name && !(is_in_libc(frame) && is_in_libc(caller)) &&
	       !(frame->kind == TRACER_FRAME_NATIVE && starts_with_any(frame->name, cpython));
}

static const struct tracer_frame *frame_at(const struct steps *steps, uint32_t step)
{
	return sampled_frame(steps->stack, steps->index[step]);
}

static bool is_own(const struct steps *steps, uint32_t step)
{
	const struct tracer_frame *frame = frame_at(steps, step);

	return frame->name && !is_library(frame) &&
	       !(steps->managed && frame->kind == TRACER_FRAME_NATIVE);
}

/* A function that recurses is one step. */
static void find_steps(struct steps *steps, uint32_t hot, const uint8_t *roles)
{
	const struct sampled_stack *stack = steps->stack;

	for (uint32_t i = hot; i < stack->nr_functions && steps->count < MAX_STEPS; i++) {
		bool skip = !roles[stack->functions[i]] || !sampled_frame(stack, i);

		for (uint32_t j = 0; j < steps->count && !skip; j++)
			skip = stack->functions[steps->index[j]] == stack->functions[i];
		if (skip)
			continue;
		steps->index[steps->count++] = i;
		steps->managed |= sampled_frame(stack, i)->kind >= TRACER_FRAME_PYTHON;
	}
}

/* The innermost step of the program's own; failing that, the innermost with a name. */
static uint32_t find_own(const struct steps *steps)
{
	for (uint32_t step = 0; step < steps->count; step++)
		if (is_own(steps, step))
			return step;
	for (uint32_t step = 0; step < steps->count; step++)
		if (frame_at(steps, step)->name)
			return step;
	return 0;
}

/* Where slow instances part from typical ones. If they do not, a lone frame gets its caller. */
static uint32_t find_first(const struct steps *steps, uint32_t own, const uint8_t *roles)
{
	const uint32_t *functions = steps->stack->functions;

	for (uint32_t step = steps->count - 1; step > own; step--)
		if (roles[functions[steps->index[step]]] == ROLE_DISTINCT && is_own(steps, step))
			return step;
	for (uint32_t step = 0; step <= own; step++)
		if (roles[functions[steps->index[step]]] == ROLE_DISTINCT)
			return own;
	for (uint32_t step = 1; !own && step < steps->count; step++)
		if (is_own(steps, step))
			return step;
	return own;
}

static void choose_steps(struct steps *steps, const uint8_t *roles)
{
	uint32_t own = find_own(steps), first = find_first(steps, own, roles);
	uint32_t called = NO_STEP, count = 0;

	for (uint32_t step = 0; step < own; step++)
		if (frame_tells(frame_at(steps, step), NULL))
			called = step;
	steps->chosen[first] = steps->chosen[own] = true;
	if (called != NO_STEP)
		steps->chosen[called] = true;
	if (called == NO_STEP || frame_tells(frame_at(steps, 0), frame_at(steps, called)))
		steps->chosen[0] = true;
	for (uint32_t step = 0; step <= first; step++)
		count += steps->chosen[step];
	for (uint32_t step = own + 1; step < first && count < TAIL_MAX_FRAMES; step++) {
		steps->chosen[step] = frame_tells(frame_at(steps, step), NULL);
		count += steps->chosen[step];
	}
}

void call_path_choose(const struct sampled_stack *stack, uint32_t hot, const uint8_t *roles,
		      struct tail_call_path *path, uint32_t shown[TAIL_MAX_FRAMES])
{
	struct steps steps = { .stack = stack };
	uint32_t caller = 0;

	if (!sampled_frame(stack, hot)) {
		path->kernel = stack->work;
		path->syscall = stack->syscall;
	}
	find_steps(&steps, hot, roles);
	if (!steps.count)
		return;
	choose_steps(&steps, roles);
	for (uint32_t step = steps.count; step--;) {
		if (!steps.chosen[step])
			continue;
		shown[path->nr_frames] = stack->functions[steps.index[step]];
		path->frames[path->nr_frames++] =
			(struct tail_frame){ .frame = frame_at(&steps, step),
					     .own = is_own(&steps, step),
					     .indirect = caller > steps.index[step] + 1 };
		caller = steps.index[step];
	}
}
