/* SPDX-License-Identifier: BSD-2-Clause */
/* Picks, of the functions that lead to a hot one, the few that tell what is going on. */
#ifndef EXPLAIN_CODE_CALL_PATH_H
#define EXPLAIN_CODE_CALL_PATH_H

#include "explain/code/sampled_stacks.h"

/* What is known of a function in a stack. */
enum path_role {
	ROLE_NONE,     /* most samples get to the hot function without it */
	ROLE_SHARED,   /* with typical instances */
	ROLE_DISTINCT, /* typical instances are hardly ever in it */
};

/*
 * Whether it adds anything to the name of @caller, which may be NULL. An address does not, nor do
 * the insides of libc, nor CPython's C API, which mostly passes calls on.
 */
bool frame_tells(const struct tracer_frame *frame, const struct tracer_frame *caller);

/*
 * Fills in the frames and the kernel's work of @path from @stack, whose functions[@hot] is the hot
 * one. @roles is by the function's number. Leaves the number of each frame's function in @shown.
 */
void call_path_choose(const struct sampled_stack *stack, uint32_t hot, const uint8_t *roles,
		      struct tail_call_path *path, uint32_t shown[TAIL_MAX_FRAMES]);

#endif /* EXPLAIN_CODE_CALL_PATH_H */
