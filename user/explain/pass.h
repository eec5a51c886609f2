/* SPDX-License-Identifier: BSD-2-Clause */
/* One pass over a recording, with state for each thread. */
#ifndef EXPLAIN_PASS_H
#define EXPLAIN_PASS_H

#include "base/util.h"
#include "events/subscriber.h"
#include "explain/async/tracker.h"

/* Which of the spans' events are visited. A cursor is several times quicker without begins. */
enum pass_spans {
	PASS_ALL_SPANS,
	PASS_ENDS,	/* until a flow or an async span is met, which need them all */
	PASS_LONG_ENDS, /* of spans over PASS_LONG_NS */
};

#define PASS_LONG_NS (20 * NS_PER_US)

/* The first member of each pass's own struct for a thread. */
struct pass_thread {
	uint64_t serial;
	pid_t pid;
	pid_t tid;
	uint32_t index;
	bool visited;	/* one of its events is, and so @depth is set */
	uint32_t depth; /* as open_depth() gives it */
	struct pass *pass;
	struct executor executor;
};

/* The first member of each pass's own struct. The pass sets the members up to @finish. */
struct pass {
	struct store *store;
	size_t thread_bytes;
	bool samples; /* CPU samples are visited too */
	/* A span that begins is not in the thread's open spans yet, and one that ends still is. */
	void (*visit)(struct pass *pass, struct pass_thread *thread,
		      const struct tracer_event *event);
	/* There are no more events of this thread. */
	void (*leave)(struct pass *pass, struct pass_thread *thread);
	enum pass_spans spans; /* at first */
	/* The rest may be NULL. With PASS_ENDS, this takes complete spans in place of @visit. */
	void (*visit_end)(struct pass *pass, struct pass_thread *thread,
			  const struct tracer_event *event);
	/* May call pass_want(), for the events from @now_ns to the time that it returns. */
	uint64_t (*plan)(struct pass *pass, uint64_t now_ns);
	/* Before the first event, and after the last. */
	void (*start)(struct pass *pass, struct tracer_cursor *cursor);
	void (*finish)(struct pass *pass, struct tracer_cursor *cursor);

	struct tracer_cursor *cursor;
	struct subscriber subscriber;
	const struct tracer_info *info;
	struct pass_thread **threads; /* by tracer_thread.index */
	size_t nr_threads;
	struct map by_tid;
	const char **names; /* by tracer_event.name_id */
	size_t nr_names;
	struct async_tracker async;
	const struct tracked_span *tracked; /* that the event being visited is about, or NULL */
};

#define NR_PASSES 3

/* Reads all of the recording. @number counts from 0. Returns 0 or -errno. */
int pass_run(struct pass *pass, const struct tail_opts *opts, int number,
	     struct tracer_error *error);
void pass_want(struct pass *pass, enum pass_spans spans);

/* A name of the cursor's, from the store. */
const char *pass_store_name(struct pass *pass, uint32_t name_id, const char *name);

static inline const char *pass_name(struct pass *pass, const struct tracer_event *event)
{
	if (likely(event->name_id < pass->nr_names && pass->names[event->name_id]))
		return pass->names[event->name_id];
	return pass_store_name(pass, event->name_id, event->name);
}

static inline struct pass_thread *pass_find(const struct pass *pass, pid_t tid)
{
	return tid ? map_get(&pass->by_tid, (uint32_t)tid) : NULL;
}

uint32_t look_up_depth(const struct pass_thread *thread);

/* How many spans the thread has open. The runs of async spans are not among them. */
static inline uint32_t open_depth(const struct pass_thread *thread)
{
	return thread->visited ? thread->depth : look_up_depth(thread);
}

/* Of the open span at @depth. The name is from the store. */
const char *open_name(const struct pass_thread *thread, uint32_t depth);
uint64_t open_since_ns(const struct pass_thread *thread, uint32_t depth);

/* Only the outermost are looked at. */
static inline uint32_t nr_open_spans(const struct pass_thread *thread)
{
	return min_u64(open_depth(thread), TAIL_MAX_DEPTH);
}

static inline uint64_t overlap_ns(uint64_t from_a, uint64_t to_a, uint64_t from_b, uint64_t to_b)
{
	uint64_t from = max_u64(from_a, from_b), to = min_u64(to_a, to_b);

	return to > from ? to - from : 0;
}

#endif /* EXPLAIN_PASS_H */
