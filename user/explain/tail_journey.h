/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the instances in a recording, and follows flows to tell which thread had each when.
 *
 *	client	[ request ..................................... ]
 *	          |-- queued -->              |-- reply -->
 *	worker	               [ handle ........ ]
 *	legs	|own|  queue   |   service    |   queue    |own|
 *
 * A span's instance follows the flows that come back to it. A journey is an instance too: from the
 * begin of a flow to the end of the work that it led to.
 */
#ifndef EXPLAIN_TAIL_JOURNEY_H
#define EXPLAIN_TAIL_JOURNEY_H

#include "explain/tail_walk.h"

#define MAX_LEGS (4 * TAIL_MAX_HOPS)

/* A stretch of an instance, and the thread that had it or that it was waiting for. */
struct leg {
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t thread;  /* its serial */
	const char *name; /* of the stage: a span or a flow */
	const char *flow; /* that led here, or NULL */
	uint32_t base;	  /* the thread's spans from this depth on belong to the work */
	pid_t sender;	  /* of a queue */
	bool queue;
};

struct sighting {
	const char *name;
	bool journey;
	uint64_t start_ns;
	uint64_t dur_ns;
	const struct walker *walker; /* the thread on which it ended */
	const char *thread_name;
	const struct hop *last; /* of a journey */
};

/* Zero it, call journeys_init(), set the callbacks, and give @walk to walk_run(). */
struct journeys {
	struct walk walk;
	void (*sighted)(struct journeys *journeys, const struct sighting *sighting);
	/* The rest may be NULL. A span sends or serves the journeys that start with @flow. */
	void (*linked)(struct journeys *journeys, const char *span, const char *flow);
	void (*observe)(struct journeys *journeys, const struct walker *walker,
			const struct tracer_event *event);
	void (*left)(struct journeys *journeys, const struct walker *walker); /* as walk.leave */
	struct map under_way[2]; /* flows by id: the newer, and the older */
	uint64_t given_up;
};

void journeys_init(struct journeys *journeys, struct store *store);
void journeys_release(struct journeys *journeys);

/* During the callback only. The legs are in order and cover the instance. Returns their number. */
size_t sighting_legs(const struct sighting *sighting, struct leg legs[MAX_LEGS]);

#endif /* EXPLAIN_TAIL_JOURNEY_H */
