/* SPDX-License-Identifier: BSD-2-Clause */
/* What a live trace keeps in its recording: --trigger and --max-size. */
#ifndef CLI_LIVE_RECORDING_H
#define CLI_LIVE_RECORDING_H

#include "cli/options/values.h"
#include "stats/summary.h"

struct recording_args {
	struct trigger_list triggers;
	uint64_t max_bytes;
};

/* Refuses options that make no sense without a recording, or together. */
int recording_check(const struct recording_args *args, bool has_output, struct tracer_error *error);
/* Gives the triggers as the library takes them, and returns their number. */
size_t recording_triggers(const struct recording_args *args,
			  struct tracer_trigger triggers[MAX_TRIGGERS]);
int recording_start(const struct recording_args *args, struct tracer_cursor *cursor,
		    const struct tracer_sink *sink, struct tracer_error *error);
/* Stores the final @summary in a file that may lack events. */
void recording_conclude(const struct recording_args *args, struct tracer_cursor *cursor,
			const struct summary *summary);

#endif /* CLI_LIVE_RECORDING_H */
