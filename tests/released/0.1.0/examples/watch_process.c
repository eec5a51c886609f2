// SPDX-License-Identifier: BSD-2-Clause
/*
 * Attaches to a process until it exits, and prints where each outermost span's time went.
 *
 *	cc watch_process.c $(pkg-config --cflags --libs tracer) -o watch_process
 *	sudo ./watch_process PID
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <tracer/consumer.h>

static int on_span_end(const struct tracer_event *event, void *ctx)
{
	const struct tracer_span *span = event->span;

	(void)ctx;
	if (span->status != TRACER_SPAN_COMPLETE || span->depth)
		return 0;
	printf("%s: %" PRIu64 " ns, of which %" PRIu64 " waiting for a CPU and %" PRIu64 " blocked",
	       event->name, span->dur_ns, span->off_cpu->run_queue_ns, span->off_cpu->blocked_ns);
	if (span->off_cpu->unknown_ns)
		printf(", and %" PRIu64 " unknown", span->off_cpu->unknown_ns);
	if (span->counters_known & 1)
		printf("; %" PRIu64 " page faults", span->counters[0]);
	putchar('\n');
	return 0;
}

static int on_lost(const struct tracer_event *event, void *ctx)
{
	(void)ctx;
	printf("a gap in thread %d\n", event->thread->tid);
	return 0;
}

int main(int argc, char **argv)
{
	pid_t pid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	TRACER_OPTS(tracer_attach_opts, target, .pids = &pid, .nr_pids = 1,
		    .counters = "page-faults");
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_span_end, .lost = on_lost);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct tracer_cursor *cursor;
	struct tracer_error error;
	ssize_t count = 0;

	if (pid <= 0) {
		fprintf(stderr, "usage: watch_process PID\n");
		return 2;
	}
	cursor = tracer_cursor_attach(&target, &opts, &error);
	if (!cursor) {
		fprintf(stderr, "%s\n%s\n", error.cause, error.remedy);
		return 1;
	}
	fprintf(stderr, "attached\n");
	while (count >= 0 && !tracer_cursor_done(cursor)) {
		tracer_cursor_wait(cursor, -1);
		count = tracer_cursor_poll(cursor, NULL, 0);
	}
	if (count < 0)
		fprintf(stderr, "%s\n", tracer_cursor_error(cursor)->cause);
	tracer_cursor_free(cursor);
	return count < 0;
}
