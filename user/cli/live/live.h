/* SPDX-License-Identifier: BSD-2-Clause */
/* One live trace, from attaching to the summary. */
#ifndef CLI_LIVE_LIVE_H
#define CLI_LIVE_LIVE_H

#include "cli/live/args.h"

/* Traces args->pids, or else the command @argv. Returns an exit status, or -errno. */
int live_run(const struct trace_args *args, char **argv, struct tracer_error *error);

/* What takes the place of the live table and the summary: it reads the recording at @path. */
struct recording_reader {
	int (*read)(const char *path, const void *ctx, struct tracer_error *error);
	const void *ctx;
};

/* The same, with a progress bar. Without args->output the recording is temporary. */
int live_record(const struct trace_args *args, char **argv, const struct recording_reader *reader,
		struct tracer_error *error);

#endif /* CLI_LIVE_LIVE_H */
