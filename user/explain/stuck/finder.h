/* SPDX-License-Identifier: BSD-2-Clause */
/* Gathers the blocked threads and the open spans of a recording, and picks those that are stuck. */
#ifndef EXPLAIN_STUCK_FINDER_H
#define EXPLAIN_STUCK_FINDER_H

#include "events/subscriber.h"
#include "explain/stuck/stuck.h"
#include "stats/histogram.h"

/* What a recording has of one name. */
struct span_record {
	const struct histogram *wall_ns; /* of those that ended; may be NULL */
	uint64_t gap_ns;		 /* one that began before this may have ended unseen */
};

struct stuck_opts {
	struct span_record (*record_of)(const char *name, void *ctx);
	void *ctx;
	const struct tracer_filter *filter; /* may be NULL */
	bool excerpts;
};

/* Zeroed is empty. */
struct stuck_finder {
	struct subscriber subscriber;
	struct store *store;
	struct map threads;   /* by tid */
	struct map retries;   /* by tid: its latest long blocks that timed out, in one place */
	struct map polled_ns; /* by tid: when its latest long wait in epoll ended */
	struct found_thread **all;
	size_t nr_all, capacity;
};

void stuck_finder_start(struct stuck_finder *finder, struct store *store,
			struct tracer_cursor *cursor);
/* Takes the scheduler's events. */
void stuck_finder_see_switch(struct stuck_finder *finder, const struct tracer_event *event);
/* Once the cursor is done. */
void stuck_find(struct stuck_finder *finder, struct tracer_cursor *cursor,
		const struct stuck_opts *opts, struct stuck *stuck);
void stuck_finder_release(struct stuck_finder *finder);

#endif /* EXPLAIN_STUCK_FINDER_H */
