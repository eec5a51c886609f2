/* SPDX-License-Identifier: BSD-2-Clause */
/* Messages on standard error, and the exit status that goes with them. */
#ifndef CLI_MESSAGES_MESSAGE_H
#define CLI_MESSAGES_MESSAGE_H

#include "base/error.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2,
	STATUS_REGRESSION = 3,
};

/* Prints "tracer: " and a line on standard error, made safe for a terminal. */
void cli_say(const char *fmt, ...) PRINTF_LIKE(1, 2);
/* Prints the cause and the remedy, and returns the exit status for them. */
int cli_print_error(const struct tracer_error *error);
/* A tracer_notice_fn that prints. It ignores @ctx. */
void cli_notice(enum tracer_notice_level level, const char *message, void *ctx);

#endif /* CLI_MESSAGES_MESSAGE_H */
