// SPDX-License-Identifier: BSD-2-Clause
/* Filling in errors and sending notices. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

PRINTF_LIKE(3, 0)
static int error_vset(struct tracer_error *error, int code, const char *fmt, va_list args)
{
	code = code ? abs(code) : EIO;
	if (error) {
		error->code = code;
		error->bad_usage = false;
		error->remedy[0] = '\0';
		vsnprintf(error->cause, sizeof(error->cause), fmt, args);
	}
	errno = code;
	return -code;
}

int error_set(struct tracer_error *error, int code, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	code = error_vset(error, code, fmt, args);
	va_end(args);
	return code;
}

int error_system(struct tracer_error *error, int code, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	code = error_vset(error, code, fmt, args);
	va_end(args);
	if (error) {
		size_t used = strlen(error->cause);

		snprintf(error->cause + used, sizeof(error->cause) - used, ": %m");
	}
	return code;
}

int error_usage(struct tracer_error *error, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	error_vset(error, EINVAL, fmt, args);
	va_end(args);
	if (error)
		error->bad_usage = true;
	return -EINVAL;
}

int error_no_memory(struct tracer_error *error)
{
	return error_set(error, ENOMEM, "out of memory");
}

void error_remedy(struct tracer_error *error, const char *fmt, ...)
{
	va_list args;

	if (!error)
		return;
	va_start(args, fmt);
	vsnprintf(error->remedy, sizeof(error->remedy), fmt, args);
	va_end(args);
}

int opts_copy(void *ours, size_t our_size, const void *theirs, struct tracer_error *error)
{
	size_t their_size;

	memset(ours, 0, our_size);
	if (!theirs)
		return 0;
	memcpy(&their_size, theirs, sizeof(their_size));
	if (their_size < sizeof(their_size)) {
		error_usage(error, "an option struct does not state its size");
		error_remedy(error, "declare it with TRACER_OPTS()");
		return -EINVAL;
	}
	for (size_t i = our_size; i < their_size; i++)
		if (((const char *)theirs)[i])
			return error_usage(error,
					   "an option is set that libtracer %s does not know",
					   tracer_version());
	memcpy(ours, theirs, min_u64(our_size, their_size));
	return 0;
}

PRINTF_LIKE(3, 0)
static void notify(const struct notifier *notifier, enum tracer_notice_level level, const char *fmt,
		   va_list args)
{
	char message[1024];

	if (!notifier->fn)
		return;
	vsnprintf(message, sizeof(message), fmt, args);
	notifier->fn(level, message, notifier->ctx);
}

void notify_info(const struct notifier *notifier, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	notify(notifier, TRACER_NOTICE_INFO, fmt, args);
	va_end(args);
}

void notify_warning(const struct notifier *notifier, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	notify(notifier, TRACER_NOTICE_WARNING, fmt, args);
	va_end(args);
}
