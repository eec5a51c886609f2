// SPDX-License-Identifier: BSD-2-Clause
/* Parsing a command line by its command's option table, and the options that commands share. */
#include "cli/options/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"

#define HELP_COLUMN 30
#define MAX_TABLES 4

static int parse_filter_tids(const char *text, void *dest, struct tracer_error *error)
{
	struct tracer_filter *filter = dest;
	struct pid_list tids = { (pid_t *)filter->tids, filter->nr_tids };
	int err = parse_pids(text, &tids, error);

	filter->tids = tids.items;
	filter->nr_tids = tids.size;
	return err;
}

static int parse_filter_name(const char *text, void *dest, struct tracer_error *error)
{
	struct tracer_filter *filter = dest;
	struct string_list names = { (const char **)filter->names, filter->nr_names };
	int err = parse_list(text, &names, error);

	filter->names = names.items;
	filter->nr_names = names.size;
	return err;
}

#define AT(member) offsetof(struct invocation, member)

/* clang-format off */
static const struct cli_option filter_options[] = {
	{ "from", 0, "TIME", parse_time, AT(filter.from_ns),
	  "leave out the first TIME of the trace" },
	{ "to", 0, "TIME", parse_duration, AT(filter.to_ns),
	  "stop at TIME after the start of the trace" },
	{ "tid", 0, "TID", parse_filter_tids, AT(filter),
	  "only this thread; may repeat" },
	{ "name", 0, "GLOB", parse_filter_name, AT(filter),
	  "only events with such a name; may repeat" },
	{ "slower-than", 0, "TIME", parse_time, AT(filter.slower_than_ns),
	  "only spans longer than TIME" },
	{ "debug-dir", 0, "DIR", parse_list, AT(debug_folders),
	  "name frames by the debug files here; may repeat" },
	{ "debuginfod", 0, NULL, parse_flag, AT(debuginfod),
	  "fetch debug files from $DEBUGINFOD_URLS" },
	{ 0 },
};

static const struct cli_option common_options[] = {
	{ "help", 'h', NULL, parse_flag, AT(help), "show this help" },
	{ 0 },
};
/* clang-format on */

/* Lists the tables that @command takes, its own first, and returns how many there are. */
static size_t tables_of(const struct command *command, const struct cli_option **tables)
{
	size_t count = 0;

	if (command->shared_options)
		tables[count++] = command->shared_options;
	tables[count++] = command->options;
	if (command->filters)
		tables[count++] = filter_options;
	tables[count++] = common_options;
	return count;
}

/* What the offsets in @table count from. */
static void *base_of(const struct cli_option *table, struct invocation *call)
{
	return table == filter_options || table == common_options ? call : call->args;
}

const struct cli_option *options_find(const struct command *command, const char *name)
{
	const struct cli_option *tables[MAX_TABLES];

	for (size_t i = tables_of(command, tables); i--;)
		for (const struct cli_option *option = tables[i]; option->name; option++)
			if (!strcmp(option->name, name))
				return option->parse ? option : NULL;
	return NULL;
}

static bool is_offered(const struct command *command, const struct cli_option *option)
{
	return options_find(command, option->name) == option;
}

struct parser {
	const struct command *command;
	struct invocation *call;
	char **next;
	struct tracer_error *error;
};

/* Finds the option called @name, or else @letter, and where its value goes. */
static const struct cli_option *find_option(const struct parser *parser, const char *name,
					    char letter, void **dest, struct suggestion *suggestion)
{
	const struct cli_option *tables[MAX_TABLES];
	size_t nr_tables = tables_of(parser->command, tables);

	for (size_t i = 0; i < nr_tables; i++) {
		for (const struct cli_option *option = tables[i]; option->name; option++) {
			if (!is_offered(parser->command, option))
				continue;
			if (letter ? option->letter == letter : !strcmp(option->name, name)) {
				*dest = (char *)base_of(tables[i], parser->call) + option->offset;
				return option;
			}
			suggestion_offer(suggestion, option->name);
		}
	}
	return NULL;
}

static void refer_to_help(const struct parser *parser)
{
	const char *name = parser->command->name;

	error_remedy(parser->error, "see tracer %s%s--help", name, *name ? " " : "");
}

/* A value may start with a dash, as "-" and "-5ms" do, but the next option is not one. */
static bool is_option(const struct parser *parser, const char *word)
{
	struct suggestion unused = { .typed = word };
	void *dest;

	if (word[0] != '-' || !word[1])
		return false;
	return word[1] == '-' || (!word[2] && find_option(parser, "", word[1], &dest, &unused));
}

static int apply(struct parser *parser, const struct cli_option *option, const char *value,
		 void *dest)
{
	struct tracer_error *error = parser->error;
	char joined[128], cause[sizeof(error->cause)];
	int err;

	if (!option->value && value)
		return error_usage(error, "--%s takes no value", option->name);
	if (option->value && !value) {
		if (!*parser->next || is_option(parser, *parser->next)) {
			error_usage(error, "--%s needs a value: --%s %s", option->name,
				    option->name, option->value);
			refer_to_help(parser);
			return -EINVAL;
		}
		value = *parser->next++;
	}
	/* Without quotes, the shell makes two words of "5 ms". */
	if (value && *parser->next && strlen(value) < 64 &&
	    value_takes_unit(option->parse, value, *parser->next)) {
		snprintf(joined, sizeof(joined), "%s %s", value, *parser->next++);
		value = joined;
	}
	err = option->parse(value, dest, error);
	while (!err && value && *parser->next &&
	       value_goes_on(option->parse, value, *parser->next)) {
		value = *parser->next++;
		err = option->parse(value, dest, error);
	}
	if (err) {
		memcpy(cause, error->cause, sizeof(cause));
		snprintf(error->cause, sizeof(error->cause), "--%.32s: %.470s", option->name,
			 cause);
	}
	return err;
}

