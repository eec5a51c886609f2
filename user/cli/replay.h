/* SPDX-License-Identifier: BSD-2-Clause */
/* Reading a recording to its end, with a progress bar on a terminal when that takes long. */
#ifndef CLI_REPLAY_H
#define CLI_REPLAY_H

#include "base/error.h"
#include "cli/messages/progress.h"
#include "cli/options/options.h"
#include "stats/summary.h"

/* Zero it. Set @quiet for a further pass over a file, whose notices the user has seen. */
struct replay {
	struct tracer_cursor *cursor;
	struct progress progress;
	const struct tracer_filter *filter;
	struct summary *kept; /* of the events, if replay_summarize() gave the stored summary */
	bool quiet;
};

/* Refuses a pipe, for a caller that makes several passes. */
int replay_check_repeatable(const char *path, struct tracer_error *error);
/* As tracer_cursor_open(), with the debug files that @call asks for. */
struct tracer_cursor *replay_open_cursor(const char *path, const struct invocation *call,
					 struct tracer_cursor_opts opts,
					 struct tracer_error *error);
/* With @call's filters. Notices are printed. Set the cursor's callbacks before running it. */
int replay_open(struct replay *replay, const char *path, const struct invocation *call,
		bool unordered, struct tracer_error *error);
/* Polls with @ctx until the cursor is done, then warns of --name globs that matched nothing. */
int replay_run(struct replay *replay, void *ctx, struct tracer_error *error);
/* The same, but it ends early if a callback stops the poll and sets *@stop. */
int replay_run_until(struct replay *replay, void *ctx, const bool *stop,
		     struct tracer_error *error);
/*
 * Runs it into a new summary, which the caller frees before closing. For a recording of excerpts
 * that is the stored one, if it answers the question. NULL on failure.
 */
struct summary *replay_summarize(struct replay *replay, const char *group_by,
				 struct tracer_error *error);
void replay_close(struct replay *replay);

#endif /* CLI_REPLAY_H */
