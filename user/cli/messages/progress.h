/* SPDX-License-Identifier: BSD-2-Clause */
/* A progress bar on standard error, if that is a terminal and the work takes long. */
#ifndef CLI_MESSAGES_PROGRESS_H
#define CLI_MESSAGES_PROGRESS_H

#include <tracer/consumer.h>

/* Set @label and zero the rest. */
struct progress {
	const char *label;
	uint64_t due_ns;
	bool shown;
};

/* Cheap enough to call after each poll. @done is from 0 to 1. */
void progress_update(struct progress *progress, double done);
void progress_clear(struct progress *progress);
/* A tracer_notice_fn whose @ctx is the progress: it prints in place of the bar. */
void progress_notice(enum tracer_notice_level level, const char *message, void *ctx);

#endif /* CLI_MESSAGES_PROGRESS_H */
