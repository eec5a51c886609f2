/* SPDX-License-Identifier: BSD-2-Clause */
/* The flight recorder, writing one file after another with nothing between them. */
#ifndef RECORD_SERIES_H
#define RECORD_SERIES_H

#include "record/flight.h"

struct series;

/* Before the cursor's first poll. Returns NULL and sets errno on failure. */
struct series *series_new(struct tracer_cursor *cursor, const struct flight_opts *opts);
/* Waits for the files that were ended. Accepts NULL. */
void series_free(struct series *series);
struct flight *series_flight(const struct series *series);

/* What a file starts with, and says of itself. */
struct series_start {
	uint64_t ordinary_from_ns; /* ordinary times go in from then on, as far as there is room */
	uint64_t needed_from_ns;   /* the earliest that will be kept in it */
	int64_t realtime_offset_ns;
	const char *target;
};

/* What the flight recorder keeps from now on goes to @file, until series_end_file(). */
void series_begin_file(struct series *series, const struct writer_file *file,
		       const struct series_start *start);
/*
 * Adds all that it holds since @from_ns, as far as there is room. The file then lasts until
 * @now_ns, so the spans that are open have their ages.
 */
void series_fill_file(struct series *series, uint64_t from_ns, uint64_t now_ns);
void series_end_file(struct series *series);

/* Call it after each poll. Events before @delivered_ns were delivered. */
void series_tick(struct series *series, uint64_t delivered_ns, bool last_time);
/* 0, or the first -errno of any call. */
int series_status(const struct series *series);

#endif /* RECORD_SERIES_H */
