// SPDX-License-Identifier: BSD-2-Clause
/* Traces written by hand. */
#include "lib/script.h"

#include <stdio.h>
#include <stdlib.h>

#include "cursor/cursor.h"
#include "format/stack_writer.h"
#include "lib/test.h"

struct script {
	struct record_sink sink;
	struct buffer records; /* { type, blob body } */
	struct intern_set sites;
	struct stack_writer stacks;
	struct map threads;
	uint32_t batch_flags;
};

struct script_source {
	struct source source;
	struct buffer records;
};

static int keep(struct record_sink *sink, enum record_type type, const void *body, size_t size)
{
	struct buffer *records = &container_of(sink, struct script, sink)->records;
	uint8_t *out = buffer_room(records, 2 * VARINT_MAX_BYTES + size);

	assert_non_null(out);
	records->size = (size_t)(blob_put(varint_put(out, type), body, size) - records->data);
	return 0;
}

struct script *script_new(const struct tracer_info *info)
{
	const struct tracer_info plain = { .probe_cost_ns = TRACER_UNKNOWN,
					   .empty_span_ns = TRACER_UNKNOWN };
	struct script *script = calloc(1, sizeof(*script));

	assert_non_null(script);
	info = info ? info : &plain;
	script->sink = (struct record_sink){ .put = keep, .next_site = EVENT_FIRST_SITE };
	script->stacks.sink = &script->sink;
	script->batch_flags = info->origin == TRACER_ORIGIN_BPF ? BATCH_SCHED : 0;
	record_put_info(&script->sink, info);
	return script;
}

void script_free(struct script *script)
{
	map_for_each(&script->threads, slot) {
		batch_release(slot->value);
		free(slot->value);
	}
	map_release(&script->threads);
	intern_release(&script->sites);
	stack_writer_release(&script->stacks);
	buffer_release(&script->records);
	free(script);
}

uint32_t script_site(struct script *script, enum site_kind kind, const char *name,
		     const char *fields)
{
	char text[1024] = "";
	size_t known = script->sites.size;
	int size = snprintf(text, sizeof(text) - 1, "%c%s%cscript.c%c1%c", kind, name, 0, 0, 0);
	const struct interned *site;

	for (; fields && *fields; fields++)
		text[size++] = (char)(*fields == ',' ? '\0' : *fields);
	site = intern_add(&script->sites, text, site_text_size(text, sizeof(text)));
	if (script->sites.size > known)
		record_put_site(&script->sink, site->text, site->size);
	return EVENT_FIRST_SITE + site->id;
}

static struct tracer_frame frame_of(char *line)
{
	static const struct tracer_binary program = { "/bin/script", (const uint8_t *)"id", 2 };
	static const struct tracer_binary libc = { "/lib/libc.so.6", (const uint8_t *)"c", 1 };
	struct tracer_frame frame = { .kind = TRACER_FRAME_NATIVE, .binary = &program };

	if (!strncmp(line, "libc`", 5)) {
		frame.binary = &libc;
		line += 5;
	}
	frame.name = strsep(&line, "@");
	frame.file = strsep(&line, ":");
	frame.line = line ? (uint32_t)strtoul(line, NULL, 10) : 0;
	if (frame.file && strstr(frame.file, ".py"))
		frame.kind = TRACER_FRAME_PYTHON;
	if (!strncmp(frame.name, "0x", 2)) {
		frame.address = strtoull(frame.name, NULL, 16);
		frame.name = NULL;
	}
	return frame;
}

uint64_t script_stack(struct script *script, const char *functions, uint32_t flags)
{
	struct tracer_frame frames[32];
	const struct tracer_frame *pointers[ARRAY_SIZE(frames)];
	struct tracer_stack stack = { .flags = flags, .frames = pointers };
	char text[2048], *advice = text, *rest;

	snprintf(text, sizeof(text), "%s", functions);
	rest = strsep(&advice, "\t");
	stack.advice = advice;
	for (; rest && stack.nr_frames < ARRAY_SIZE(frames); stack.nr_frames++) {
		pointers[stack.nr_frames] = &frames[stack.nr_frames];
		frames[stack.nr_frames] = frame_of(strsep(&rest, "\n"));
	}
	return stack_writer_put(&script->stacks, &stack);
}

