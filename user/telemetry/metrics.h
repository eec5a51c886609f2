/* SPDX-License-Identifier: BSD-2-Clause */
/* Counting spans and loss on the board, from one cursor after another. */
#ifndef TELEMETRY_METRICS_H
#define TELEMETRY_METRICS_H

#include <tracer/consumer.h>

#include "telemetry/board.h"

struct metrics;

/* @board is zeroed. NULL when out of memory. */
struct metrics *metrics_new(struct metrics_board *board);
/* Accepts NULL. */
void metrics_free(struct metrics *metrics);
/* Counts the cursor's events until either is freed. Returns 0 or -ENOMEM. */
int metrics_follow(struct metrics *metrics, struct tracer_cursor *cursor);
void metrics_tick(struct metrics *metrics, size_t nr_targets, uint64_t now_ns);
/* @span is NULL if no span set it off, and @op if that had none. */
void metrics_add_incident(struct metrics *metrics, const char *name, const char *span,
			  const char *op, uint64_t dur_ns);

#endif /* TELEMETRY_METRICS_H */
