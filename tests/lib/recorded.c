// SPDX-License-Identifier: BSD-2-Clause
/* Recordings, as tests read and write them. */
#include "lib/recorded.h"

#include <stdlib.h>

#include "base/text.h"

static void recorded_free(void *arg)
{
	struct recorded *recorded = arg;

	for (size_t i = 0; i < recorded->trace.nr_events; i++)
		seen_release(&recorded->trace.events[i]);
	free(recorded->trace.events);
	buffer_release(&recorded->notice_text);
	free(recorded);
}

struct recorded *recorded_new(void)
{
	struct recorded *recorded = calloc(1, sizeof(*recorded));

	recorded->notices = "";
	return test_defer(recorded_free, recorded);
}

int recorded_add(const struct tracer_event *event, void *ctx)
{
	struct recorded *recorded = ctx;
	struct trace *trace = &recorded->trace;

	if (event->kind == TRACER_KIND_SCHED)
		return 0;
	assert_int_equal(array_reserve(trace->events, recorded->capacity, trace->nr_events + 1), 0);
	seen_copy(&trace->events[trace->nr_events++], event);
	if (event->kind == TRACER_KIND_LOST) {
		trace->nr_gaps++;
		if (event->loss->events != TRACER_UNKNOWN)
			trace->lost_events += event->loss->events;
	}
	return 0;
}

void recorded_notice(enum tracer_notice_level level, const char *message, void *ctx)
{
	struct recorded *recorded = ctx;

	assert_int_equal(buffer_printf(&recorded->notice_text, "%s\n", message), 0);
	recorded->notices = (const char *)recorded->notice_text.data;
}

struct recorded *recorded_read(const char *path)
{
	struct recorded *recorded = recorded_new();
	TRACER_OPTS(tracer_callbacks, callbacks, .other = recorded_add);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks, .notice = recorded_notice,
		    .notice_ctx = recorded);
	struct tracer_error error;
	struct tracer_cursor *cursor = tracer_cursor_open(path, &opts, &error);
	const struct seen *events;

	if (!cursor)
		FAIL("%s", error.cause);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, recorded, 0) >= 0);
	recorded->info = *tracer_cursor_info(cursor);
	recorded->info.target = NULL;
	memset(recorded->info.counters, 0, sizeof(recorded->info.counters));
	tracer_cursor_free(cursor);
	events = recorded->trace.events;
	for (size_t i = 1; i < recorded->trace.nr_events; i++)
		if (events[i].ts_ns < events[i - 1].ts_ns || events[i].flags & TRACER_EVENT_LATE)
			FAIL("%s: event %zu, \"%s\", is out of order", path, i, events[i].text);
	return recorded;
}

struct trace *recorded_whole(const char *path)
{
	struct recorded *recorded = recorded_read(path);

	assert_string_equal(recorded->notices, "");
	assert_int_equal(recorded->trace.nr_gaps, 0);
	return &recorded->trace;
}

size_t trace_count_exactly(const struct trace *trace, const char *text)
{
	size_t count = 0;

	for (size_t i = 0; i < trace->nr_events; i++)
		count += !strcmp(trace->events[i].text, text);
	return count;
}

int write_to_buffer(const void *data, size_t size, void *buffer)
{
	return buffer_append(buffer, data, size);
}

void record_to_file(struct tracer_cursor *cursor, const struct tracer_record_opts *opts,
		    const char *path)
{
	struct buffer file = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = write_to_buffer, .ctx = &file);

	assert_non_null(cursor);
	assert_int_equal(tracer_cursor_record_with(cursor, &sink, opts, NULL), 0);
	/* In small steps, as a live trace goes. */
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, NULL, 100) >= 0);
	assert_int_equal(tracer_cursor_record_status(cursor), 0);
	tracer_cursor_free(cursor);
	write_file(path, file.data, file.size);
	buffer_release(&file);
}
