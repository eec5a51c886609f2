// SPDX-License-Identifier: BSD-2-Clause
/* Reading a recording to its end. */
#include "cli/replay.h"

#include <sys/stat.h>

#include "cli/messages/hints.h"
#include "stats/stored/stored.h"

static void on_notice(enum tracer_notice_level level, const char *message, void *ctx)
{
	struct replay *replay = ctx;

	if (!replay->quiet)
		progress_notice(level, message, &replay->progress);
}

int replay_check_repeatable(const char *path, struct tracer_error *error)
{
	struct stat st;

	if (stat(path, &st) || (!S_ISFIFO(st.st_mode) && !S_ISSOCK(st.st_mode)))
		return 0;
	error_set(error, ESPIPE, "%s is a pipe, and this reads a recording more than once", path);
	error_remedy(error, "save it to a file first");
	return -ESPIPE;
}

struct tracer_cursor *replay_open_cursor(const char *path, const struct invocation *call,
					 struct tracer_cursor_opts opts, struct tracer_error *error)
{
	TRACER_OPTS(tracer_debug_files, debug_files, .folders = call->debug_folders.items,
		    .debuginfod = call->debuginfod);

	opts.debug_files = &debug_files;
	return tracer_cursor_open(path, &opts, error);
}

int replay_open(struct replay *replay, const char *path, const struct invocation *call,
		bool unordered, struct tracer_error *error)
{
	TRACER_OPTS(tracer_cursor_opts, opts, .filter = &call->filter, .notice = on_notice,
		    .notice_ctx = replay, .unordered = unordered);

	replay->progress = (struct progress){ .label = path };
	replay->filter = &call->filter;
	replay->cursor = replay_open_cursor(path, call, opts, error);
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
		hint_names(replay->cursor, filter->names, filter->nr_names);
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
	struct summary *stored;
	int err = summary ? replay_run_until(replay, NULL, &summary->out_of_memory, error)
			  : error_no_memory(error);

	if (!err && summary_update(summary))
		err = error_no_memory(error);
	if (!summary || err) {
		summary_free(summary);
		return NULL;
	}
	stored = summary_is_of_excerpts(summary) ? summary_of_whole_run(replay->cursor, &opts)
						 : NULL;
	if (stored) {
		replay->kept = summary;
		return stored;
	}
	if (!replay->quiet) {
		hint_group_by(summary);
		hint_filter(summary, replay->filter);
	}
	return summary;
}

void replay_close(struct replay *replay)
{
	summary_free(replay->kept);
	replay->kept = NULL;
	tracer_cursor_free(replay->cursor);
	replay->cursor = NULL;
}
