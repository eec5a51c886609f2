/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One of those who take a cursor's events: the caller's callbacks, a summary, an export, the
 * recording. Each gets every event that it has a callback for, in the order of subscribing. If any
 * callback returns nonzero, the others still get that event, and then the poll ends.
 */
#ifndef EVENTS_SUBSCRIBER_H
#define EVENTS_SUBSCRIBER_H

#include <sys/queue.h>

#include <tracer/consumer.h>

#include "abi/stream.h"

#define NR_EVENT_KINDS (TRACER_KIND_SPAN_STATE + 1)

struct subscriber;

/* A thread that is found blocked, as against one that is seen to block: EVENT_BLOCKED_THREAD. */
struct blocked_thread {
	struct tracer_task task;
	char title[64]; /* a better name, such as "postgres: idle"; or empty */
	uint64_t ts_ns;
	uint64_t since_ns; /* 0: before the trace */
	bool uninterruptible;
	pid_t inner_tid;
	pid_t inner_owner;
	struct tracer_sched block; /* its wait and its stacks */
};

/* For those who follow the stream itself. Any of these may be NULL. */
struct subscriber_ops {
	/* Each record as it comes from a source. Subscribe before the first poll to get them all.
	 */
	void (*record)(struct subscriber *self, enum record_type type, struct bytes body);
	/* Each batch in its turn, just before its first event is decoded. */
	void (*batch)(struct subscriber *self, const struct batch_header *header,
		      struct bytes events);
	void (*blocked)(struct subscriber *self, const struct blocked_thread *thread);
	/* After each poll. Events before @delivered_ns were delivered, but for stragglers. */
	void (*polled)(struct subscriber *self, uint64_t delivered_ns);
	/* After cursor_free_idle_names(): the ids that now have no name will be given to others. */
	void (*names_freed)(struct subscriber *self);
	/* The cursor is being freed, and has cancelled this subscription. */
	void (*release)(struct subscriber *self);
};

/* Its owner sets the members up to @ops and zeroes the rest. It must not move while subscribed. */
struct subscriber {
	struct tracer_callbacks callbacks;
	void *ctx;
	bool unfiltered;    /* the cursor's filter does not apply */
	bool no_end_fields; /* the ends of spans may come without their fields, which saves time */
	bool no_stacks;	    /* switches and samples may come without: see cursor_read_stacks() */
	/* If not 0, only the ends of longer spans are wanted, and the others cost it nothing. */
	uint64_t slower_than_ns;
	const struct subscriber_ops *ops; /* may be NULL */

	struct dispatch *dispatch; /* NULL unless it is subscribed */
	tracer_event_fn by_kind[NR_EVENT_KINDS];
	TAILQ_ENTRY(subscriber) link;
};

/* Does nothing if it is not subscribed, or its cursor was freed. Not for its own callbacks. */
void subscriber_cancel(struct subscriber *subscriber);

#endif /* EVENTS_SUBSCRIBER_H */
