/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a thread did in the recent past. A wait is only reported once the waiter runs again, and by
 * then the thread that it waited for has moved on.
 */
#ifndef EXPLAIN_ATTRIBUTION_THREAD_HISTORY_H
#define EXPLAIN_ATTRIBUTION_THREAD_HISTORY_H

#include "explain/pass.h"
#include "explain/waits/blocks.h"

/* Spans are kept by the power of four of their length, so that short ones evict no long ones. */
#define PAST_SHORTEST_BITS 10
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

/* A thread, with the spans and waits that it finished last. */
struct thread_history {
	struct pass_thread thread;
	const char *name; /* from the store */
	pid_t parent;	  /* if it was seen to start a forked process */
	const struct tail_path *paths[TAIL_MAX_DEPTH]; /* of its open spans */
	struct past_span spans[PAST_LENGTHS][PAST_SPANS];
	uint8_t next_span[PAST_LENGTHS];
	struct blame waits[PAST_WAITS];
	uint8_t next_wait;
	/* Its latest waits on a lock, if they timed out one after the other, and their sum. */
	struct blame timeouts;
	uint64_t timeouts_ns;
	struct past_blocks blocks;
	/* Of the block that it is in. */
	bool on_disk;
	struct tail_file file;
	struct tail_request *unanswered; /* that of a worker, who has not shown yet which it is */
	uint64_t latest_sample;		 /* its number in the log */
};

/* These take what the pass tells of the thread, but for async spans. */
void thread_history_name(struct thread_history *history);
void thread_history_switch(struct pass *pass, struct thread_history *history,
			   const struct tracer_event *event);

static inline void thread_history_begin(struct thread_history *history, uint32_t depth)
{
	if (depth < TAIL_MAX_DEPTH)
		history->paths[depth] = store_path(history->thread.pass->store,
						   depth ? history->paths[depth - 1] : NULL,
						   open_name(&history->thread, depth), false);
}

static inline void thread_history_end(struct thread_history *history,
				      const struct tracer_event *event)
{
	uint32_t depth = history->thread.depth;
	uint32_t bits = 63 - __builtin_clzll(event->span->dur_ns | 1U << PAST_SHORTEST_BITS);
	uint32_t length = min_u64((bits - PAST_SHORTEST_BITS) / 2, PAST_LENGTHS - 1);

	if (depth <= TAIL_MAX_DEPTH)
		history->spans[length][history->next_span[length]++ % PAST_SPANS] =
			(struct past_span){ history->paths[depth - 1], event->span->start_ns,
					    event->ts_ns };
}

/* Of those that are open, or NULL. */
const struct tail_path *innermost_span(const struct thread_history *history);

/* These take the TRACER_SCHED_RESUMED event that ends the block. */
enum tail_purpose latest_purpose(const struct thread_history *history,
				 const struct tracer_event *event);
void remember_absence(struct thread_history *history, const struct tracer_event *event,
		      const char *stack);

/*
 * How long the thread had waited on a lock, in tries that timed out, just before the block that a
 * TRACER_SCHED_RESUMED event ends. A JVM waits so for a monitor, and CPython for the GIL.
 */
uint64_t earlier_tries_ns(const struct thread_history *history, const struct tracer_event *event);
/*
 * Who is to blame for the block that a TRACER_SCHED_RESUMED event ends. That is its waker, unless
 * the waker was itself waiting for most of that time, as in a line at a lock. The time takes
 * in the earlier tries.
 */
struct blame blame_block(const struct pass *pass, const struct tracer_event *event);
/* The block that the thread was itself in for most of that time, or NULL. */
const struct past_block *blame_own_block(const struct pass *pass, const struct blame *blame);
/* The kernel's name for it, or its role if that is known. It is not from the store. */
const char *task_name(const struct pass *pass, const struct tracer_task *task);
/* The span that the thread was in for most of that time, or else at its end, or NULL. */
const struct tail_path *blame_span(const struct pass *pass, const struct blame *blame,
				   bool or_at_end);
/* The async span that it was working for during most of that time, or NULL. */
const struct tail_request *blame_request(const struct pass *pass, const struct blame *blame);

#endif /* EXPLAIN_ATTRIBUTION_THREAD_HISTORY_H */
