// SPDX-License-Identifier: BSD-2-Clause
/* The tracer command: finds the subcommand, parses its options and runs it. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/suggest.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/live/signals.h"
#include "cli/messages/message.h"
#include "cli/output/output.h"
#include "telemetry/publisher/publisher.h"

/* clang-format off */
static const struct command *const commands[] = {
	&report_command,
	&explain_command,
	&watch_command,
	&diff_command,
	&export_command,
	&list_command,
	&check_command,
};
/* clang-format on */

static int put_overview(struct buffer *out)
{
	int err = buffer_printf(out, "tracer tells why a span in a running program was slow.\n\n"
				     "Usage:\n");

	err |= buffer_printf(out, "  %-28s%s\n  %-28s%s\n", "tracer -p PID [options]",
			     "trace a running process and its children",
			     "tracer [options] -- CMD...", "launch a command and trace it");
	err |= buffer_printf(out, "  %-28s%s\n", "tracer explain -p PID",
			     "trace it for 10 s, and say why it is slow");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		err |= buffer_printf(out, "  tracer %s %-*s%s\n", commands[i]->name,
				     20 - (int)strlen(commands[i]->name), commands[i]->operands,
				     commands[i]->summary);
	return err;
}

static int print_help(const struct command *command, struct tracer_error *error)
{
	struct buffer out = { 0 };
	int err;

	if (command == &trace_command)
		err = put_overview(&out);
	else
		err = buffer_printf(&out, "Usage: tracer %s %s [options]\n%s  %s\n", command->name,
				    command->operands, command->more_usage ?: "", command->summary);
	err |= buffer_printf(&out, "\nOptions:\n");
	err |= options_help(command, &out);
	if (command == &trace_command)
		err |= buffer_printf(&out,
				     "\nSee also tracer SUBCOMMAND --help, and man tracer.\n");
	err = err ? error_no_memory(error) : output_print(&out, error);
	buffer_release(&out);
	return err;
}

static const struct command *find_command(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i]->name, word))
			return commands[i];
	return NULL;
}

static bool is_number(const char *word)
{
	return *word && !word[strspn(word, "0123456789")];
}

static bool is_data_file(const char *path)
{
	struct stat st;

	return !stat(path, &st) && S_ISREG(st.st_mode) && !(st.st_mode & 0111);
}

static int unknown_command(const char *word, struct tracer_error *error)
{
	/* What the habits of perf and the like lead to. */
	static const char *const habits[][2] = {
		{ "attach", "tracer -p PID" },
		{ "top", "tracer -p PID" },
		{ "record", "tracer -o FILE -p PID, or tracer -o FILE -- COMMAND" },
		{ "run", "tracer -- COMMAND" },
		{ "stat", "tracer -- COMMAND" },
		{ "version", "tracer --version" },
	};
	struct suggestion suggestion = { .typed = word };
	const char *instead = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(habits); i++)
		if (!strcmp(habits[i][0], word))
			instead = habits[i][1];
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		suggestion_offer(&suggestion, commands[i]->name);
	error_usage(error, "unknown subcommand \"%s\"", word);
	if (instead)
		error_remedy(error, "use %s", instead);
	else if (is_number(word))
		error_remedy(error, "to trace that process: tracer -p %s", word);
	else if (is_data_file(word))
		error_remedy(error, "to read a recording: tracer report %s", word);
	else if (suggestion.best)
		error_remedy(error, "did you mean \"%s\"?", suggestion.best);
	else
		error_remedy(error, "to launch a command: tracer -- %s; or see tracer --help",
			     word);
	return -EINVAL;
}

/* For a word among the options of a live trace, which takes none. */
static void advise_on_stray(const char *word, struct tracer_error *error)
{
	if (find_command(word))
		error_remedy(error, "a subcommand comes before its options: tracer %s ...", word);
	else if (is_number(word))
		error_remedy(error,
			     "give each process its -p, or quote a list: -p \"$(pidof NAME)\"");
	else
		error_remedy(error, "a command to launch comes after --: tracer -- %s", word);
}

static int dispatch(char **argv, struct tracer_error *error)
{
	const struct command *command = &trace_command;
	bool help = *argv && !strcmp(*argv, "help");
	struct invocation call;
	int status;

	argv += help;
	if (*argv && **argv != '-') {
		command = find_command(*argv);
		if (!command)
			return unknown_command(*argv, error);
		argv++;
	}
	if (help)
		return print_help(command, error);
	status = options_parse(command, argv, &call, error);
	if (!status)
		status = call.help ? print_help(command, error) : command->run(&call, error);
	else if (command == &trace_command && call.nr_operands)
		advise_on_stray(call.operands[0], error);
	invocation_release(command, &call);
	return status;
}

/* A file that got the number of a closed stream would receive that stream's messages. */
static void occupy_closed_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
}

int main(int argc, char **argv)
{
	struct tracer_error error = { 0 };
	int status;

	occupy_closed_streams();
	signals_survive_failed_writes();
	if (argc == 1 && !strcmp(argv[0], PUBLISHER_NAME))
		publisher_main(&(struct notifier){ .fn = cli_notice });
	status = dispatch(argv + (argc > 0), &error);
	return status < 0 ? cli_print_error(&error) : status;
}
