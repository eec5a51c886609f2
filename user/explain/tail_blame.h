/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a thread did in the recent past. A wait is only reported once the waiter runs again, and by
 * then the thread that it waited for has moved on.
 */
#ifndef EXPLAIN_TAIL_BLAME_H
#define EXPLAIN_TAIL_BLAME_H

#include "explain/tail_walk.h"

/* Spans are kept by the power of four of their length, so that short ones evict no long ones. */
#define PAST_LENGTHS 10
#define PAST_SPANS 4
#define PAST_WAITS 4

struct past_span {
	const struct tail_path *path;
	uint64_t from_ns;
	uint64_t to_ns;
};

/* A wait, and the thread that is to blame for it. */
struct blame {
	struct tracer_task task;
	uint64_t from_ns;
	uint64_t to_ns;
};

/* A walker with a memory. */
struct witness {
	struct walker walker;
	const struct tail_path *paths[TAIL_MAX_DEPTH]; /* of its frames */
	struct past_span spans[PAST_LENGTHS][PAST_SPANS];
	uint8_t next_span[PAST_LENGTHS];
	struct blame waits[PAST_WAITS];
	uint8_t next_wait;
};

/* Takes every event of the thread, as walk.visit does. */
void witness_note(struct walk *walk, struct witness *witness, const struct tracer_event *event);

/*
 * Who is to blame for the block that a TRACER_SCHED_RESUMED event ends. That is its waker, unless
 * the waker was itself waiting for most of that time, as in a line at a lock.
 */
struct blame blame_block(const struct walk *walk, const struct tracer_event *event);
/* The span that the thread was in for most of that time, or else at its end, or NULL. */
const struct tail_path *blame_span(const struct walk *walk, const struct blame *blame);

#endif /* EXPLAIN_TAIL_BLAME_H */
