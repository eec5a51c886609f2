/* SPDX-License-Identifier: BSD-2-Clause */
/* Follows the async spans of a pass: the states that each went through, and who ran them. */
#ifndef EXPLAIN_ASYNC_TRACKER_H
#define EXPLAIN_ASYNC_TRACKER_H

#include <sys/queue.h>

#include "explain/async/turns.h"
#include "explain/store.h"
#include "stats/histogram.h"

enum async_role {
	ASYNC_OF_PROGRAM, /* it has probes, so all its work is in its runs */
	ASYNC_REQUEST,	  /* from a socket; only its reads and writes show who runs it */
	ASYNC_CALL,
};

/* A stretch in one state. */
struct piece {
	uint64_t from_ns;
	uint64_t to_ns;
	enum time_category state; /* TIME_ON_CPU stands for running */
	/* That runs it, or else that ended the piece. Both are 0 if no thread is known to have. */
	pid_t tid;
	uint64_t thread;
	uint32_t depth; /* how many spans were open around a run */
	bool unread;	/* a request has not run yet */
};

struct tracked_span {
	uint64_t serial; /* from 1; the same in every pass */
	uint64_t id;
	pid_t pid;
	enum async_role role;
	const char *name;
	uint64_t start_ns;
	uint64_t end_ns;      /* 0 while it is open */
	uint64_t work_ns;     /* for which threads were taken up with it */
	uint64_t cpu_wait_ns; /* of the threads that ran it, or were about to */
	const char *parent_name;
	uint64_t parent; /* its serial, or 0 */
	uint32_t depth;	 /* how many spans hold it as a child, or as a child's child */
	uint32_t refs;
	bool has_run;
	bool has_children; /* whether they are kept or not */

	struct piece now;
	struct piece *pieces; /* those before @now, in order; the shortest may be left out */
	size_t nr_pieces, pieces_capacity;
	uint64_t left_out_ns[NR_TIME_CATEGORIES];
	struct tracked_span **children;
	size_t nr_children, children_capacity;

	struct executor *executor; /* that is in its run */
	LIST_ENTRY(tracked_span) calls;
};

/* A thread, as far as async spans go. The pass sets the first two members. */
struct executor {
	uint64_t serial;
	pid_t tid;
	bool blocked;
	/*
	 * It picks up spans itself, as an event loop does. Any other thread is a worker, which is
	 * handed its work, and shows whose that was only by writing the reply.
	 */
	bool is_loop;
	bool has_replied;
	uint64_t blocked_ns;	  /* since when */
	uint64_t job_ns;	  /* when its last run ended, or another thread last woke it */
	struct tracked_span *run; /* the outermost, or NULL */
	LIST_HEAD(, tracked_span) calls; /* the open ones that it made, the latest first */
	struct turns turns;
};

/* Zeroed is empty. */
struct async_tracker {
	bool keep_pieces; /* for critical paths */
	struct map open;
	uint64_t count;
	struct histogram work_ns;
	uint64_t long_turn_ns;
	size_t turn_bytes, piece_bytes;
};

/*
 * Takes every event of @executor's thread. @name is the event's, from the store, if it is
 * about an async span, and @depth is how many spans the thread has open. Gives the async span that
 * the event is about, or NULL. After its end, the caller passes that to async_forget().
 */
struct tracked_span *async_track(struct async_tracker *tracker, struct store *store,
				 struct executor *executor, const struct tracer_event *event,
				 const char *name, uint32_t depth);
void async_forget(struct async_tracker *tracker, struct tracked_span *span);
void async_retire(struct async_tracker *tracker, struct executor *executor);
void async_tracker_release(struct async_tracker *tracker);

/* Whether it is the begin or the end of an async span, or a change of its state. */
static inline bool is_async_event(const struct tracer_event *event)
{
	return event->kind == TRACER_KIND_SPAN_STATE ||
	       ((event->kind == TRACER_KIND_SPAN_BEGIN || event->kind == TRACER_KIND_SPAN_END) &&
		event->span->async);
}

#endif /* EXPLAIN_ASYNC_TRACKER_H */
