/* SPDX-License-Identifier: BSD-2-Clause */
/* The parts of a critical path, which are cut from its end towards its start. */
#ifndef EXPLAIN_FLOWS_SEGMENT_H
#define EXPLAIN_FLOWS_SEGMENT_H

#include "explain/pass.h"

#define MAX_SEGMENTS 1024
#define NO_THREAD 0

/* A part of a critical path, and the thread that had it or that it was waiting for. */
struct segment {
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t thread;  /* its serial, or NO_THREAD */
	const char *name; /* of the stage: a span or a flow */
	const char *flow; /* that led here, or NULL */
	uint32_t base;	  /* the thread's spans from this depth on belong to the work */
	pid_t sender;	  /* of a queue */
	bool queue;

	/* The rest is for async spans. */
	pid_t tid; /* of @thread */
	bool inferred;
	bool unread;   /* as piece.unread */
	bool for_gil;  /* @thread had the GIL, which the span's executor was waiting for */
	bool left_out; /* it is a sum of stretches, and only its length counts */
	/* TIME_ON_CPU if the thread worked for it. Else how it waited, unless that was for a CPU.
	 */
	enum time_category state;
	enum tail_ahead ahead;
	uint32_t nr_ahead;	      /* ordinary ones */
	uint64_t request;	      /* the serial of the span to name, or 0 */
	const struct tail_path *path; /* that the thread's spans are inside */
};

struct segment_builder {
	struct segment *segments;
	size_t next;
	uint64_t start_ns;
	uint64_t until_ns; /* the time from here on is done */
	uint64_t skipped_ns;
};

/* @segments has room for MAX_SEGMENTS. */
static inline struct segment_builder segment_builder_of(struct segment *segments, uint64_t start_ns,
							uint64_t dur_ns)
{
	return (struct segment_builder){ segments, MAX_SEGMENTS, start_ns, start_ns + dur_ns, 0 };
}

/* Whether its thread was working on the instance. */
static inline bool segment_is_work(const struct segment *segment)
{
	return !segment->queue && segment->state == TIME_ON_CPU;
}

/* There is room left only for a sum of each category. */
static inline bool segments_full(const struct segment_builder *builder)
{
	return builder->next <= NR_TIME_CATEGORIES;
}

/* Gives @segment the time from its start that is not done. */
void segment_cut(struct segment_builder *builder, struct segment segment);
/* Leaves that time without one. */
void segment_skip(struct segment_builder *builder, uint64_t from_ns);

#endif /* EXPLAIN_FLOWS_SEGMENT_H */
