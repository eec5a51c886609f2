/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A live trace's summary, stored as the note of a recording that keeps only some of the events.
 * Those are not representative, so the figures of the run have to come from here.
 */
#ifndef STATS_STORED_STORED_H
#define STATS_STORED_STORED_H

#include "base/array.h"
#include "stats/summary.h"

/* Appends the note to @out. Returns 0 or -ENOMEM. */
int summary_store(const struct summary *summary, struct buffer *out);
/* A summary that can only be read and freed. NULL unless @note holds a sound one. */
struct summary *summary_load(const void *note, size_t size);
/*
 * The summary in @cursor's recording, if it answers @opts. It can be narrowed by name, but not by
 * time, thread or duration, nor grouped anew.
 */
struct summary *summary_of_whole_run(const struct tracer_cursor *cursor,
				     const struct summary_opts *opts);

#endif /* STATS_STORED_STORED_H */
