/* SPDX-License-Identifier: BSD-2-Clause */
/* Option tables: one line in a table gives an option its parsing, its errors and its help. */
#ifndef CLI_OPTIONS_OPTIONS_H
#define CLI_OPTIONS_OPTIONS_H

#include "cli/options/values.h"

struct cli_option {
	const char *name;  /* without the dashes */
	char letter;	   /* or 0 */
	const char *value; /* what --help calls it; NULL if it takes none */
	/* One of values.h, or the command's own. Without a value, @text is NULL. */
	value_parser parse;
	size_t offset; /* of @dest in the command's arguments */
	const char *help;
};

/* A parsed command line. */
struct invocation {
	void *args;   /* command.args_bytes, zeroed and then filled in by the options */
	char **words; /* all that it was parsed from */
	char **operands;
	size_t nr_operands;
	char **launch; /* what follows "--" if command.launches, or NULL */
	struct tracer_filter filter;
	struct string_list debug_folders;
	const char *shared_option; /* the name of one that was given, or NULL */
	bool debuginfod;
	bool help;
};

struct command {
	const char *name;	/* empty for the one that traces */
	const char *operands;	/* as --help shows them */
	const char *more_usage; /* whole lines for its own --help, or NULL */
	const char *summary;
	const struct cli_option *options; /* ends with a zeroed entry */
	/*
	 * More of them, which other commands take too; may be NULL. One of its own with the same
	 * name replaces such an option, or with no parser removes it.
	 */
	const struct cli_option *shared_options;
	size_t args_bytes;
	size_t min_operands;
	size_t max_operands;
	bool filters; /* it reads recordings, and takes --from, --name, --debug-dir and the like */
	bool launches;
	/* Returns an exit status, or -errno with @error filled in, for main() to print. */
	int (*run)(const struct invocation *call, struct tracer_error *error);
};

/*
 * Fills in @call from the words after the command's name. Long options cannot be abbreviated, so
 * that a new one never changes what a script means. Call invocation_release() even if this fails.
 */
int options_parse(const struct command *command, char **argv, struct invocation *call,
		  struct tracer_error *error);
void invocation_release(const struct command *command, struct invocation *call);
/* The option with this long name, or NULL. */
const struct cli_option *options_find(const struct command *command, const char *name);
/* Appends a line for each of the command's options. Returns 0 or -ENOMEM. */
int options_help(const struct command *command, struct buffer *out);

#endif /* CLI_OPTIONS_OPTIONS_H */
