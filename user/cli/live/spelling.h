/* SPDX-License-Identifier: BSD-2-Clause */
/* Checking the names in a live trace's options against the targets' probes, as soon as it can. */
#ifndef CLI_LIVE_SPELLING_H
#define CLI_LIVE_SPELLING_H

#include "base/error.h"
#include "cli/live/args.h"

/* Whether there are names to check, and enough is known of the probes. */
bool spelling_can_tell(const struct trace_args *args, const struct tracer_cursor *cursor);
/* Warns of each name that no probe has. @summary is up to date. */
void spelling_check(const struct trace_args *args, const struct summary *summary,
		    const struct tracer_cursor *cursor, bool at_end,
		    const struct notifier *notifier);
/* The part of that about --trigger. @summary may be NULL. */
void spelling_check_triggers(const struct trace_args *args, const struct summary *summary,
			     const struct tracer_cursor *cursor, const struct notifier *notifier);

#endif /* CLI_LIVE_SPELLING_H */
