// SPDX-License-Identifier: BSD-2-Clause
/*
 * A name reads "JS:*handle /srv/app.js:12:3". The tag and the mark tell which compiler made the
 * code. They are dropped, so that a function's samples add up however often it is compiled.
 */
#include "symbols/v8_name.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

static const char *after_tag(const char *text)
{
	static const char *const tags[] = { "JS:",	 "Eval:",	 "Script:",
					    "Function:", "LazyCompile:", "InterpretedFunction:" };

	for (size_t i = 0; i < ARRAY_SIZE(tags); i++)
		if (!strncmp(text, tags[i], strlen(tags[i])))
			return text + strlen(tags[i]);
	return NULL;
}

/* Takes ":LINE" or ":LINE:COLUMN" off the end. */
static uint32_t take_line(char *text)
{
	uint32_t line = 0;

	for (int i = 0; i < 2; i++) {
		char *colon = strrchr(text, ':');

		if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
			break;
		line = (uint32_t)strtoul(colon + 1, NULL, 10);
		*colon = '\0';
	}
	return line;
}

/* Both a path and a name, such as "get size", may have spaces. */
static char *take_file(char *text)
{
	char *space = strstr(text, " /") ?: strstr(text, " file:") ?: strrchr(text, ' ');

	if (!space)
		return text + strlen(text);
	*space = '\0';
	return space + 1;
}

bool v8_name_read(const char *text, struct call_stack *stack, struct tracer_frame *frame)
{
	char name[512], anonymous[sizeof(name) + 32];
	const char *rest = after_tag(text), *file;

	if (!rest)
		return false;
	snprintf(name, sizeof(name), "%s", rest + strspn(rest, "~^+*'"));
	frame->line = take_line(name);
	file = take_file(name);
	frame->file = call_stack_keep(stack, file);
	if (!*name)
		snprintf(anonymous, sizeof(anonymous), "(anonymous %s:%u)", basename(file),
			 frame->line);
	frame->name = call_stack_keep(stack, *name ? name : anonymous);
	return true;
}
