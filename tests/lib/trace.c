// SPDX-License-Identifier: BSD-2-Clause
/* Polls a live cursor on a thread of its own, and searches what has arrived. */
#include "lib/trace.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "export/details.h"

#define GAPS_SHOWN 5

struct poller {
	struct tracer_cursor *cursor;
	struct trace_opts opts;
	pthread_t thread;
	pthread_mutex_t lock; /* held while polling */
	size_t capacity;
	atomic_bool held;
	atomic_bool stop;
	atomic_bool ended;
};

static int keep(const struct tracer_event *event, void *ctx)
{
	struct trace *trace = ctx;
	struct poller *poller = trace->poller;

	if (event->kind == TRACER_KIND_LOST) {
		if (trace->nr_gaps++ < GAPS_SHOWN)
			printf("gap: %s in thread %d, of %" PRId64 " events and %" PRId64
			       " switches\n",
			       loss_cause_name(event->loss->cause), event->thread->tid,
			       (int64_t)event->loss->events, (int64_t)event->loss->sched_events);
		if (event->loss->events != TRACER_UNKNOWN)
			trace->lost_events += event->loss->events;
	}
	if (poller->opts.fn)
		return poller->opts.fn(event, poller->opts.ctx);
	if (event->kind == TRACER_KIND_SCHED)
		return 0;
	if (trace->nr_events == poller->capacity) {
		poller->capacity = 2 * poller->capacity + 64;
		trace->events = reallocarray(trace->events, poller->capacity, sizeof(struct seen));
		if (!trace->events)
			abort();
	}
	seen_copy(&trace->events[trace->nr_events++], event);
	return 0;
}

static void *poll_cursor(void *arg)
{
	struct trace *trace = arg;
	struct poller *poller = trace->poller;
	ssize_t consumed = 0;

	/* As the command does, so that a busy target cannot starve it. */
	setpriority(PRIO_PROCESS, gettid(), -20);
	while (consumed >= 0 && !tracer_cursor_done(poller->cursor)) {
		if (atomic_exchange(&poller->stop, false))
			tracer_cursor_stop(poller->cursor);
		else if (poller->held)
			usleep(1000);
		else if (!consumed)
			tracer_cursor_wait(poller->cursor, 20);
		pthread_mutex_lock(&poller->lock);
		consumed = poller->held ? 0 : tracer_cursor_poll(poller->cursor, trace, 0);
		pthread_mutex_unlock(&poller->lock);
	}
	poller->ended = true;
	return NULL;
}

static void print_notice(enum tracer_notice_level level, const char *message, void *ctx)
{
	printf("notice: %s\n", message);
}

/* Returns whether the cursor came to its end without an error, which it prints. */
static bool detach(struct poller *poller)
{
	bool done;

	if (!poller->cursor)
		return true;
	poller->held = false;
	poller->stop = true;
	pthread_join(poller->thread, NULL);
	done = tracer_cursor_done(poller->cursor);
	if (!done)
		puts(tracer_cursor_error(poller->cursor)->cause);
	tracer_cursor_free(poller->cursor);
	poller->cursor = NULL;
	return done;
}

static void trace_free(void *arg)
{
	struct trace *trace = arg;

	detach(trace->poller);
	for (size_t i = 0; i < trace->nr_events; i++)
		seen_release(&trace->events[i]);
	free(trace->events);
	free(trace->poller);
	free(trace);
}

struct trace *trace_start(const struct process *target, const struct trace_opts *opts)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .other = keep,
		    .sample = opts && opts->fn ? keep : NULL);
	TRACER_OPTS(tracer_cursor_opts, common, .callbacks = &callbacks, .notice = print_notice);
	struct tracer_attach_opts *attach;
	struct tracer_error error;
	struct poller *poller;
	struct trace *trace;

	need_root();
	trace = calloc(1, sizeof(*trace));
	trace->poller = poller = calloc(1, sizeof(*poller));
	test_defer(trace_free, trace);
	pthread_mutex_init(&poller->lock, NULL);
	if (opts)
		poller->opts = *opts;
	attach = &poller->opts.attach;
	attach->sz = sizeof(*attach);
	attach->counters = attach->counters ?: "none";
	attach->max_overhead = attach->max_overhead ?: TRACER_NO_BUDGET;
	if (target) {
		attach->pids = &target->pid;
		attach->nr_pids = 1;
	}
	/* Under emulation, samples at the usual rate would take most of the time. */
	if (in_guest() && !attach->sample_hz)
		attach->sample_hz = 29;
	poller->cursor = tracer_cursor_attach(attach, &common, &error);
	if (!poller->cursor)
		FAIL("cannot attach: %s\n%s", error.cause, error.remedy);
	if (pthread_create(&poller->thread, NULL, poll_cursor, trace))
		abort();
	return trace;
}

void trace_await(struct trace *trace, const char *text, size_t count)
{
	for (uint64_t deadline_ns = test_deadline_ns();; test_retry(deadline_ns, text)) {
		size_t arrived;

		pthread_mutex_lock(&trace->poller->lock);
		arrived = trace_count(trace, text);
		pthread_mutex_unlock(&trace->poller->lock);
		if (arrived >= count)
			return;
	}
}

void trace_hold(struct trace *trace, bool held)
{
	trace->poller->held = held;
	/* A poll that is under way ends first. */
	pthread_mutex_lock(&trace->poller->lock);
	pthread_mutex_unlock(&trace->poller->lock);
}

struct trace *trace_finish(struct trace *trace)
{
	for (uint64_t deadline_ns = test_deadline_ns(); !trace->poller->ended;)
		test_retry(deadline_ns, "the end of the trace");
	assert_true(detach(trace->poller));
	return trace;
}

struct trace *trace_stop(struct trace *trace)
{
	trace->poller->stop = true;
	return trace_finish(trace);
}

struct trace *trace_run(struct process *target, const struct trace_opts *opts)
{
	struct trace *trace = trace_start(target, opts);

	assert_exits(target, 0);
	return trace_finish(trace);
}

const char *trace_text(const struct trace *trace, pid_t pid)
{
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	for (size_t i = 0; i < trace->nr_events; i++) {
		const struct seen *seen = &trace->events[i];

		if (seen->kind != TRACER_KIND_LIFECYCLE && (!pid || !seen->pid || seen->pid == pid))
			fprintf(out, "%s\n", seen->text);
	}
	fclose(out);
	return test_defer(free, text);
}

void trace_check_text(const struct trace *trace, pid_t pid, const char *expected, const char *file,
		      int line)
{
	const char *text = trace_text(trace, pid);

	if (strcmp(text, expected) != 0)
		test_fail(file, line, "--- expected:\n%s--- got:\n%.8000s", expected, text);
}

const struct seen *trace_next(const struct trace *trace, const struct seen *after, const char *text)
{
	for (size_t i = after ? after - trace->events + 1 : 0; i < trace->nr_events; i++)
		if (!strncmp(trace->events[i].text, text, strlen(text)))
			return &trace->events[i];
	return NULL;
}

size_t trace_count(const struct trace *trace, const char *text)
{
	size_t count = 0;

	for (const struct seen *seen = NULL; (seen = trace_next(trace, seen, text));)
		count++;
	return count;
}

const struct seen *trace_one(const struct trace *trace, const char *text)
{
	size_t count = trace_count(trace, text);

	if (count != 1)
		FAIL("%zu events start with \"%s\":\n%.8000s", count, text, trace_text(trace, 0));
	return trace_next(trace, NULL, text);
}
