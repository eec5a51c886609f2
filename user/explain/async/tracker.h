/* SPDX-License-Identifier: BSD-2-Clause */
/* Follows the async spans of a pass: the states that each went through, and who ran them. */
#ifndef EXPLAIN_ASYNC_TRACKER_H
#define EXPLAIN_ASYNC_TRACKER_H

#include <sys/queue.h>

#include "explain/async/turns.h"
#include "explain/store.h"
#include "spans/async.h"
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
	uint64_t
		serial; /* one more than its ordinal in cursor/sieve.h, so the same in every pass */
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
	uint32_t refs;
	bool has_run;
	bool has_children;    /* whether they are kept or not */
	bool sampled;	      /* a CPU sample may be of work on it */
	bool tells_of_thread; /* it was the first to show that one is a loop, or replies */
	struct piece now;
	struct executor *executor;     /* that is in its run */
	LIST_ENTRY(tracked_span) link; /* among an executor's calls, or the unused */

	struct span_past {
		struct piece
			*pieces; /* those before @now, in order; the shortest may be left out */
		size_t nr_pieces, pieces_capacity;
		uint64_t left_out_ns[NR_TIME_CATEGORIES];
		struct tracked_span **children;
		size_t nr_children, children_capacity;
		uint32_t depth; /* how many spans hold it as a child, or as a child's child */
	} past;			/* with ASYNC_KEEP_PIECES */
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
	uint64_t job_ns;	       /* when its last run ended, or another thread last woke it */
	uint64_t run_ns;	       /* when its last run began or ended */
	uint64_t run_queue_ns;	       /* of its turns, when its last run began */
	uint64_t sampled_ns;	       /* when it was last sampled, or 0 */
	uint64_t sieved_ns;	       /* as async_catch_up() was last told */
	struct tracked_span *run;      /* the outermost, or NULL */
	struct tracked_span *last_run; /* it may have ended, and even be used for another */
	LIST_HEAD(, tracked_span) calls; /* the open ones that it made, the latest first */
	struct turns turns;
};

enum async_keeping {
	ASYNC_KEEP_SUMS,   /* each span's waits for a CPU; a thread's turns are only those waits */
	ASYNC_KEEP_TURNS,  /* what each thread did */
	ASYNC_KEEP_PIECES, /* that, and what each span did, for its critical path */
};

/* Set the members up to @long_turn_ns, and zero the rest. */
struct async_tracker {
	struct store *store;
	enum async_keeping keeps;
	uint64_t long_turn_ns; /* unless it keeps sums, from which async_long_turn_ns() gives it */
	struct map open;
	LIST_HEAD(, tracked_span) unused;
	uint64_t needed_from_ns; /* as for turns_add() */
	struct histogram work_ns;
	uint64_t helper_sampled_ns; /* as executor.sampled_ns, of those that have run no span */
	size_t turn_bytes, piece_bytes;
	const char *last_name;
	enum async_role last_role;
};

/* The open span with that id, or NULL. */
static inline struct tracked_span *async_lookup(const struct async_tracker *tracker, pid_t pid,
						uint64_t id)
{
	return id ? map_get(&tracker->open, async_key(pid, id)) : NULL;
}

/* These take the events of @executor's thread. @name is from the store. NULL is out of memory. */
struct tracked_span *async_begin(struct async_tracker *tracker, struct executor *executor,
				 const struct async_span *open, const char *name, uint64_t serial);
/* @depth is how many spans the thread has open. */
void async_change(struct async_tracker *tracker, struct executor *executor,
		  struct tracked_span *span, const struct tracer_event *event, uint32_t depth);
/* The caller then passes the span to async_forget(). */
void async_end(struct async_tracker *tracker, struct executor *executor, struct tracked_span *span,
	       const struct tracer_event *event);
void async_switch(struct async_tracker *tracker, struct executor *executor,
		  const struct tracer_event *event);
void async_sample(struct async_tracker *tracker, struct executor *executor, uint64_t ts_ns);
void async_note_sieved(struct async_tracker *tracker, struct executor *executor, uint64_t ts_ns);

/* Comes before each of those, with the time of the thread's last event that a sieve held back. */
static inline void async_catch_up(struct async_tracker *tracker, struct executor *executor,
				  uint64_t sieved_ns)
{
	if (unlikely(sieved_ns > executor->sieved_ns))
		async_note_sieved(tracker, executor, sieved_ns);
}

void async_forget(struct async_tracker *tracker, struct tracked_span *span);
void async_retire(struct async_tracker *tracker, struct executor *executor);
/* How long a turn has to be to hold others up, by the sums of all the spans. */
uint64_t async_long_turn_ns(const struct async_tracker *tracker);
void async_tracker_release(struct async_tracker *tracker);

/* Whether it is the end of an async span, or a change of its state. */
static inline bool is_async_event(const struct tracer_event *event)
{
	return event->kind == TRACER_KIND_SPAN_STATE ||
	       (event->kind == TRACER_KIND_SPAN_END && event->span->async);
}

#endif /* EXPLAIN_ASYNC_TRACKER_H */
