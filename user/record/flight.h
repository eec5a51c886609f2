/* SPDX-License-Identifier: BSD-2-Clause */
/* The flight recorder's triggers: which times its history is told to keep. */
#ifndef RECORD_FLIGHT_H
#define RECORD_FLIGHT_H

#include "cursor/cursor.h"
#include "format/history.h"

/* Sets cursor->flight, whose history feeds cursor->writer. @opts has triggers. */
int flight_start(struct tracer_cursor *cursor, const struct tracer_record_opts *opts,
		 struct tracer_error *error);
void flight_free(struct tracer_cursor *cursor);
struct history *flight_history(const struct flight *flight);

/* Takes the begin or the end of a flow. */
void flight_flow_seen(struct tracer_cursor *cursor, const struct tracer_event *event);
/* Looks for spans and flows that have been open too long. Events before @now_ns have been
 * delivered. */
void flight_check(struct tracer_cursor *cursor, uint64_t now_ns, bool last_time);
/* Keeps the time that led up to @ts_ns. */
void flight_keep_moment(struct flight *flight, uint64_t ts_ns);

#endif /* RECORD_FLIGHT_H */
