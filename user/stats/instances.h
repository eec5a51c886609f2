/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Keeping a slow instance as it ends, with what its thread was seen to do meanwhile. Each thread
 * has a short history of its long stretches, so nothing depends on the order between threads.
 */
#ifndef STATS_INSTANCES_H
#define STATS_INSTANCES_H

#include "base/map.h"
#include "events/subscriber.h"
#include "stats/figures.h"

/* Shorter stretches are not remembered. */
#define STRETCH_MIN_NS (50 * NS_PER_US)

enum stretch_kind {
	STRETCH_SPAN,  /* one that nests */
	STRETCH_CHILD, /* an async span that another began */
	STRETCH_WAIT,  /* off the CPU */
	STRETCH_RUN,   /* of an async span */
	NR_STRETCH_KINDS,
};

/* Something that took @ns of an instance's time; there is none if that is 0. */
struct instance_part {
	uint64_t ns;
	bool while_ready;	  /* it kept the instance from its thread, for at least @ns */
	const char *name;	  /* of a span inside it; @ns is its self time */
	enum time_category wait;  /* of a wait */
	const char *waited_in;	  /* the innermost span around that, or NULL */
	struct tracer_task task;  /* that ended that, or had the CPU */
	struct kept_instance *of; /* of a run */
};

/* It is counted, since several lists may hold it. Of one that is ahead, only names and fields. */
struct kept_instance {
	struct instances *owner;
	uint32_t refs;
	const char *name;
	struct tracer_field *fields;
	uint32_t nr_fields;
	bool fields_cut;
	size_t field_bytes;
	struct tracer_task thread; /* that ended it */
	uint64_t start_ns;
	uint64_t dur_ns;
	uint64_t own_ns[NR_TIME_CATEGORIES]; /* without the children's, so they sum to @dur_ns */
	struct instance_part parts[NR_STRETCH_KINDS];
	uint64_t
		like_waits_ns; /* all its own of the category and the span of parts[STRETCH_WAIT] */
};

/* It must not move. */
struct instances {
	struct tracer_cursor *cursor;
	struct subscriber subscriber;
	struct thread_past **threads; /* by tracer_thread.index */
	size_t nr_threads;
	struct map ahead; /* the open async spans that have had a long run */
	size_t used_bytes;
};

/* @instances is zeroed. What it has made must be put before it is released. */
void instances_init(struct instances *instances, struct tracer_cursor *cursor);
void instances_release(struct instances *instances);

/* The complete span that @event ends, with one reference. NULL when out of memory. */
struct kept_instance *instance_keep(struct instances *instances, const struct tracer_event *event);
void instance_put(struct kept_instance *instance);

/* Takes the ends of the spans that it wants, each before it may be kept. */
void instances_note_end(struct instances *instances, const struct tracer_event *event);

static inline bool instances_want_end(const struct tracer_span *span)
{
	return span->self_ns >= STRETCH_MIN_NS || span->async;
}

#endif /* STATS_INSTANCES_H */
