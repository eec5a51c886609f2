/* SPDX-License-Identifier: BSD-2-Clause */
/* One buffered file of an export, written to a sink that the caller gave. */
#ifndef EXPORT_FILE_H
#define EXPORT_FILE_H

#include <tracer/consumer.h>

#include "base/array.h"
#include "base/error.h"

#define EXPORT_FULL_BYTES (64 * KIB)

struct export_file {
	struct tracer_sink sink;
	struct buffer buffer;
};

/* Copies @sink. Returns 0 or -EINVAL. */
int export_file_init(struct export_file *output, const struct tracer_sink *sink,
		     struct tracer_error *error);
/* Opens one of the files of a format that has several. Returns 0 or -errno. */
int export_file_open(struct export_file *output, const struct tracer_export_opts *opts,
		     const char *name);
/* Hands the buffer to the sink. Returns 0 or -errno. */
int export_file_flush(struct export_file *output);

#endif /* EXPORT_FILE_H */
