/* SPDX-License-Identifier: BSD-2-Clause */
/* Option tables: one line in a table gives an option its parsing, its errors and its help. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "cli/values.h"

struct command;
struct invocation;

struct cli_option {
	const char *name;  /* without the dashes */
	char letter;	   /* or 0 */
	const char *value; /* what --help calls it; NULL if it takes none */
	/* One of values.h, or the command's own. Without a value, @text is NULL. */
	value_parser parse;
	size_t offset; /* of @dest in the command's arguments */
	const char *help;
};

/*
 * Fills in @call from the words after the command's name. Long options cannot be abbreviated, so
 * that a new one never changes what a script means. Call invocation_release() even if this fails.
 */
int options_parse(const struct command *command, char **argv, struct invocation *call,
		  struct tracer_error *error);
void invocation_release(const struct command *command, struct invocation *call);
/* Appends a line for each of the command's options. Returns 0 or -ENOMEM. */
int options_help(const struct command *command, struct buffer *out);

#endif /* CLI_OPTIONS_H */
