/* SPDX-License-Identifier: BSD-2-Clause */
/* Where an export goes: one file, or the directory of a CTF trace. */
#ifndef CLI_OUTPUT_DESTINATION_H
#define CLI_OUTPUT_DESTINATION_H

#include "cli/output/output.h"

/* Set @path and @input, as for output_open(), and zero the rest. */
struct destination {
	const char *path;
	const char *input;
	struct output files[TRACER_EXPORT_MAX_FILES];
	size_t nr_files;
	struct tracer_error error; /* why one could not be opened */
};

/* Opens @files[0]. What is @binary may not go to a terminal. */
int destination_open_file(struct destination *to, bool binary, struct tracer_error *error);
int destination_open_directory(struct destination *to, struct tracer_error *error);
/* For tracer_export_opts.open; @ctx is the destination. */
int destination_sink(const char *name, struct tracer_sink *sink, void *ctx);
/* Returns @err, the export's result, unless a file has its own failure, which names it. */
int destination_close(struct destination *to, int err, struct tracer_error *error);

#endif /* CLI_OUTPUT_DESTINATION_H */
