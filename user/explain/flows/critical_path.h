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

/* An instance that has just ended. */
struct ended_instance {
	const char *name;
	bool from_flow;
	uint64_t start_ns;
	uint64_t dur_ns;
	const struct pass_thread *thread; /* the thread on which it ended */
	const char *thread_name;
	const struct tracer_span *span;	  /* NULL for a chain */
	const struct hop *last;		  /* of a chain */
	const struct tracked_span *async; /* or NULL */
	const struct tracer_event *end;	  /* of a span */
};

/* Its duration, less the waits for a CPU of the threads that ran it. */
static inline uint64_t ended_net_ns(const struct ended_instance *ended)
{
	return sub_or_zero(ended->dur_ns, ended->async	? ended->async->cpu_wait_ns
					  : ended->span ? ended->span->off_cpu->run_queue_ns
							: 0);
}

/* Zero it, call critical_paths_init(), set the callbacks, and give @pass to pass_run(). */
struct critical_paths {
	struct pass pass;
	void (*on_instance)(struct critical_paths *paths, const struct ended_instance *ended);
	/* The rest may be NULL. A span sends or serves the chains that start with @flow. */
	void (*on_link)(struct critical_paths *paths, const char *span, const char *flow);
	void (*on_event)(struct critical_paths *paths, const struct pass_thread *thread,
			 const struct tracer_event *event);
	void (*on_leave)(struct critical_paths *paths,
			 const struct pass_thread *thread); /* as pass.leave */
	struct map in_flight[2]; /* flows by id: the newer, and the older */
	uint64_t given_up;
};

void critical_paths_init(struct critical_paths *paths, struct store *store);
void critical_paths_release(struct critical_paths *paths);

/* Only in on_instance(). The segments add up to the instance. Returns their number. */
size_t critical_path_segments(const struct ended_instance *ended,
			      struct segment segments[MAX_SEGMENTS]);

#endif /* EXPLAIN_FLOWS_CRITICAL_PATH_H */
