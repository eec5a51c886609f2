// SPDX-License-Identifier: BSD-2-Clause
/*
 * One thread scribbles on its buffer, and what BPF would send of that goes through the transcoder
 * and a cursor into a recording. Its neighbour's spans must all arrive, live and in the file.
 */
#include <unistd.h>

#include "abi/thread_buffer.h"
#include "cursor/cursor.h"
#include "fuzz/fuzz.h"
#include "lib/records.h"

#define START_NS NS_PER_S
#define STEP_NS 1000000
#define SCRIBBLER 11
#define NEIGHBOUR 12
#define MAX_COPY_BYTES 4096

/* clang-format off */
#define SITE(text) { text, sizeof(text) }

/* The first two are the neighbour's. */
static const struct {
	const char *text;
	size_t size;
} sites[] = {
	SITE("Sneighbour\0f\0" "1\0"),
	SITE("sneighbour\0f\0" "1\0"),
	SITE("Prequest\0f\0" "2\0spath\0ushard\0"),
	SITE("prequest\0f\0" "2\0"),
	SITE("Sparse\0f\0" "3\0"),
	SITE("sparse\0f\0" "3\0"),
	SITE("N\0f\0" "4\0sname\0"),
	SITE("n\0f\0" "4\0"),
	SITE("Bgc\0f\0" "5\0"),
	SITE("bgc\0f\0" "6\0"),
	SITE("T\0f\0" "7\0irows\0fshare\0"),
	SITE("Mmiss\0f\0" "8\0"),
	SITE("Elogin\0f\0" "9\0suser\0bkey\0"),
	SITE("Cdepth\0f\0" "10\0ivalue\0"),
	SITE("Fqueued\0f\0" "11\0uid\0"),
	SITE("fqueued\0f\0" "12\0uid\0"),
	SITE("aheap\0f\0" "13\0usize\0"),
	SITE("Aheap\0f\0" "14\0"),
};
/* clang-format on */

struct rig {
	struct source source;
	struct unloaded capture;
	struct tick_clock clock;
	struct bytes input;
	uint64_t now_ns;
	uint64_t nr_steps;
};

union any_record {
	struct ring_header header;
	struct ring_reading reading;
	struct ring_switch_out out;
	struct ring_switch_in in;
	struct ring_lifecycle lifecycle;
	struct {
		struct ring_events events;
		uint8_t tbuf[MAX_COPY_BYTES];
	};
};

static uint8_t take_byte(struct rig *rig)
{
	return bytes_left(&rig->input) ? *rig->input.pos++ : 0;
}

static uint64_t word_of(size_t site, uint64_t payload_bytes)
{
	return site_id(sites[site].text, sites[site].size) << TBUF_ID_SHIFT | payload_bytes;
}

/* An id is a hash that no fuzzer would find, so a byte chooses the site; or else all is raw. */
static size_t take_event(struct rig *rig, uint8_t *out)
{
	uint8_t choice = take_byte(rig) % 32, size = take_byte(rig);
	struct tbuf_event event = { .ticks = rig->now_ns -
					     (uint64_t)take_byte(rig) * (STEP_NS / 200) };
	size_t head = 0;

	if (choice < 24) {
		event.word = choice >= 2 && choice < ARRAY_SIZE(sites)
				     ? word_of(choice, size)
				     : (uint64_t)(choice % 8) << TBUF_ID_SHIFT | size;
		head = sizeof(event);
		memcpy(out, &event, head);
	}
	for (size_t i = 0; i < size; i++)
		out[head + i] = take_byte(rig);
	return head ? TBUF_EVENT_BYTES(size) : size;
}

static size_t take_copy(struct rig *rig, union any_record *record)
{
	uint8_t count = take_byte(rig) % 12;

	record->header.collector = RING_BUFFERS;
	record->header.flags &= ~RING_BEHIND;
	record->events.count = count + (uint32_t)(int8_t)take_byte(rig) / 64;
	record->events.reading.site = take_byte(rig);
	while (count--)
		record->events.size += take_event(rig, record->tbuf + record->events.size);
	return sizeof(record->events) + record->events.size;
}

static size_t take_record(struct rig *rig, union any_record *record)
{
	uint8_t choice = take_byte(rig);

	record->header.flags = choice >> 7 ? choice >> 3 & 0xf : 0;
	switch (choice % 8) {
	case 0:
		record->header.collector = RING_COUNTERS;
		record->reading.site = 2 + take_byte(rig) % ARRAY_SIZE(sites);
		record->reading.valid = take_byte(rig) % 2;
		record->reading.values[0] = rig->nr_steps;
		return sizeof(record->reading);
	case 1:
		record->header.collector = RING_SCHED;
		record->header.kind = RING_SWITCH_OUT;
		record->out.blocked = take_byte(rig) % 2;
		return sizeof(record->out);
	case 2:
		record->header.collector = RING_SCHED;
		record->header.kind = RING_SWITCH_IN;
		record->in.woken_ns = rig->now_ns - take_byte(rig);
		return sizeof(record->in);
	case 3:
		record->header.collector = RING_LIFECYCLE;
		record->header.kind = take_byte(rig) % (NR_RING_LIFECYCLE_KINDS + 1);
		for (size_t i = 0; i < 4; i++)
			record->lifecycle.name[i] = (char)take_byte(rig);
		return sizeof(record->lifecycle);
	default:
		return take_copy(rig, record);
	}
}

