// SPDX-License-Identifier: BSD-2-Clause
/* A cursor on a file. */
#include "ocaml/file.h"
#include "cursor/cursor.h"
#include "format/reader.h"

struct tracer_cursor *tracer_cursor_open(const char *path, const struct tracer_cursor_opts *opts,
					 struct tracer_error *error)
{
	struct tracer_cursor *cursor;
	struct source *source;

	if (!path) {
		error_usage(error, "no recording was named");
		return NULL;
	}
	cursor = cursor_new(opts, error);
	if (!cursor)
		return NULL;
	source = ocaml_file_detect(path)
			 ? ocaml_file_open(path, cursor_sink(cursor), error)
			 : reader_open(path, cursor_sink(cursor), cursor_note(cursor), error);
	if (source && !cursor_add_source(cursor, source, error))
		return cursor;
	tracer_cursor_free(cursor);
	return NULL;
}
