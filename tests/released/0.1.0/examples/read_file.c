// SPDX-License-Identifier: BSD-2-Clause
/*
 * Prints the spans in a recording, with their fields.
 *
 *	cc read_file.c $(pkg-config --cflags --libs tracer) -o read_file
 *	./read_file probes.trace
 */
#include <inttypes.h>
#include <stdio.h>

#include <tracer/consumer.h>

static void print_field(const struct tracer_field *field)
{
	if (field->type == TRACER_FIELD_I64)
		printf(" %s=%" PRId64, field->name, field->i64);
	else if (field->type == TRACER_FIELD_U64)
		printf(" %s=%" PRIu64, field->name, field->u64);
	else if (field->type == TRACER_FIELD_F64)
		printf(" %s=%g", field->name, field->f64);
	else if (field->type == TRACER_FIELD_STR)
		printf(" %s=%.*s", field->name, (int)field->size, field->data);
}

static int on_span_end(const struct tracer_event *event, void *ctx)
{
	(void)ctx;
	if (event->span->status != TRACER_SPAN_COMPLETE)
		return 0;
	printf("%s", event->name);
	for (uint32_t i = 0; i < event->nr_fields; i++)
		print_field(&event->fields[i]);
	printf(": %" PRIu64 " ns\n", event->span->dur_ns);
	return 0;
}

static void on_notice(enum tracer_notice_level level, const char *message, void *ctx)
{
	(void)ctx;
	fprintf(stderr, "%s%s\n", level == TRACER_NOTICE_WARNING ? "warning: " : "", message);
}

int main(int argc, char **argv)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_span_end);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks, .notice = on_notice);
	struct tracer_cursor *cursor;
	struct tracer_error error;
	ssize_t count = 0;

	if (argc != 2) {
		fprintf(stderr, "usage: read_file FILE\n");
		return 2;
	}
	cursor = tracer_cursor_open(argv[1], &opts, &error);
	if (!cursor) {
		fprintf(stderr, "%s\n%s\n", error.cause, error.remedy);
		return 1;
	}
	while (count >= 0 && !tracer_cursor_done(cursor))
		count = tracer_cursor_poll(cursor, NULL, 0);
	if (count < 0)
		fprintf(stderr, "%s\n", tracer_cursor_error(cursor)->cause);
	tracer_cursor_free(cursor);
	return count < 0;
}