static int parse_option(struct parser *parser, const char *word)
{
	bool is_long = word[1] == '-';
	const char *start = word + 1 + is_long, *value = NULL;
	size_t size = strcspn(start, "=");
	char name[64];
	struct suggestion suggestion = { .typed = name };
	const struct cli_option *option;
	void *dest;

	snprintf(name, sizeof(name), "%.*s", (int)min_u64(size, sizeof(name) - 1), start);
	/* "-duration" is a slip for "--duration", not -d with the value "uration". */
	if (!is_long && find_option(parser, name, 0, &dest, &suggestion)) {
		option = NULL;
		suggestion.best = name;
	} else {
		option = find_option(parser, name, is_long ? '\0' : *start, &dest, &suggestion);
	}
	if (!option) {
		error_usage(parser->error, "unknown option %s%s", is_long ? "--" : "-", name);
		if (suggestion.best && size > 1)
			error_remedy(parser->error, "did you mean --%s?", suggestion.best);
		else
			refer_to_help(parser);
		return -EINVAL;
	}
	for (const struct cli_option *each = parser->command->shared_options; each && each->name;
	     each++)
		if (each == option)
			parser->call->shared_option = option->name;
	if (is_long && start[size])
		value = start + size + 1;
	else if (!is_long && start[1])
		value = start + 1 + (start[1] == '=');
	return apply(parser, option, value, dest);
}

static int check_call(const struct parser *parser)
{
	const struct command *command = parser->command;
	const struct invocation *call = parser->call;

	if (call->filter.to_ns && call->filter.from_ns >= call->filter.to_ns) {
		error_usage(parser->error, "--from is not before --to");
		error_remedy(parser->error, "both count from the start of the trace");
		return -EINVAL;
	}
	if (call->nr_operands < command->min_operands)
		error_usage(parser->error, "%s needs %s", command->name, command->operands);
	else if (call->nr_operands > command->max_operands)
		error_usage(parser->error, "unexpected argument \"%s\"",
			    call->operands[command->max_operands]);
	else
		return 0;
	if (*command->name)
		error_remedy(parser->error, "usage: tracer %s %s [options]", command->name,
			     command->operands);
	return -EINVAL;
}

int options_parse(const struct command *command, char **argv, struct invocation *call,
		  struct tracer_error *error)
{
	struct parser parser = { command, call, argv, error };
	bool options_ended = false;
	size_t argc = 0;

	while (argv[argc])
		argc++;
	*call = (struct invocation){ .words = argv, .filter.sz = sizeof(call->filter) };
	call->args = calloc(1, command->args_bytes + 1);
	call->operands = calloc(argc + 1, sizeof(*call->operands));
	if (!call->args || !call->operands)
		return error_no_memory(error);
	while (*parser.next && !call->help && !call->launch) {
		char *word = *parser.next++;

		if (options_ended || word[0] != '-' || !word[1]) {
			call->operands[call->nr_operands++] = word;
			/* What follows a command's name would be that command's options. */
			if (command->launches && call->nr_operands > command->max_operands)
				break;
		} else if (strcmp(word, "--") != 0) {
			int err = parse_option(&parser, word);

			if (err)
				return err;
		} else if (command->launches) {
			call->launch = parser.next;
		} else {
			options_ended = true;
		}
	}
	return call->help ? 0 : check_call(&parser);
}

static void release_values(const struct cli_option *table, void *args)
{
	for (const struct cli_option *option = table; args && option && option->name; option++) {
		void *dest = (char *)args + option->offset;

		if (option->parse == parse_list)
			free(((struct string_list *)dest)->items);
		else if (option->parse == parse_pids)
			free(((struct pid_list *)dest)->items);
		else if (option->parse == parse_comma_list)
			free(*(char **)dest);
	}
}

void invocation_release(const struct command *command, struct invocation *call)
{
	release_values(command->shared_options, call->args);
	release_values(command->options, call->args);
	free((void *)call->filter.tids);
	free((void *)call->filter.names);
	free(call->debug_folders.items);
	free(call->operands);
	free(call->args);
}

static int option_help(const struct cli_option *option, struct buffer *out)
{
	char letter[] = { '-', option->letter, ',', '\0' }, usage[96];
	int size = snprintf(usage, sizeof(usage), "  %3s --%s%s%s", option->letter ? letter : "",
			    option->name, option->value ? " " : "",
			    option->value ? option->value : "");

	if (size + 2 > HELP_COLUMN)
		return buffer_printf(out, "%s\n%*s%s\n", usage, HELP_COLUMN, "", option->help);
	return buffer_printf(out, "%-*s%s\n", HELP_COLUMN, usage, option->help);
}

int options_help(const struct command *command, struct buffer *out)
{
	const struct cli_option *tables[MAX_TABLES];
	size_t nr_tables = tables_of(command, tables);

	for (size_t i = 0; i < nr_tables; i++)
		for (const struct cli_option *option = tables[i]; option->name; option++)
			if (is_offered(command, option) && option_help(option, out))
				return -ENOMEM;
	return 0;
}
