/* SPDX-License-Identifier: BSD-2-Clause */
/* The flight recorder: a subscriber that gives a writer only the moments worth keeping. */
#ifndef RECORD_FLIGHT_H
#define RECORD_FLIGHT_H

#include <tracer/consumer.h>

#include "record/history.h"

struct flight;

/* @opts has triggers, and @writer outlives it. Returns NULL and sets errno on failure. */
struct flight *flight_new(struct tracer_cursor *cursor, struct writer *writer,
			  const struct tracer_record_opts *opts, struct tracer_error *error);
/* Accepts NULL. */
void flight_free(struct flight *flight);
struct history *flight_history(const struct flight *flight);

/* Looks for spans and flows that have been open too long. Those before @now_ns were delivered. */
void flight_check(struct flight *flight, uint64_t now_ns, bool last_time);
/* Keeps the time that led up to @ts_ns. */
void flight_keep_moment(struct flight *flight, uint64_t ts_ns);

#endif /* RECORD_FLIGHT_H */
