// SPDX-License-Identifier: BSD-2-Clause
/* Parsing a limit for diff. */
#include "cli/options/limit.h"

#include <string.h>

#include "cli/options/values.h"

#define SPACES " \t"

static size_t trimmed_size(const char *text, size_t size)
{
	while (size && strchr(SPACES, text[size - 1]))
		size--;
	return size;
}

/* Splits off the last word of @text and returns it, or NULL if that is the only one. */
static char *take_last_word(char *text)
{
	size_t size = trimmed_size(text, strlen(text));
	char *word;

	text[size] = '\0';
	while (size && !strchr(SPACES, text[size - 1]))
		size--;
	if (!size)
		return NULL;
	word = text + size;
	text[trimmed_size(text, size)] = '\0';
	return word;
}

/* It is read from its end, since a span's name may hold spaces. */
int limit_parse(struct limit *limit, const char *given, struct tracer_error *error)
{
	char *text = limit->text = strdup(given + strspn(given, SPACES));
	const char *percent = NULL;
	size_t size;

	if (!text)
		return error_no_memory(error);
	size = trimmed_size(text, strlen(text));
	if (size && text[size - 1] == '%') {
		text[size - 1] = '\0';
		percent = take_last_word(text);
	}
	limit->gate.figure = percent ? take_last_word(text) : NULL;
	limit->gate.span = text;
	if (limit->gate.figure &&
	    !parse_percent(percent + (*percent == '+'), &limit->gate.limit, NULL))
		return 0;
	error_usage(error, "--fail-above: \"%s\" is not a span, a figure and a percentage", given);
	error_remedy(error, "write it as 'request p99 +5%%' or 'request instructions +1%%'");
	return -EINVAL;
}
