// SPDX-License-Identifier: BSD-2-Clause
/* Lets the command link against a library that lacks a kind of cursor. */
#include <tracer/probes.h>

#include "base/error.h"

__attribute__((weak)) int tracer_list(const struct tracer_list_opts *opts, tracer_probe_fn fn,
				      void *ctx, struct tracer_error *error)
{
	(void)opts;
	(void)fn;
	(void)ctx;
	return error_set(error, ENOSYS, "this build cannot list probes");
}

__attribute__((weak)) int tracer_check(const struct tracer_check_opts *opts, tracer_finding_fn fn,
				       void *ctx, struct tracer_error *error)
{
	(void)opts;
	(void)fn;
	(void)ctx;
	return error_set(error, ENOSYS, "this build cannot check the machine");
}
