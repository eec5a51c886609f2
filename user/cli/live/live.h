/* SPDX-License-Identifier: BSD-2-Clause */
/* One live trace, from attaching to the summary. */
#ifndef CLI_LIVE_LIVE_H
#define CLI_LIVE_LIVE_H

#include "cli/live/args.h"

/* Traces args->pids, or else the command @argv. Returns an exit status, or -errno. */
int live_run(const struct trace_args *args, char **argv, struct tracer_error *error);

#endif /* CLI_LIVE_LIVE_H */
