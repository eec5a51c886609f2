// SPDX-License-Identifier: BSD-2-Clause
/* One buffered file of an export, written to a sink that the caller gave. */
#include "export/file.h"

/* A caller's function should fail with -errno, but any other number must not pass for success. */
static int as_errno(int result)
{
	return result > 0 ? -EIO : result;
}

int export_file_init(struct export_file *output, const struct tracer_sink *sink,
		     struct tracer_error *error)
{
	int err = opts_copy(&output->sink, sizeof(output->sink), sink, error);

	if (err || output->sink.write)
		return err;
	error_usage(error, "the export has nowhere to go");
	error_remedy(error, "give it a sink with a write function");
	return -EINVAL;
}

int export_file_flush(struct export_file *output)
{
	size_t size = output->buffer.size;

	output->buffer.size = 0;
	return size ? as_errno(output->sink.write(output->buffer.data, size, output->sink.ctx)) : 0;
}

int export_file_open(struct export_file *output, const struct tracer_export_opts *opts,
		     const char *name)
{
	TRACER_OPTS(tracer_sink, sink, .write = NULL);
	int err = as_errno(opts->open(name, &sink, opts->open_ctx));

	return err ? err : export_file_init(output, &sink, NULL);
}
