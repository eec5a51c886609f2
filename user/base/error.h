/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Errors that carry their cause and remedy up to the user, and notices that do not stop the work.
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <errno.h>

#include <tracer/consumer.h>

#include "base/util.h"

/* All of these accept a NULL @error. @code is an errno value of either sign. */

/* Sets the cause, clears the remedy, sets errno, and returns -errno. */
int error_set(struct tracer_error *error, int code, const char *fmt, ...) PRINTF_LIKE(3, 4);
/* The same, with the system's words for @code after the cause. */
int error_system(struct tracer_error *error, int code, const char *fmt, ...) PRINTF_LIKE(3, 4);
/* The same as error_set() with EINVAL, for a mistake in what the user asked for. */
int error_usage(struct tracer_error *error, const char *fmt, ...) PRINTF_LIKE(2, 3);
int error_no_memory(struct tracer_error *error);
void error_remedy(struct tracer_error *error, const char *fmt, ...) PRINTF_LIKE(2, 3);

/* Copies the caller's sized option struct, or the defaults for NULL, into ours. */
int opts_copy(void *ours, size_t our_size, const void *theirs, struct tracer_error *error);

struct notifier {
	tracer_notice_fn fn; /* may be NULL */
	void *ctx;
};

void notify_info(const struct notifier *notifier, const char *fmt, ...) PRINTF_LIKE(2, 3);
void notify_warning(const struct notifier *notifier, const char *fmt, ...) PRINTF_LIKE(2, 3);

#endif /* BASE_ERROR_H */
