// SPDX-License-Identifier: BSD-2-Clause
/*
 * Everything that reads a file. Whatever is in it, JSON must be JSON, and text safe on a terminal.
 */
#include <jansson.h>
#include <unistd.h>

#include "base/map.h"
#include "base/text.h"
#include "fuzz/fuzz.h"
#include "report/diff.h"
#include "report/explain.h"
#include "report/html/document.h"
#include "report/live/view.h"
#include "report/summary.h"
#include "stats/stored/stored.h"

#define COLUMNS 80

static bool is_safe_text(const uint8_t *text, size_t size)
{
	for (size_t at = 0, length; at < size; at += length) {
		uint32_t code;

		length = utf8_decode((const char *)text + at, size - at, &code);
		if (!length || (code != '\n' && text_is_control(code)))
			return false;
	}
	return true;
}

/* Jansson takes no NUL in a key and no integer above INT64_MAX, though JSON has both. */
static bool is_safe_json(const uint8_t *text, size_t size)
{
	json_error_t error;
	json_t *value = json_loadb((const char *)text, size,
				   JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
	bool valid = value || json_error_code(&error) == json_error_null_byte_in_key;

	json_decref(value);
	return valid && is_safe_text(text, size);
}

static void check_json(struct buffer *out)
{
	CHECK(is_safe_json(out->data, out->size));
	buffer_release(out);
}

static void check_text(struct buffer *out)
{
	CHECK(is_safe_text(out->data, out->size));
	buffer_release(out);
}

static struct tracer_cursor *open_with(const struct tracer_cursor_opts *opts, void *path,
				       struct tracer_error *error)
{
	struct tracer_cursor *cursor = tracer_cursor_open(path, opts, error);

	CHECK(cursor || (error->code && error->cause[0]));
	return cursor;
}

static struct tracer_cursor *open_file(const char *path, const struct tracer_filter *filter)
{
	TRACER_OPTS(tracer_cursor_opts, opts, .filter = filter);
	struct tracer_error error = { 0 };

	return open_with(&opts, (void *)path, &error);
}

static void poll_to_end(struct tracer_cursor *cursor, void *ctx)
{
	while (!tracer_cursor_done(cursor) && tracer_cursor_poll(cursor, ctx, 0) >= 0)
		continue;
}

static void report_on(const struct summary *summary)
{
	struct live_view view = { .sort = LIVE_TOTAL };
	struct buffer out = { 0 };

	CHECK(!report_json(summary, &out));
	check_json(&out);
	CHECK(!report_text(summary, COLUMNS, &out) &&
	      !report_live(summary, &view, COLUMNS, 24, &out));
	CHECK(!live_view_act(&view, summary, LIVE_OPEN) &&
	      !report_live(summary, &view, COLUMNS, 0, &out));
	live_view_release(&view);
	check_text(&out);
}

/* The stored summary, if there is one. */
static struct summary *summarize(struct tracer_cursor *cursor, const struct summary_opts *opts)
{
	struct summary *summary = summary_new(cursor, opts), *stored;

	CHECK(summary);
	poll_to_end(cursor, summary);
	CHECK(!summary_update(summary));
	report_on(summary);
	stored = summary_of_whole_run(cursor, opts);
	if (!stored)
		return summary;
	summary_free(summary);
	report_on(stored);
	return stored;
}

static void report_with(const char *path, const struct summary_opts *opts)
{
	struct tracer_cursor *cursor = open_file(path, opts->filter);

	if (cursor)
		summary_free(summarize(cursor, opts));
	tracer_cursor_free(cursor);
}

void read_as_report(const char *path)
{
	report_with(path, &(struct summary_opts){ 0 });
}

static int open_in_buffer(const char *name, struct tracer_sink *sink, void *buffer)
{
	sink->write = append_to_buffer;
	sink->ctx = buffer;
	return 0;
}

static void check_json_lines(const struct buffer *out)
{
	for (size_t at = 0; at < out->size;) {
		const uint8_t *line = out->data + at, *end = memchr(line, '\n', out->size - at);

		CHECK(end && is_safe_json(line, (size_t)(end - line)));
		at += (size_t)(end - line) + 1;
	}
}

void read_as_export(const char *path, enum tracer_export_format format)
{
	struct buffer out = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = append_to_buffer, .ctx = &out);
	TRACER_OPTS(tracer_export_opts, opts, .format = format, .sink = &sink,
		    .open = open_in_buffer, .open_ctx = &out);
	struct tracer_cursor *cursor = open_file(path, NULL);

	if (cursor && !tracer_export(cursor, &opts, NULL)) {
		if (format == TRACER_EXPORT_NDJSON)
			check_json_lines(&out);
		else if (format == TRACER_EXPORT_CHROME)
			check_json(&out);
		else if (format == TRACER_EXPORT_FOLDED)
			check_text(&out);
	}
	buffer_release(&out);
	tracer_cursor_free(cursor);
}

