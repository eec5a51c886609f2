/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A live trace through libtracer, for tests that look at single events. A thread of its own polls
 * the cursor and keeps a copy of each event, while the test steers the workload.
 */
#ifndef LIB_TRACE_H
#define LIB_TRACE_H

#include <tracer/consumer.h>

#include "lib/e2e.h"

/* An event, with copies of what it pointed to. */
struct seen {
	enum tracer_event_kind kind;
	uint32_t flags;
	uint64_t ts_ns;
	pid_t pid;
	pid_t tid;
	char thread_name[16];
	char *file;
	uint32_t line;
	/* Such as `end query sql='select 1' rows=42`, or `end gc (abandoned)`. */
	char *text;
	uint32_t nr_fields;
	struct tracer_field *fields; /* without their names */
	union {
		struct {
			struct tracer_span span; /* its pointers are NULL */
			struct tracer_off_cpu off_cpu;
			struct tracer_async async;
			uint64_t counters[TRACER_MAX_COUNTERS];
		};
		int64_t value;
		uint64_t flow_id;
		struct tracer_lifecycle lifecycle;
		struct tracer_loss loss;
	};
};

struct trace_opts {
	struct tracer_attach_opts attach; /* by default with no counters and no budget */
	/* Gets the events instead, on the polling thread: it must not use cmocka. */
	tracer_event_fn fn;
	void *ctx;
};

struct trace {
	/* These may be read once it has ended. Scheduler events are not kept. */
	struct seen *events;
	size_t nr_events;
	uint64_t nr_gaps;
	uint64_t lost_events; /* the sum of the gaps whose size is known */
	struct poller *poller;
};

#define TRACE_OPTS(...) (&(const struct trace_opts){ __VA_ARGS__ })

/* Attaches to @target, or if that is NULL, to what @opts names. @opts may be NULL. Needs root. */
struct trace *trace_start(const struct process *target, const struct trace_opts *opts);
/* Waits until @count events have arrived whose text starts with @text. */
void trace_await(struct trace *trace, const char *text, size_t count);
/* Stops and restarts the polling, to play a consumer that has fallen behind. */
void trace_hold(struct trace *trace, bool held);
/* Waits for the end that comes when the targets exit. */
struct trace *trace_finish(struct trace *trace);
/* Ends it now, and detaches. */
struct trace *trace_stop(struct trace *trace);
/* Attaches, lets the target go, and waits for both to end well. */
struct trace *trace_run(struct process *target, const struct trace_opts *opts);

/*
 * The text of the program's own events and of gaps, a line each: of process @pid, or with 0, all.
 */
const char *trace_text(const struct trace *trace, pid_t pid);
/* The first event after @after, which may be NULL, whose text starts with @text; or NULL. */
const struct seen *trace_next(const struct trace *trace, const struct seen *after,
			      const char *text);
/* The only such event. */
const struct seen *trace_one(const struct trace *trace, const char *text);
size_t trace_count(const struct trace *trace, const char *text);

#define assert_trace(trace, pid, expected) \
	trace_check_text(trace, pid, expected, __FILE__, __LINE__)
void trace_check_text(const struct trace *trace, pid_t pid, const char *expected, const char *file,
		      int line);

/* seen.c */
void seen_copy(struct seen *seen, const struct tracer_event *event);
void seen_release(struct seen *seen);

#endif /* LIB_TRACE_H */
