// SPDX-License-Identifier: BSD-2-Clause
/* A cursor on other processes. */
#include "capture/capture.h"
#include "cursor/cursor.h"

struct tracer_cursor *tracer_cursor_attach(const struct tracer_attach_opts *given,
					   const struct tracer_cursor_opts *opts,
					   struct tracer_error *error)
{
	struct tracer_attach_opts attach;
	struct tracer_cursor *cursor;
	struct capture *capture;

	if (opts_copy(&attach, sizeof(attach), given, error))
		return NULL;
	cursor = cursor_new(opts, error);
	capture = cursor ? capture_open(&attach, &cursor->sink, error) : NULL;
	if (!capture || cursor_add_source(cursor, &capture->source, error)) {
		tracer_cursor_free(cursor);
		return NULL;
	}
	cursor->info.child = capture->launch.pid;
	return cursor;
}
