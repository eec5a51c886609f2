/* SPDX-License-Identifier: BSD-2-Clause */
/* A recording as a source of records. */
#ifndef FORMAT_READER_H
#define FORMAT_READER_H

#include "base/array.h"
#include "format/source.h"

/*
 * Opens the file, and puts its info into @sink. Its note, if it has one, is added to
 * @note, which may be NULL. Returns NULL on failure.
 */
struct source *reader_open(const char *path, struct record_sink *sink, struct buffer *note,
			   struct tracer_error *error);

#endif /* FORMAT_READER_H */
