// SPDX-License-Identifier: BSD-2-Clause
/* Drawing a progress bar. */
#include "cli/messages/progress.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/messages/message.h"
#include "cli/output/output.h"

#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define PROGRESS_PERIOD_NS (100 * NS_PER_MS)
#define BAR_COLUMNS 30

void progress_update(struct progress *progress, double done)
{
	static const char full[BAR_COLUMNS + 1] = "##############################";
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC_COARSE);
	size_t columns, bar_columns = BAR_COLUMNS + strlen(" [] 100% ");
	struct buffer label = { 0 };

	if (!progress->due_ns)
		progress->due_ns = now_ns + PROGRESS_DELAY_NS;
	if (now_ns < progress->due_ns)
		return;
	progress->due_ns = now_ns + PROGRESS_PERIOD_NS;
	columns = terminal_size(STDERR_FILENO, NULL);
	if (columns <= bar_columns || tcgetpgrp(STDERR_FILENO) != getpgrp() ||
	    !(done >= 0 && done <= 1))
		return;
	if (text_append_safe(&label, progress->label, strlen(progress->label),
			     columns - bar_columns) > 0) {
		fprintf(stderr, "\r%.*s [%-*.*s] %3.0f%%\033[K", (int)label.size,
			(const char *)label.data, BAR_COLUMNS, (int)(done * BAR_COLUMNS), full,
			done * 100);
		progress->shown = true;
	}
	buffer_release(&label);
}

void progress_clear(struct progress *progress)
{
	if (progress->shown)
		fputs("\r\033[K", stderr);
	progress->shown = false;
}

void progress_notice(enum tracer_notice_level level, const char *message, void *ctx)
{
	progress_clear(ctx);
	cli_notice(level, message, NULL);
}
