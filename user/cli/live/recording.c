// SPDX-License-Identifier: BSD-2-Clause
/* The command's side of the flight recorder and of the cap on a recording's size. */
#include "cli/live/recording.h"

#include <string.h>

#include "cli/messages/message.h"
#include "stats/stored/stored.h"

int recording_check(const struct recording_args *args, bool has_output, struct tracer_error *error)
{
	if (!has_output && (args->triggers.size || args->max_bytes)) {
		error_usage(error, "%s says what to keep in a recording, and there is none",
			    args->triggers.size ? "--trigger" : "--max-size");
		error_remedy(error, "add -o FILE");
		return -EINVAL;
	}
	if (args->max_bytes && args->max_bytes < TRACER_MIN_RECORDING_BYTES) {
		error_usage(error, "--max-size: no recording fits in %lu bytes", args->max_bytes);
		error_remedy(error, "give at least %dK; 100M, say",
			     TRACER_MIN_RECORDING_BYTES / 1024);
		return -EINVAL;
	}
	return 0;
}

size_t recording_triggers(const struct recording_args *args,
			  struct tracer_trigger triggers[MAX_TRIGGERS])
{
	for (size_t i = 0; i < args->triggers.size; i++)
		triggers[i] = (struct tracer_trigger){ args->triggers.items[i].span,
						       args->triggers.items[i].slower_than_ns };
	return args->triggers.size;
}

int recording_start(const struct recording_args *args, struct tracer_cursor *cursor,
		    const struct tracer_sink *sink, struct tracer_error *error)
{
	struct tracer_trigger triggers[MAX_TRIGGERS];
	TRACER_OPTS(tracer_record_opts, opts, .max_bytes = args->max_bytes, .triggers = triggers,
		    .nr_triggers = recording_triggers(args, triggers));

	return tracer_cursor_record_with(cursor, sink, &opts, error);
}

void recording_conclude(const struct recording_args *args, struct tracer_cursor *cursor,
			const struct summary *summary)
{
	struct buffer note = { 0 };
	int err;

	if ((!args->triggers.size && !args->max_bytes) || tracer_cursor_record_status(cursor))
		return;
	err = summary_store(summary, &note);
	if (!err)
		err = tracer_cursor_record_note(cursor, note.data, note.size);
	if (err)
		cli_say("warning: cannot store the whole run's figures in the recording: %s",
			err == -EFBIG	? "--max-size leaves no room"
			: err == -E2BIG ? "there are too many names for its 8 MiB"
					: strerror(-err));
	buffer_release(&note);
}
