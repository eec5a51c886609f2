// SPDX-License-Identifier: BSD-2-Clause
/* A settings file is long options, one to a line. */
#include "cli/watch/settings.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/intern.h"

#define MAX_FILE_BYTES (64 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

static int read_file(const char *path, char *text, struct tracer_error *error)
{
	/* A pipe must not hold the tracer up. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	ssize_t size = fd < 0 ? -1 : read(fd, text, MAX_FILE_BYTES + 1);
	int err = size < 0 ? error_system(error, errno, "cannot read %s", path) : 0;

	if (fd >= 0)
		close(fd);
	if (err)
		return err;
	if ((size_t)size > MAX_FILE_BYTES)
		return error_usage(error, "%s is over 64 KiB, so it is no settings file", path);
	if (memchr(text, '\0', (size_t)size)) {
		error_usage(error, "%s has NUL bytes in it, as UTF-16 does", path);
		error_remedy(error, "save it as UTF-8");
		return -EINVAL;
	}
	text[size] = '\0';
	return 0;
}

/* Ends the line at *@rest, which moves on to the next. A line ends with LF, CRLF or CR. */
static char *take_line(char **rest)
{
	char *line = *rest, *end = line + strcspn(line, "\r\n");

	*rest = *end ? end + 1 + !strncmp(end, "\r\n", 2) : NULL;
	*end = '\0';
	return line + strspn(line, BLANKS);
}

static bool is_comment(const char *text)
{
	return !*text || *text == '#' || *text == ';';
}

/* Takes off its quotes, or a comment and the blanks before that. NULL if a quote is left open. */
static char *bare_value(char *value)
{
	char *end = value;

	if (*value == '"' || *value == '\'') {
		end = strchr(value + 1, *value);
		if (!end || !is_comment(end + 1 + strspn(end + 1, BLANKS)))
			return NULL;
		*end = '\0';
		return value + 1;
	}
	while (*end && !(*end == '#' && (end == value || isblank((unsigned char)end[-1]))))
		end++;
	while (end > value && isblank((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return value;
}

static bool is_one_of(const char *word, const char *a, const char *b, const char *c)
{
	return !strcasecmp(word, a) || !strcasecmp(word, b) || !strcasecmp(word, c);
}

/* @word is NULL for a flag that is turned off. */
static int make_word(const struct command *command, char *line, char **word,
		     struct tracer_error *error)
{
	char *name = line + strspn(line, "-"), *end = name + strcspn(name, BLANKS "=:");
	char *value = end + strspn(end, BLANKS);
	const struct cli_option *option;

	value += *value == '=' || *value == ':';
	value = bare_value(value + strspn(value, BLANKS));
	*end = '\0';
	for (char *each = name; *each; each++)
		*each = (char)(*each == '_' ? '-' : tolower((unsigned char)*each));
	if (!value)
		return error_usage(error, "the quotes around the value do not pair");
	if (!*name || !strcmp(name, "config") || !strcmp(name, "help"))
		return error_usage(error, "\"%s\" is not a setting", name);
	option = options_find(command, name);
	if (option && !option->value && is_one_of(value, "no", "false", "off"))
		return 0;
	if (option && !option->value && is_one_of(value, "yes", "true", "on"))
		*value = '\0';
	if (asprintf(word, "--%s%s%s", name, *value ? "=" : "", value) >= 0)
		return 0;
	*word = NULL;
	return error_no_memory(error);
}

static int add_line(struct settings *settings, char *line, struct tracer_error *error)
{
	char *alone[2] = { NULL };
	struct invocation call;
	int err = make_word(settings->command, line, alone, error);

	if (err || !alone[0])
		return err;
	err = options_parse(settings->command, alone, &call, error);
	invocation_release(settings->command, &call);
	err = err ?: parse_list(alone[0], &settings->words, error);
	if (err)
		free(alone[0]);
	return err;
}

static int add_lines(struct settings *settings, const char *path, char *text,
		     struct tracer_error *error)
{
	char cause[sizeof(error->cause)];

	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text += strlen(BYTE_ORDER_MARK);
	for (int number = 1; text; number++) {
		char *line = take_line(&text);

		if (is_comment(line) || !add_line(settings, line, error))
			continue;
		memcpy(cause, error->cause, sizeof(cause));
		snprintf(error->cause, sizeof(error->cause), "%.150s, line %d: %.330s", path,
			 number, cause);
		return -error->code;
	}
	return 0;
}

static int add_file(struct settings *settings, const char *path, struct tracer_error *error)
{
	char *text = calloc(1, MAX_FILE_BYTES + 1);
	int err;

	if (!text)
		return error_no_memory(error);
	err = read_file(path, text, error) ?: add_lines(settings, path, text, error);
	free(text);
	return err;
}

/* The command line comes last, so that it has the last word. */
static int parse_all(struct settings *settings, char **given, struct tracer_error *error)
{
	size_t count = settings->words.size, nr_given = 0;
	char **argv;
	int err;

	while (given[nr_given])
		nr_given++;
	argv = calloc(count + nr_given + 1, sizeof(*argv));
	if (!argv)
		return error_no_memory(error);
	for (size_t i = 0; i < count + nr_given; i++)
		argv[i] = i < count ? (char *)settings->words.items[i] : given[i - count];
	err = options_parse(settings->command, argv, &settings->call, error);
	settings->call.words = NULL;
	settings->args = settings->call.args;
	free(argv);
	return err;
}

int settings_load(struct settings *settings, const struct command *command,
		  const struct invocation *call, struct tracer_error *error)
{
	const char *path = ((const struct watch_args *)call->args)->config;

	*settings = (struct settings){ .command = command };
	return (path ? add_file(settings, path, error) : 0)
		       ?: parse_all(settings, call->words, error);
}

void settings_release(struct settings *settings)
{
	if (settings->command)
		invocation_release(settings->command, &settings->call);
	for (size_t i = 0; i < settings->words.size; i++)
		free((char *)settings->words.items[i]);
	free(settings->words.items);
	*settings = (struct settings){ 0 };
}

static bool has_word(const struct settings *settings, const char *word)
{
	for (size_t i = 0; i < settings->words.size; i++)
		if (!strcmp(settings->words.items[i], word))
			return true;
	return false;
}

void settings_each_change(const struct settings *a, const struct settings *b,
			  void (*fn)(const char *option, void *ctx), void *ctx)
{
	const struct settings *both[] = { a, b };
	struct intern_set said = { 0 };

	for (size_t side = 0; side < 2; side++) {
		const struct settings *own = both[side], *other = both[!side];

		for (size_t i = 0; i < own->words.size; i++) {
			const char *word = own->words.items[i];

			if (!has_word(other, word))
				intern_add(&said, word + strlen("--"),
					   strcspn(word, "=") - strlen("--"));
		}
	}
	for (size_t i = 0; i < said.size; i++)
		fn(said.by_id[i]->text, ctx);
	intern_release(&said);
}
