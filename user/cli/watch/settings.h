/* SPDX-License-Identifier: BSD-2-Clause */
/* The options of `tracer watch`, from its command line and from the file that --config names. */
#ifndef CLI_WATCH_SETTINGS_H
#define CLI_WATCH_SETTINGS_H

#include "cli/live/args.h"
#include "telemetry/telemetry.h"

struct watch_args {
	struct trace_args trace;
	const char *dir;
	const char *exec;
	const char *config;
	struct telemetry_opts telemetry;
};

struct settings {
	const struct watch_args *args;
	const struct command *command;
	struct invocation call;
	struct string_list words; /* the file's lines as options, which @args points into */
};

/* Parses the file that @call names, if any, and then @call's words. Release it even on failure. */
int settings_load(struct settings *settings, const struct command *command,
		  const struct invocation *call, struct tracer_error *error);
void settings_release(struct settings *settings);

/* Calls @fn with the name of each option that one file sets otherwise than the other. */
void settings_each_change(const struct settings *a, const struct settings *b,
			  void (*fn)(const char *option, void *ctx), void *ctx);

#endif /* CLI_WATCH_SETTINGS_H */
