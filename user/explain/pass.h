/* SPDX-License-Identifier: BSD-2-Clause */
/* One pass over a recording, with state for each thread. */
#ifndef EXPLAIN_PASS_H
#define EXPLAIN_PASS_H

#include "base/util.h"
#include "events/subscriber.h"
#include "explain/async/tracker.h"
#include "spans/stack.h"

struct interval_index;

/* The first member of each pass's own struct for a thread. */
struct pass_thread {
	uint64_t serial;
	const struct span_stack *stack; /* while it is visited, or else NULL */
	uint32_t depth;			/* of its spans that pass.begin has been told of */
	uint32_t nr_skims;		/* of the pass, when that was so */
	pid_t pid;
	pid_t tid;
	uint32_t index;
	struct pass *pass;
	struct executor executor;
	char name[64];
};

/* The first member of each pass's own struct. The pass sets the members up to @sieve. */
struct pass {
	struct store *store;
	size_t thread_bytes;
	/* Which of these are visited, besides spans, switches, lifecycle events and loss. */
	bool samples, flows, marks, states;
	bool fields; /* the ends of spans have theirs */
	/* A span that ends is still among the thread's open spans. Stacks have to be asked for. */
	void (*visit)(struct pass *pass, struct pass_thread *thread,
		      const struct tracer_event *event);
	/* The rest may be NULL. This takes the end of a complete scope, in place of @visit. */
	void (*end)(struct pass *pass, struct pass_thread *thread,
		    const struct tracer_event *event);
	/*
	 * The scope at the thread's depth has begun. A cursor is much quicker without begins, so
	 * this comes just before the thread's next event. After skimming, it is told of all again.
	 */
	void (*begin)(struct pass *pass, struct pass_thread *thread);
	/* Before a thread's first event, and after its last. */
	void (*meet)(struct pass *pass, struct pass_thread *thread);
	void (*leave)(struct pass *pass, struct pass_thread *thread);
	/* Before the first event, and after the last. */
	void (*start)(struct pass *pass, struct tracer_cursor *cursor);
	void (*finish)(struct pass *pass, struct tracer_cursor *cursor);
	/* Between these instances it skims: it is given no marks, and only long spans. */
	const struct interval_index *selected;
	struct async_tracker async;
	const struct sieve *sieve;

	struct tracer_cursor *cursor;
	struct subscriber subscriber;
	const struct tracer_info *info;
	size_t nr_started;  /* of @selected */
	uint64_t margin_ns; /* it starts to skim this long after one, and a long span is longer */
	bool is_between;
	bool skims;
	uint32_t nr_skims;
	struct pass_thread **threads; /* by tracer_thread.index */
	size_t nr_threads;
	struct map by_tid;
	const char **names; /* by tracer_event.name_id */
	size_t nr_names;
	const struct tracked_span *tracked; /* that the event being visited is about, or NULL */
};

enum pass_stage {
	PASS_DISTRIBUTION,
	PASS_SELECTION,
	PASS_ATTRIBUTION,
	NR_PASS_STAGES
};

/* Reads all of the recording. Returns 0 or -errno. */
int pass_run(struct pass *pass, const struct tail_opts *opts, enum pass_stage stage,
	     struct tracer_error *error);
/* For a reading that needs nothing else of a pass. */
struct span_reading {
	tracer_event_fn on_end;
	tracer_event_fn on_open; /* of those that are open at the end; may be NULL */
	void *ctx;
	const pid_t *tids; /* only theirs, and then in no order between them */
	size_t nr_tids;	   /* 0 for all */
};

/* Returns 0 or -errno. */
int pass_read_spans(const struct span_reading *reading, const struct tail_opts *opts,
		    struct tracer_error *error);
/* Tells pass.begin of the scopes that a thread, which is not being visited, has begun by now. */
void pass_catch_up(struct pass_thread *thread);

const char *pass_store_name(struct pass *pass, uint32_t name_id, const char *name);

/* A name of the cursor's, from the store. */
static inline const char *pass_text(struct pass *pass, uint32_t name_id, const char *name)
{
	if (likely(name_id < pass->nr_names && pass->names[name_id]))
		return pass->names[name_id];
	return pass_store_name(pass, name_id, name);
}

static inline const char *pass_name(struct pass *pass, const struct tracer_event *event)
{
	return pass_text(pass, event->name_id, event->name);
}

/* NULL if there is no such thread. Its turns are brought up to date. */
struct pass_thread *pass_find(const struct pass *pass, pid_t tid);

uint32_t look_up_depth(const struct pass_thread *thread);
const struct span *look_up_span(const struct pass_thread *thread, uint32_t depth);

/* How many spans the thread has open. The runs of async spans are not among them. */
static inline uint32_t open_depth(const struct pass_thread *thread)
{
	return likely(thread->stack) ? thread->depth : look_up_depth(thread);
}

static inline const struct span *open_span(const struct pass_thread *thread, uint32_t depth)
{
	return likely(thread->stack && !thread->stack->nr_runs) ? &thread->stack->spans[depth]
								: look_up_span(thread, depth);
}

/* Of the open span at @depth. The name is from the store. */
static inline const char *open_name(const struct pass_thread *thread, uint32_t depth)
{
	const struct interned *name = open_span(thread, depth)->name;

	return pass_text(thread->pass, name->id, name->text);
}

static inline uint64_t open_since_ns(const struct pass_thread *thread, uint32_t depth)
{
	return open_span(thread, depth)->start_ns;
}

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
