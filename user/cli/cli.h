/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a subcommand is. Each has a file that defines its struct command, and a line in main.c.
 * Results go to standard output (see output.h), and all else to standard error.
 */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "base/error.h"
#include "cli/options.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2,
	STATUS_REGRESSION = 3,
};

/* A parsed command line. */
struct invocation {
	void *args; /* command.args_bytes, zeroed and then filled in by the options */
	char **operands;
	size_t nr_operands;
	char **launch; /* what follows "--" if command.launches, or NULL */
	struct tracer_filter filter;
	bool help;
};

struct command {
	const char *name;     /* empty for the one that traces */
	const char *operands; /* as --help shows them */
	const char *summary;
	const struct cli_option *options; /* ends with a zeroed entry */
	size_t args_bytes;
	size_t min_operands;
	size_t max_operands;
	bool filters; /* it also takes --from, --to, --tid, --name and --slower-than */
	bool launches;
	/* Returns an exit status, or -errno with @error filled in, for main() to print. */
	int (*run)(const struct invocation *call, struct tracer_error *error);
};

extern const struct command trace_command;
extern const struct command report_command;
extern const struct command diff_command;
extern const struct command explain_command;
extern const struct command export_command;
extern const struct command list_command;
extern const struct command check_command;

/* Prints "tracer: " and a line on standard error, made safe for a terminal. */
void cli_say(const char *fmt, ...) PRINTF_LIKE(1, 2);
/* Prints the cause and the remedy, and returns the exit status for them. */
int cli_print_error(const struct tracer_error *error);
/* A tracer_notice_fn that prints. It ignores @ctx. */
void cli_notice(enum tracer_notice_level level, const char *message, void *ctx);

#endif /* CLI_CLI_H */
