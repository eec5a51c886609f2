// SPDX-License-Identifier: BSD-2-Clause
/* Messages on standard error. They quote names from the target, so all of them are escaped. */
#include "cli/messages/message.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static void print_line(const char *prefix, const char *text)
{
	struct buffer safe = { 0 };

	if (text_append_safe(&safe, text, strlen(text), SIZE_MAX) > 0)
		fprintf(stderr, "%s%.*s\n", prefix, (int)safe.size, (const char *)safe.data);
	else
		fprintf(stderr, "%s%s\n", prefix, text_safe(text).s);
	buffer_release(&safe);
}

void cli_say(const char *fmt, ...)
{
	char line[2048];
	va_list args;

	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);
	print_line("tracer: ", line);
}

int cli_print_error(const struct tracer_error *error)
{
	print_line("tracer: ", error->cause);
	if (error->remedy[0])
		print_line("        ", error->remedy);
	return error->bad_usage ? STATUS_USAGE : STATUS_FAILURE;
}

void cli_notice(enum tracer_notice_level level, const char *message, void *ctx)
{
	(void)ctx;
	print_line(level == TRACER_NOTICE_WARNING ? "tracer: warning: " : "tracer: ", message);
}