static void explain(const char *path, const struct summary *summary)
{
	const struct tail_opts opts = { .open = open_with, .ctx = (void *)path, .timelines = true };
	struct tracer_error error = { 0 };
	struct tail *tail = tail_explain(&opts, &error);
	struct buffer out = { 0 };

	if (!tail)
		return;
	CHECK(!explain_json(tail, &out));
	check_json(&out);
	CHECK(!explain_text(tail, COLUMNS, &out));
	check_text(&out);
	CHECK(!report_html(summary, NULL, tail, &out));
	buffer_release(&out);
	tail_free(tail);
}

static void diff_with_itself(const char *path, const struct summary *summary)
{
	struct diff *diff = diff_new(summary, summary);
	const struct diff_report report = { { "a", "b" }, diff, &(struct gate_checks){ 0 } };
	struct buffer out = { 0 };

	CHECK(diff);
	for (enum diff_side side = DIFF_BEFORE; side < DIFF_SIDES; side++) {
		struct tracer_cursor *cursor = open_file(path, NULL);

		CHECK(cursor && !diff_begin_pass(diff, side, cursor));
		poll_to_end(cursor, diff);
		tracer_cursor_free(cursor);
	}
	CHECK(!diff_judge(diff) && !report_diff_json(&report, &out));
	check_json(&out);
	CHECK(!report_diff_text(&report, COLUMNS, &out));
	check_text(&out);
	diff_free(diff);
}

static void record_again(const char *path)
{
	const struct tracer_trigger trigger = { "*", NS_PER_MS };
	struct buffer out = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = append_to_buffer, .ctx = &out);
	TRACER_OPTS(tracer_record_opts, opts, .triggers = &trigger, .nr_triggers = 1);
	struct tracer_cursor *cursor = open_file(path, NULL);
	struct memory_file copy;

	CHECK(cursor && !tracer_cursor_record_with(cursor, &sink, &opts, NULL));
	poll_to_end(cursor, NULL);
	tracer_cursor_free(cursor);
	copy = memory_file(out.data, out.size);
	read_as_report(copy.path);
	close(copy.fd);
	buffer_release(&out);
}

static void read_frames(const struct tracer_stack *stack, uint64_t *hash)
{
	for (uint32_t i = 0; stack && i < stack->nr_frames; i++) {
		const struct tracer_frame *frame = stack->frames[i];
		const struct tracer_binary *binary = frame->binary;

		CHECK(!(stack->flags & TRACER_STACK_LOST) && frame->kind <= TRACER_FRAME_JIT);
		*hash += strlen(frame->name ?: "") + strlen(frame->file ?: "");
		if (binary)
			*hash += strlen(binary->path) +
				 hash_bytes(binary->build_id, binary->build_id_bytes);
	}
}

static int read_stacks(const struct tracer_event *event, void *hash)
{
	read_frames(event->sched->kernel_frames, hash);
	read_frames(event->sched->user_frames, hash);
	return 0;
}

/* No report shows all that a frame points to. */
static void read_as_library(const char *path)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .sched = read_stacks);
	struct tracer_cursor *cursor = open_file(path, NULL);
	uint64_t hash = 0;

	CHECK(cursor);
	tracer_cursor_set_callbacks(cursor, &callbacks);
	poll_to_end(cursor, &hash);
	tracer_cursor_free(cursor);
}

void read_in_every_way(const char *path)
{
	TRACER_OPTS(tracer_filter, filter, .from_ns = 1000, .to_ns = NS_PER_S,
		    .names = (const char *const[]){ "*e*" }, .nr_names = 1);
	struct tracer_cursor *cursor = open_file(path, NULL);
	struct summary *summary;

	if (!cursor)
		return;
	summary = summarize(cursor, &(struct summary_opts){ .live = true });
	explain(path, summary);
	diff_with_itself(path, summary);
	summary_free(summary);
	tracer_cursor_free(cursor);
	report_with(path,
		    &(struct summary_opts){ .group_by = "shard", .filter = &filter, .live = true });
	filter.from_ns = filter.to_ns = 0;
	report_with(path, &(struct summary_opts){ .filter = &filter });
	read_as_library(path);
	record_again(path);
	for (int format = TRACER_EXPORT_PERFETTO; format <= TRACER_EXPORT_OTLP; format++)
		read_as_export(path, format);
}
