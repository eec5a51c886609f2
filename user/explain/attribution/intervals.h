/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the selected segments, or instances, that overlap a stretch of time. */
#ifndef EXPLAIN_ATTRIBUTION_INTERVALS_H
#define EXPLAIN_ATTRIBUTION_INTERVALS_H

#include "explain/analysis.h"
#include "explain/interval_index.h"

/* Under this are a thread's segments in the queues of flows, unless they are drawn. */
#define QUEUED_FOR(serial) ((serial) | 1ULL << 63)

/* The caller frees the items of these two. The second is searched only thread by thread. */
struct interval_index intervals_of_instances(struct analysis *analysis);
struct interval_index intervals_of_segments(struct analysis *analysis);
struct interval_index intervals_of_thread(struct interval_index all, uint64_t thread);

/* The interval before @after, or the last for NULL, that overlaps the stretch. */
const struct interval *intervals_next(struct interval_index intervals, const struct interval *after,
				      uint64_t from_ns, uint64_t to_ns);

/* A time in which no interval starts or ends, and what those over it have in common. */
struct interval_window {
	uint64_t from_ns;
	uint64_t to_ns;
	size_t count;
	uint64_t shortest_ns;
};

/* The one that starts at @ts_ns. */
struct interval_window intervals_window_at(struct interval_index intervals, uint64_t ts_ns);

static inline bool window_holds(const struct interval_window *window, uint64_t from_ns,
				uint64_t to_ns)
{
	return from_ns >= window->from_ns && to_ns < window->to_ns;
}

/* Moves @window on to @to_ns if it ends before, and tells whether it holds the stretch. */
static inline bool intervals_move_window(struct interval_index intervals,
					 struct interval_window *window, uint64_t from_ns,
					 uint64_t to_ns)
{
	if (to_ns >= window->to_ns)
		*window = intervals_window_at(intervals, to_ns);
	return window_holds(window, from_ns, to_ns);
}

/* Whether any overlaps the stretch. Most stretches that come in order need no search. */
static inline bool intervals_any(struct interval_index intervals, struct interval_window *window,
				 uint64_t from_ns, uint64_t to_ns)
{
	if (intervals_move_window(intervals, window, from_ns, to_ns) && !window->count)
		return false;
	return intervals_next(intervals, NULL, from_ns, to_ns);
}

#define for_each_interval(interval, intervals, from_ns, to_ns) \
	for (const struct interval *interval = NULL;           \
	     (interval = intervals_next(intervals, interval, from_ns, to_ns));)

#endif /* EXPLAIN_ATTRIBUTION_INTERVALS_H */
