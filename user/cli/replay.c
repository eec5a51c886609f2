// SPDX-License-Identifier: BSD-2-Clause
/* Reading a recording to its end. */
#include "cli/replay.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/hints.h"
#include "cli/output.h"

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

static void on_notice(enum tracer_notice_level level, const char *message, void *ctx)
{
	struct replay *replay = ctx;

	if (replay->quiet)
		return;
	progress_clear(&replay->progress);
	cli_notice(level, message, NULL);
}

int replay_open(struct replay *replay, const char *path, const struct tracer_filter *filter,
		bool unordered, struct tracer_error *error)
{
	TRACER_OPTS(tracer_cursor_opts, opts, .filter = filter, .notice = on_notice,
		    .notice_ctx = replay, .unordered = unordered);

	replay->progress = (struct progress){ .label = path };
	replay->filter = filter;
	replay->cursor = tracer_cursor_open(path, &opts, error);
	return replay->cursor ? 0 : -error->code;
}

int replay_run_until(struct replay *replay, void *ctx, const bool *stop, struct tracer_error *error)
{
	const struct tracer_filter *filter = replay->filter;
	ssize_t count = 0;

	while (count >= 0 && !tracer_cursor_done(replay->cursor) && !(stop && *stop)) {
		count = tracer_cursor_poll(replay->cursor, ctx, 0);
		progress_update(&replay->progress, tracer_cursor_progress(replay->cursor));
	}
	progress_clear(&replay->progress);
	if (count < 0) {
		*error = *tracer_cursor_error(replay->cursor);
		return (int)count;
	}
	if (filter && !replay->quiet && tracer_cursor_done(replay->cursor))
		hint_names(replay->cursor, "--name", filter->names, filter->nr_names);
	return 0;
}

int replay_run(struct replay *replay, void *ctx, struct tracer_error *error)
{
	return replay_run_until(replay, ctx, NULL, error);
}

struct summary *replay_summarize(struct replay *replay, const char *group_by,
				 struct tracer_error *error)
{
	struct summary_opts opts = { .group_by = group_by, .filter = replay->filter };
	struct summary *summary = summary_new(replay->cursor, &opts);
	int err = summary ? replay_run_until(replay, summary, &summary->out_of_memory, error)
			  : error_no_memory(error);

	if (!err && summary_update(summary))
		err = error_no_memory(error);
	if (err) {
		summary_free(summary);
		return NULL;
	}
	if (!replay->quiet)
		hint_group_by(summary);
	return summary;
}

void replay_close(struct replay *replay)
{
	tracer_cursor_free(replay->cursor);
	replay->cursor = NULL;
}
