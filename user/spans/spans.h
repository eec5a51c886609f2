/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Pairing a thread's begins and ends, and delivering each span with its fields, counters and times.
 *
 * The functions that return bool are steps. A step delivers at most one event, so that a poll can
 * end after any. It returns false if it has to be taken again, as an end does that has spans to
 * give up first.
 */
#ifndef SPANS_SPANS_H
#define SPANS_SPANS_H

#include "events/dispatch.h"
#include "spans/async.h"
#include "spans/crossing.h"
#include "spans/sched.h"

struct spans {
	struct dispatch *dispatch;
	struct names *names;
	const struct sites *sites;
	const struct tracer_info *info;
	struct crossing crossing;
	struct async_table async;
	struct tallied tallied;
	size_t used_bytes;
	struct tracer_off_cpu all_unknown; /* only its unknown_ns is ever set */
};

struct thread_spans {
	struct tracer_thread public;
	uint64_t now_ns; /* of the event in hand */
	struct span_stack stack;
	struct thread_sched sched;
	struct thread_crossing crossing;
	bool faults_unknown;		    /* they may be missed for now */
	struct counter_reading end_reading; /* the totals at the last counted end */
	bool async_end_counted;		    /* that is an async span's, and comes next */
	uint32_t async_stage;		    /* at which the event in hand goes on */
};

/* The caller has set the members up to @info, and zeroed the rest. */
void spans_init(struct spans *spans, const struct notifier *notifier);
void spans_release(struct spans *spans);

/* @thread is zeroed but for its public part. */
void spans_add_thread(struct spans *spans, struct thread_spans *thread, bool has_switches);
/* After an exit, another thread may follow under the same ids. */
void spans_reset_thread(struct spans *spans, struct thread_spans *thread);
/* After a hole in its events, which say again whatever still holds. */
void spans_forget_state(struct thread_spans *thread);
void spans_remove_thread(struct spans *spans, struct thread_spans *thread);

/* Of a step that may have to open a span. */
enum step_result {
	STEP_DONE,
	STEP_AGAIN,
	STEP_NO_ROOM,
};

enum step_result spans_begin(struct spans *spans, struct thread_spans *thread,
			     const struct site *site, struct bytes *payload);
bool spans_end(struct spans *spans, struct thread_spans *thread, const struct site *site,
	       const struct bytes *payload);
void spans_annotate(struct spans *spans, struct thread_spans *thread, const struct site *site,
		    const struct bytes *payload);
/* These take the payloads of EVENT_TALLY, EVENT_COUNTER_READING and EVENT_ABANDON. */
void spans_take_tally(struct thread_spans *thread, struct bytes in);
void spans_take_reading(struct spans *spans, struct thread_spans *thread, struct bytes in);
bool spans_abandon(struct spans *spans, struct thread_spans *thread, struct bytes in);

/* Ends the innermost span as incomplete. */
void spans_give_up(struct spans *spans, struct thread_spans *thread,
		   enum tracer_span_status status);
/* The same, for one that was left before the end that is on its way. */
void spans_give_up_left(struct spans *spans, struct thread_spans *thread);
/* The same, for the @end of one around it. */
void spans_cross_innermost(struct spans *spans, struct thread_spans *thread,
			   const struct site *end);
/* Gives up all the thread's spans, whose ends may yet come. */
bool spans_unwind(struct spans *spans, struct thread_spans *thread, enum tracer_span_status status);

/* Decodes the fields that @open has kept into @event. */
void spans_add_fields(struct spans *spans, const struct span *open, struct bytes kept,
		      struct tracer_event *event);
/* Gives @open its counts, up to the thread's end_reading. */
void spans_count_to_end(const struct spans *spans, const struct thread_spans *thread,
			struct span *open);

/* As tracer_cursor_open_spans(), for one thread. Returns nonzero if @fn did. */
int spans_list_open(struct spans *spans, const struct thread_spans *thread, tracer_event_fn fn,
		    void *ctx);

/* The counters that each of the thread's spans has, as a mask. */
static inline uint32_t spans_tallied(const struct spans *spans, const struct thread_spans *thread)
{
	return thread->sched.traced ? spans->tallied.counters : 0;
}

static inline struct tracer_event spans_make_event(const struct spans *spans,
						   const struct thread_spans *thread,
						   enum tracer_event_kind kind,
						   const struct interned *name)
{
	return dispatch_make_event(spans->dispatch, kind, &thread->public, thread->now_ns, name);
}

#endif /* SPANS_SPANS_H */
