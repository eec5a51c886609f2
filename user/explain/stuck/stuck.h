/* SPDX-License-Identifier: BSD-2-Clause */
/* What was stuck when a trace ended, and which threads merely waited. */
#ifndef EXPLAIN_STUCK_STUCK_H
#define EXPLAIN_STUCK_STUCK_H

#include "explain/store.h"

#define STUCK_MAX_WAITERS 32
#define STUCK_MAX_SPANS 4 /* the innermost */
#define STUCK_MAX_TIDS 8
/* A busy machine alone can hold a thread up for less than this. */
#define STUCK_MIN_NS (100 * NS_PER_MS)

/* Why a waiter is taken to be stuck. */
enum stuck_sign {
	STUCK_NO_SIGN,
	STUCK_SPAN_OVERDUE,
	STUCK_LOCK, /* its stack says that it is taking one */
	STUCK_UNINTERRUPTIBLE,
	STUCK_OUTPUT, /* it cannot write, send or connect */
	STUCK_STOPPED,
};

enum stuck_link {
	STUCK_NO_BLOCKER,
	STUCK_OWNER,	    /* the mutex names it */
	STUCK_WAKER,	    /* it ended the wait */
	STUCK_SUSPECT,	    /* it has been in a span since before, and waits for no lock itself */
	STUCK_IDLE_SUSPECT, /* by its title or its statements, idle in a transaction since before */
};

struct stuck_thread {
	const char *name; /* may be empty */
	pid_t pid;
	pid_t tid;
	enum time_category state; /* TIME_UNKNOWN if it is not known */
	struct tail_stack stack;
	enum tail_purpose purpose;
};

struct stuck_span {
	struct tail_request request; /* its duration is its age */
	uint64_t p50_ns;	     /* of those that ended, or TRACER_UNKNOWN */
	bool overdue;
};

/* A thread or an async span, or with no spans, all the threads that wait in one place. */
struct waiter {
	struct stuck_thread thread;
	enum stuck_sign sign;
	struct stuck_span spans[STUCK_MAX_SPANS]; /* outermost first */
	uint32_t nr_spans;
	/* Of an async span that does not run: ready, on @thread, or what it waits for. */
	bool suspended;
	enum time_category suspended_state;
	uint64_t async_id;  /* of its outermost async span, or 0 */
	uint64_t caller_id; /* the async span for which it is a call, or 0 */
	bool has_call;	    /* its innermost span is taken to be its call */
	uint64_t since_ns;  /* the start of the block; 0 if that was before the trace */
	uint64_t waited_ns; /* as far as the trace goes; the least of the threads' */
	bool over;	    /* it was blocked at the attach, and woke during the trace */
	uint32_t nr_threads;
	pid_t tids[STUCK_MAX_TIDS];
	enum stuck_link link;
	bool deadlocked; /* the owners of the mutexes lead back to it */
	struct stuck_thread blocker;
	struct stuck_span blocker_span; /* its name is NULL if there is none */
	struct tail_wait idle_wait;	/* of an idle suspect, for its last span */
};

struct stuck {
	struct waiter
		waiters[STUCK_MAX_WAITERS]; /* those with a sign, the likeliest victims first */
	size_t nr_waiters;
	uint64_t nr_stuck; /* threads and async spans, whether there was room for them or not */
	struct waiter others[STUCK_MAX_WAITERS]; /* those with none, the most threads first */
	size_t nr_others;
	uint64_t nr_other_threads;
};

static inline enum time_category waiter_state(const struct waiter *waiter)
{
	if (waiter->has_call)
		return TIME_UPSTREAM;
	return waiter->suspended ? waiter->suspended_state : waiter->thread.state;
}

/* Such as a long download. */
static inline bool waiter_is_moving(const struct waiter *waiter)
{
	return waiter->suspended && !waiter->has_call && waiter->waited_ns < STUCK_MIN_NS &&
	       waiter->waited_ns < waiter->spans[0].request.dur_ns / 10;
}

/* The span whose age tells most, or NULL. */
const struct stuck_span *waiter_span(const struct waiter *waiter);
/* Gives the threads that are stuck on a CPU the stack of their last sample. */
void stuck_take_sample(struct stuck *stuck, struct store *store, const struct tracer_event *event);
/* Whether one from @ts_ns is worth giving to that, in a trace that lasts until @end_ns. */
bool stuck_wants_sample(const struct stuck *stuck, uint64_t ts_ns, uint64_t end_ns);

#endif /* EXPLAIN_STUCK_STUCK_H */