struct batch_builder *script_thread(struct script *script, pid_t tid)
{
	struct batch_builder *batch = map_get(&script->threads, (uint64_t)tid);

	if (batch)
		return batch;
	batch = calloc(1, sizeof(*batch));
	assert_non_null(batch);
	batch->header = (struct batch_header){ .pid = tid ? SCRIPT_PID : 0,
					       .tid = (uint32_t)tid,
					       .flags = script->batch_flags };
	assert_int_equal(map_put(&script->threads, (uint64_t)tid, batch), 0);
	return batch;
}

struct record_sink *script_sink(struct script *script)
{
	return &script->sink;
}

void script_event(struct script *script, pid_t tid, uint64_t ts_ns, uint32_t number,
		  const void *payload, size_t payload_bytes)
{
	assert_int_equal(batch_add(script_thread(script, tid), &script->sink, number, ts_ns,
				   payload, payload_bytes),
			 0);
}

void script_varints(struct script *script, pid_t tid, uint64_t ts_ns, uint32_t number,
		    const uint64_t *values, size_t count)
{
	uint8_t payload[32 * VARINT_MAX_BYTES] = { 0 }, *out = payload;

	assert_in_range(count, 1, 32);
	for (size_t i = 0; i < count; i++)
		out = varint_put(out, values[i]);
	script_event(script, tid, ts_ns, number, payload, (size_t)(out - payload));
}

void script_begin(struct script *script, pid_t tid, uint64_t ts_ns, const char *name)
{
	script_event(script, tid, ts_ns, script_site(script, SITE_BEGIN, name, NULL), NULL, 0);
}

void script_end(struct script *script, pid_t tid, uint64_t ts_ns, const char *name)
{
	script_event(script, tid, ts_ns, script_site(script, SITE_END, name, NULL), NULL, 0);
}

static int replay(struct source *source, struct tracer_error *error)
{
	struct buffer *records = &container_of(source, struct script_source, source)->records;
	struct bytes in = bytes_of(records->data, records->size);

	(void)error;
	while (bytes_left(&in)) {
		enum record_type type = (enum record_type)varint_get(&in);
		struct bytes body = blob_get(&in);

		assert_int_equal(source->sink->put(source->sink, type, body.pos, bytes_left(&body)),
				 0);
	}
	source->done = true;
	source->progress = 1;
	return 0;
}

static void source_free(struct source *source)
{
	struct script_source *own = container_of(source, struct script_source, source);

	buffer_release(&own->records);
	free(own);
}

struct tracer_cursor *script_cursor(struct script *script, const struct tracer_cursor_opts *opts)
{
	struct tracer_cursor *cursor = cursor_new(opts, NULL);
	struct script_source *own = calloc(1, sizeof(*own));

	assert_non_null(cursor);
	assert_non_null(own);
	map_for_each(&script->threads, slot)
		batch_flush(slot->value, &script->sink);
	buffer_append(&own->records, script->records.data, script->records.size);
	own->source = (struct source){
		.fill = replay, .free = source_free, .sink = cursor_sink(cursor), .fd = -1
	};
	assert_int_equal(cursor_add_source(cursor, &own->source, NULL), 0);
	replay(&own->source, NULL);
	/* Once more, with nothing left to give, so that a recording is finished. */
	own->records.size = 0;
	own->source.done = false;
	return cursor;
}

static int write_to_file(const void *data, size_t size, void *file)
{
	return fwrite(data, 1, size, file) == size ? 0 : -EIO;
}

void script_save(struct script *script, const char *path)
{
	struct tracer_cursor *cursor = script_cursor(script, NULL);
	FILE *file = fopen(path, "we");
	TRACER_OPTS(tracer_sink, sink, .write = write_to_file, .ctx = file);

	assert_non_null(file);
	assert_int_equal(tracer_cursor_record(cursor, &sink, NULL), 0);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, NULL, 0) >= 0);
	assert_int_equal(tracer_cursor_record_status(cursor), 0);
	tracer_cursor_free(cursor);
	assert_int_equal(fclose(file), 0);
}
