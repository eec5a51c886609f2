/* SPDX-License-Identifier: BSD-2-Clause */
/* The chains of flows that critical_path.c builds and route.c reads. */
#ifndef EXPLAIN_FLOWS_HOP_H
#define EXPLAIN_FLOWS_HOP_H

#include "explain/flows/critical_path.h"

#define RECENT_HOPS 4
#define RECENT_ROUND_TRIPS 16

/* A flow and the work that followed it. Chains share their beginnings, so hops are counted. */
struct hop {
	struct hop *prev;
	const char *first_flow; /* of the chain */
	const char *flow;
	const char *span; /* in which the receiver worked on it, or NULL */
	uint32_t refs;
	uint32_t length; /* of the chain up to here */
	uint64_t sender; /* serials */
	uint64_t receiver;
	uint64_t sent_ns;
	uint64_t taken_ns;
	uint64_t done_ns;	/* 0 while the receiver's span has not ended */
	uint64_t sender_off_ns; /* flow_thread.off_ns at @sent_ns */
	pid_t sender_tid;
	uint32_t base; /* as segment.base */
	bool passed_on;
	bool returned; /* the receiver had been waiting for it */
	bool sampled;  /* the receiver was, while it worked on it */
};

/* Work that left a thread by @first and came back by @last. */
struct round_trip {
	const struct hop *first;
	struct hop *last;
	uint64_t back_ns;
};

struct flow_thread {
	struct pass_thread thread;
	struct hop *hop; /* the work in hand, or NULL */
	bool finished;	 /* its span has ended, but a flow may yet pass it on */
	bool logged;	 /* the log of instances has its name */
	uint32_t gap_count;
	uint64_t last_taken_ns;
	uint64_t off_ns; /* all its time off the CPU so far */
	/* Rings. A waiter may get a CPU long after its waker has gone on to other work. */
	struct hop *recent[RECENT_HOPS];
	struct round_trip round_trips[RECENT_ROUND_TRIPS];
	uint64_t nr_recent;
	uint64_t nr_round_trips;
};

#endif /* EXPLAIN_FLOWS_HOP_H */
