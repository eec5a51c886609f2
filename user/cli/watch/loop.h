/* SPDX-License-Identifier: BSD-2-Clause */
/* Running a watch until it is told to stop. */
#ifndef CLI_WATCH_LOOP_H
#define CLI_WATCH_LOOP_H

#include "cli/options/options.h"

/* @call is the command line, which is parsed again with the settings file. Returns 0 or -errno. */
int watch_run(const struct command *command, const struct invocation *call,
	      struct tracer_error *error);

#endif /* CLI_WATCH_LOOP_H */
