// SPDX-License-Identifier: BSD-2-Clause
/* Lets the command link against a library that lacks a kind of cursor. */
#include "base/error.h"

__attribute__((weak)) struct tracer_cursor *
tracer_cursor_attach(const struct tracer_attach_opts *attach, const struct tracer_cursor_opts *opts,
		     struct tracer_error *error)
{
	(void)attach;
	(void)opts;
	error_set(error, ENOSYS, "this build cannot attach");
	return NULL;
}
