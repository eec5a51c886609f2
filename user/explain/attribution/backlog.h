/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a thread did while hundreds of instances were queued for it is the same for them all. It is
 * added up once, and each is charged what the sums gained between its coming and its going.
 */
#ifndef EXPLAIN_ATTRIBUTION_BACKLOG_H
#define EXPLAIN_ATTRIBUTION_BACKLOG_H

#include "explain/attribution/intervals.h"
#include "explain/attribution/thread_history.h"

#define MAX_BACKLOG 32

/* Zeroed is that of a thread for which nothing is queued. */
struct backlog {
	struct interval_index queues;
	struct queued *queued; /* one for each of those, in order of their ends */
	uint32_t *by_start;    /* where each of @queues is in that */
	size_t nr_come, nr_gone;
	struct backlog_sum {
		const struct tail_path *path; /* of all its open spans */
		enum time_category category;
		uint64_t ns;
	} sums[MAX_BACKLOG];
	uint32_t nr_sums;
};

void backlog_init(struct backlog *backlog, struct store *store, struct interval_index queues);
void backlog_release(struct backlog *backlog);
/* Takes stretches of @thread's time in order, up to UINT64_MAX. The caller charges those between.
 */
void backlog_add(struct backlog *backlog, const struct thread_history *thread,
		 enum time_category category, uint64_t from_ns, uint64_t to_ns);

/* Whether the receiver of a queue holds it up, rather than waits for it. */
static inline bool receiver_is_busy(const struct segment *segment, const struct tail_path *path,
				    enum time_category category)
{
	return path || (segment->base < TAIL_MAX_DEPTH && time_categories[category].busy);
}

#endif /* EXPLAIN_ATTRIBUTION_BACKLOG_H */