/* The copy is exact, so that reading past it shows. */
static void send_record(struct rig *rig, const union any_record *record, size_t size)
{
	void *copy = malloc(size);

	CHECK(copy && !transcode_record(&rig->capture.coder, memcpy(copy, record, size), size));
	free(copy);
}

static void step(struct rig *rig)
{
	const struct tbuf_event span[] = { { rig->now_ns + 10, word_of(0, 0) },
					   { rig->now_ns + 20, word_of(1, 0) } };
	union any_record record;

	rig->now_ns += STEP_NS;
	rig->nr_steps++;
	memset(&record, 0, sizeof(record));
	record.header = (struct ring_header){ .pid = 10, .tid = SCRIBBLER, .ns = rig->now_ns };
	send_record(rig, &record, take_record(rig, &record));
	record.events = (struct ring_events){
		.reading.header = { .collector = RING_BUFFERS,
				    .pid = 10,
				    .tid = NEIGHBOUR,
				    .ns = rig->now_ns },
		.reading.site = RING_NO_SITE,
		.size = sizeof(span),
		.count = ARRAY_SIZE(span),
	};
	memcpy(record.tbuf, span, sizeof(span));
	send_record(rig, &record, sizeof(record.events) + sizeof(span));
}

static int fill(struct source *source, struct tracer_error *error)
{
	static const struct ring_shared nothing_lost;
	struct rig *rig = container_of(source, struct rig, source);

	for (int i = 0; i < 4; i++)
		step(rig);
	source->watermark_ns = rig->now_ns;
	source->done = !bytes_left(&rig->input);
	if (!source->done)
		return transcode_flush(&rig->capture.coder);
	rig->capture.coder.stop_ns = rig->now_ns;
	return transcode_finish(&rig->capture.coder, &nothing_lost);
}

static void release(struct source *source)
{
	unloaded_release(&container_of(source, struct rig, source)->capture);
}

static void set_up(struct rig *rig, struct record_sink *sink)
{
	const struct tracer_info info = {
		.start_ns = START_NS, .target = "", .nr_counters = 1, .counters = { "page-faults" }
	};

	rig->source = (struct source){ .fill = fill, .free = release, .sink = sink, .fd = -1 };
	rig->clock = (struct tick_clock){ .readings = { { 0, 0 }, { START_NS, START_NS } },
					  .nr_readings = 2 };
	CHECK(unloaded_init(&rig->capture, all_collectors, sink, &rig->clock, START_NS));
	unloaded_counters(&rig->capture)->set.size = 1;
	rig->capture.coder.sites.no_fields = take_byte(rig) == 1;
	rig->now_ns = START_NS;
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
		CHECK(intern_add(&rig->capture.coder.sites.descriptors, sites[i].text,
				 sites[i].size));
	CHECK(!site_table_update(&rig->capture.coder.sites) && !record_put_info(sink, &info));
}

static int count_neighbour(const struct tracer_event *event, void *count)
{
	if (event->thread->tid == NEIGHBOUR)
		*(uint64_t *)count +=
			event->span->status == TRACER_SPAN_COMPLETE && event->span->dur_ns == 10;
	return 0;
}

static uint64_t neighbours_spans(struct tracer_cursor *cursor)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = count_neighbour);
	uint64_t count = 0;

	CHECK(cursor && !tracer_cursor_set_callbacks(cursor, &callbacks));
	while (!tracer_cursor_done(cursor))
		CHECK(tracer_cursor_poll(cursor, &count, 0) >= 0);
	tracer_cursor_free(cursor);
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rig rig = { .input = bytes_of(data, size) };
	struct tracer_cursor *cursor = cursor_new(NULL, NULL);
	struct buffer recording = { 0 };
	TRACER_OPTS(tracer_sink, sink, .write = append_to_buffer, .ctx = &recording);
	struct memory_file file;
	uint64_t count;

	CHECK(cursor);
	set_up(&rig, cursor_sink(cursor));
	CHECK(!cursor_add_source(cursor, &rig.source, NULL));
	CHECK(!tracer_cursor_record(cursor, &sink, NULL));
	count = neighbours_spans(cursor);
	CHECK(count == rig.nr_steps);

	file = memory_file(recording.data, recording.size);
	CHECK(neighbours_spans(tracer_cursor_open(file.path, NULL, NULL)) == count);
	read_as_report(file.path);
	read_as_export(file.path, TRACER_EXPORT_NDJSON);
	close(file.fd);
	buffer_release(&recording);
	return 0;
}
