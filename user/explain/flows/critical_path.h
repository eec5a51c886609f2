/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the instances in a recording, and their critical paths: which thread had each when.
 *
 *	client	[ request ..................................... ]
 *	          |-- queued -->              |-- reply -->
 *	worker	               [ handle ........ ]
 *	path	|own|  queue   |   service    |   queue    |own|
 *
 * A span's instance follows the flows that come back to it. A chain of flows is an instance
 * too: from the begin of its first flow to the end of the work that it led to.
 */
#ifndef EXPLAIN_FLOWS_CRITICAL_PATH_H
#define EXPLAIN_FLOWS_CRITICAL_PATH_H

#include "explain/flows/segment.h"

struct instance_log;

/* An instance that has just ended. */
struct ended_instance {
	const char *name;
	bool from_flow;
	bool waited_for_work; /* such a request is not slow, however long it takes */
	uint64_t start_ns;
	uint64_t dur_ns;
	uint64_t net_ns;		  /* less the waits for a CPU of the threads that ran it */
	uint64_t heard_ns;		  /* of the end of an async span, which may be told later */
	struct pass_thread *thread;	  /* on which it ended */
	const struct tracer_span *span;	  /* NULL for a chain */
	const struct hop *last;		  /* of a chain */
	const struct tracked_span *async; /* or NULL */
};

/* Zero it, call critical_paths_init(), set the callbacks, and give @pass to pass_run(). */
struct critical_paths {
	struct pass pass;
	struct instance_log *log; /* gets each instance, and each other async span */
	/* These may be NULL. */
	void (*on_instance)(struct critical_paths *paths, const struct ended_instance *ended);
	/* A span sends or serves the chains that start with @flow. */
	void (*on_link)(struct critical_paths *paths, const char *span, const char *flow);
	/* Gets all events but those of flows, and the ends of complete spans. */
	void (*on_event)(struct critical_paths *paths, const struct pass_thread *thread,
			 const struct tracer_event *event);
	void (*on_leave)(struct critical_paths *paths,
			 const struct pass_thread *thread); /* as pass.leave */
	void (*on_finish)(struct critical_paths *paths, struct tracer_cursor *cursor);
	struct map in_flight[2]; /* flows by id: the newer, and the older */
	uint64_t given_up;
};

void critical_paths_init(struct critical_paths *paths, struct instance_log *log);
void critical_paths_release(struct critical_paths *paths);

#endif /* EXPLAIN_FLOWS_CRITICAL_PATH_H */
