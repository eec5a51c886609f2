// SPDX-License-Identifier: BSD-2-Clause
/* Encoding Perfetto's packets. The numbers are those of protos/perfetto/trace in its sources. */
#include "export/perfetto_packet.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	TRACE_PACKET = 1,

	PACKET_CLOCK_SNAPSHOT = 6,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK_DESCRIPTOR = 60,
	PACKET_PERF_SAMPLE = 66,

	DEFAULTS_PERF_SAMPLE = 12,
	DEFAULTS_CLOCK_ID = 58,

	PERF_DEFAULTS_TIMEBASE = 1,
	TIMEBASE_PERIOD = 1,
	TIMEBASE_COUNTER = 4,

	SAMPLE_CPU = 1,
	SAMPLE_PID = 2,
	SAMPLE_TID = 3,
	SAMPLE_CALLSTACK = 4,
	SAMPLE_CPU_MODE = 5,

	SNAPSHOT_CLOCKS = 1,
	SNAPSHOT_PRIMARY_CLOCK = 2,
	SNAPSHOT_CLOCK_ID = 1,
	SNAPSHOT_CLOCK_TIMESTAMP = 2,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT_UUID = 5,
	TRACK_COUNTER = 8,

	PROCESS_PID = 1,
	PROCESS_NAME = 6,

	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,

	EVENT_CATEGORY_IIDS = 3,
	EVENT_ANNOTATIONS = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_IID = 10,
	EVENT_TRACK_UUID = 11,
	EVENT_CATEGORIES = 22,
	EVENT_NAME = 23,
	EVENT_COUNTER_VALUE = 30,
	EVENT_SOURCE_LOCATION_IID = 34,
	EVENT_FLOW_IDS = 47,
	EVENT_TERMINATING_FLOW_IDS = 48,

	ANNOTATION_NAME_IID = 1,
	ANNOTATION_BOOL = 2,
	ANNOTATION_UINT = 3,
	ANNOTATION_INT = 4,
	ANNOTATION_DOUBLE = 5,
	ANNOTATION_STRING = 6,
	ANNOTATION_NAME = 10,
	ANNOTATION_DICT_ENTRIES = 11,

	INTERNED_CATEGORIES = 1,
	INTERNED_EVENT_NAMES = 2,
	INTERNED_ANNOTATION_NAMES = 3,
	INTERNED_SOURCE_LOCATIONS = 4,

	/* Of any interned entry. A source location's text is its file. */
	ENTRY_IID = 1,
	ENTRY_TEXT = 2,
	LOCATION_LINE = 4,
};

#define PERFETTO_REALTIME 1
#define PERFETTO_MONOTONIC 3
#define PERFETTO_BOOTTIME 6
#define PERFETTO_CPU_CLOCK 1
#define PERFETTO_KERNEL_MODE 1
#define PERFETTO_USER_MODE 2
#define SEQUENCE_STATE_CLEARED 1
#define SEQUENCE_NEEDS_STATE 2
#define SEQUENCE_ID 1

/* Past this, names are spelled out in each packet. */
#define MAX_INTERNED 16384

/* Where a kind of name is defined, and how a message refers to one or spells it out. */
struct name_fields {
	uint32_t table;
	uint32_t iid;
	uint32_t text;
};

static void put_name(struct packets *packets, struct intern_set *set, struct name_fields fields,
		     const char *name)
{
	struct packer *definitions = &packets->definitions;
	size_t size = strlen(name), start;
	const struct interned *entry = intern_find(set, name, size);

	if (!entry) {
		entry = set->size < MAX_INTERNED ? intern_add(set, name, size) : NULL;
		if (!entry) {
			proto_string(&packets->packer, fields.text, name);
			return;
		}
		start = proto_begin(definitions, fields.table);
		proto_uint(definitions, ENTRY_IID, entry->id + 1ULL);
		proto_string(definitions, ENTRY_TEXT, name);
		proto_end(definitions, start);
	}
	proto_uint(&packets->packer, fields.iid, entry->id + 1ULL);
}

static void put_site(struct packets *packets, const struct tracer_site *site)
{
	struct packer *definitions = &packets->definitions;
	size_t start;

	if (array_reserve(packets->sites_defined, packets->nr_sites, (size_t)site->id + 1)) {
		packets->packer.failed = true;
		return;
	}
	proto_uint(&packets->packer, EVENT_SOURCE_LOCATION_IID, site->id + 1ULL);
	if (packets->sites_defined[site->id])
		return;
	packets->sites_defined[site->id] = true;
	start = proto_begin(definitions, INTERNED_SOURCE_LOCATIONS);
	proto_uint(definitions, ENTRY_IID, site->id + 1ULL);
	proto_string(definitions, ENTRY_TEXT, site->file);
	proto_uint(definitions, LOCATION_LINE, site->line);
	proto_end(definitions, start);
}

static void put_buckets(struct packer *packer, const struct detail *detail)
{
	for (size_t i = 0; i < detail->size; i++) {
		const struct tracer_alloc_bucket *bucket = &detail->buckets[i];
		size_t start = proto_begin(packer, ANNOTATION_DICT_ENTRIES);
		char name[48];

		if (bucket->max_bytes == UINT64_MAX)
			snprintf(name, sizeof(name), "%" PRIu64 "+", bucket->min_bytes);
		else
			snprintf(name, sizeof(name), "%" PRIu64 "-%" PRIu64, bucket->min_bytes,
				 bucket->max_bytes);
		proto_string(packer, ANNOTATION_NAME, name);
		proto_uint(packer, ANNOTATION_UINT, bucket->count);
		proto_end(packer, start);
	}
}

/* Annotations have no bytes and no null, so these are text too. */
static void put_text(struct packer *packer, const struct detail *detail)
{
	size_t start = proto_begin(packer, ANNOTATION_STRING);
	char null[128];

	if (detail->type == DETAIL_STR) {
		pack_utf8(packer, detail->data, detail->size);
	} else if (detail->type == DETAIL_BYTES) {
		pack_hex(packer, detail->data, detail->size);
	} else {
		snprintf(null, sizeof(null), "(null: %s)",
			 detail->reason ? detail->reason : "not measured");
		pack_utf8(packer, null, strlen(null));
	}
	proto_end(packer, start);
}

static void put_annotation(struct packets *packets, const struct detail *detail)
{
	const struct name_fields fields = { INTERNED_ANNOTATION_NAMES, ANNOTATION_NAME_IID,
					    ANNOTATION_NAME };
	struct packer *packer = &packets->packer;
	size_t start = proto_begin(packer, EVENT_ANNOTATIONS);

	put_name(packets, &packets->detail_names, fields, detail->name);
	switch (detail->type) {
	case DETAIL_I64:
		proto_uint(packer, ANNOTATION_INT, (uint64_t)detail->i64);
		break;
	case DETAIL_U64:
	case DETAIL_ID:
		proto_uint(packer, ANNOTATION_UINT, detail->u64);
		break;
	case DETAIL_F64:
		proto_tag(packer, ANNOTATION_DOUBLE, PROTO_FIXED64);
		pack_double(packer, detail->f64);
		break;
	case DETAIL_TRUE:
		proto_uint(packer, ANNOTATION_BOOL, 1);
		break;
	case DETAIL_BUCKETS:
		put_buckets(packer, detail);
		break;
	case DETAIL_NULL:
	case DETAIL_STR:
	case DETAIL_BYTES:
		put_text(packer, detail);
		break;
	}
	proto_end(packer, start);
}

static void put_flow(struct packer *packer, uint32_t field, uint64_t id)
{
	if (!id)
		return;
	proto_tag(packer, field, PROTO_FIXED64);
	pack_le(packer, id, sizeof(id));
}

static size_t begin_packet(struct packer *packer, unsigned int flags)
{
	size_t start = proto_begin(packer, TRACE_PACKET);

	proto_uint(packer, PACKET_SEQUENCE_ID, SEQUENCE_ID);
	proto_uint(packer, PACKET_SEQUENCE_FLAGS, flags);
	return start;
}

/* Adds the definitions that the packet needs. */
static void end_packet(struct packets *packets, size_t packet)
{
	struct buffer *definitions = &packets->definition_bytes;
	struct packer *packer = &packets->packer;

	if (definitions->size) {
		size_t start = proto_begin(packer, PACKET_INTERNED_DATA);

		pack_bytes(packer, definitions->data, definitions->size);
		proto_end(packer, start);
		definitions->size = 0;
	}
	packer->failed |= packets->definitions.failed;
	proto_end(packer, packet);
}

void packets_add_event(struct packets *packets, const struct track_event *event)
{
	const struct name_fields category = { INTERNED_CATEGORIES, EVENT_CATEGORY_IIDS,
					      EVENT_CATEGORIES };
	const struct name_fields name = { INTERNED_EVENT_NAMES, EVENT_NAME_IID, EVENT_NAME };
	struct packer *packer = &packets->packer;
	size_t packet = begin_packet(packer, SEQUENCE_NEEDS_STATE), start;

	proto_uint(packer, PACKET_TIMESTAMP, event->ts_ns);
	start = proto_begin(packer, PACKET_TRACK_EVENT);
	proto_uint(packer, EVENT_TYPE, event->type);
	proto_uint(packer, EVENT_TRACK_UUID, event->track_uuid);
	if (event->category)
		put_name(packets, &packets->categories, category, event->category);
	if (event->name)
		put_name(packets, &packets->event_names, name, event->name);
	if (event->site && event->site->file[0])
		put_site(packets, event->site);
	if (event->type == TRACK_EVENT_COUNTER)
		proto_uint(packer, EVENT_COUNTER_VALUE, (uint64_t)event->value);
	put_flow(packer, EVENT_FLOW_IDS, event->starts_flow);
	put_flow(packer, EVENT_TERMINATING_FLOW_IDS, event->ends_flow);
	for (size_t i = 0; event->details && i < event->details->size; i++)
		put_annotation(packets, &event->details->items[i]);
	proto_end(packer, start);
	end_packet(packets, packet);
}

void packets_add_sample(struct packets *packets, const struct tracer_event *event)
{
	const struct tracer_sample *sample = event->sample;
	struct packer *packer = &packets->packer;
	size_t packet = begin_packet(packer, SEQUENCE_NEEDS_STATE), start;

	proto_uint(packer, PACKET_TIMESTAMP, event->ts_ns);
	start = proto_begin(packer, PACKET_PERF_SAMPLE);
	proto_uint(packer, SAMPLE_CPU, sample->cpu);
	proto_uint(packer, SAMPLE_PID, (uint64_t)event->thread->pid);
	proto_uint(packer, SAMPLE_TID, (uint64_t)event->thread->tid);
	proto_uint(packer, SAMPLE_CALLSTACK,
		   callstacks_add(&packets->callstacks, sample, &packets->definitions));
	proto_uint(packer, SAMPLE_CPU_MODE,
		   sample->kernel_frames ? PERFETTO_KERNEL_MODE : PERFETTO_USER_MODE);
	proto_end(packer, start);
	end_packet(packets, packet);
}

void packets_add_track(struct packets *packets, const struct track_descriptor *track)
{
	struct packer *packer = &packets->packer;
	size_t packet = begin_packet(packer, SEQUENCE_NEEDS_STATE);
	size_t descriptor = proto_begin(packer, PACKET_TRACK_DESCRIPTOR), start;

	proto_uint(packer, TRACK_UUID, track->uuid);
	if (track->parent_uuid)
		proto_uint(packer, TRACK_PARENT_UUID, track->parent_uuid);
	if (track->pid) {
		start = proto_begin(packer, track->tid ? TRACK_THREAD : TRACK_PROCESS);
		proto_uint(packer, track->tid ? THREAD_PID : PROCESS_PID, (uint64_t)track->pid);
		if (track->tid)
			proto_uint(packer, THREAD_TID, (uint64_t)track->tid);
		if (track->name[0])
			proto_string(packer, track->tid ? THREAD_NAME : PROCESS_NAME, track->name);
		proto_end(packer, start);
	} else {
		proto_string(packer, TRACK_NAME, track->name);
	}
	if (track->counter)
		proto_end(packer, proto_begin(packer, TRACK_COUNTER));
	proto_end(packer, descriptor);
	proto_end(packer, packet);
}

static void put_clock(struct packer *packer, uint32_t id, uint64_t ts_ns)
{
	size_t start = proto_begin(packer, SNAPSHOT_CLOCKS);

	proto_uint(packer, SNAPSHOT_CLOCK_ID, id);
	proto_uint(packer, SNAPSHOT_CLOCK_TIMESTAMP, ts_ns);
	proto_end(packer, start);
}

static void put_timebase(struct packer *packer, uint64_t period_ns)
{
	size_t defaults = proto_begin(packer, DEFAULTS_PERF_SAMPLE);
	size_t timebase = proto_begin(packer, PERF_DEFAULTS_TIMEBASE);

	proto_uint(packer, TIMEBASE_PERIOD, period_ns);
	proto_uint(packer, TIMEBASE_COUNTER, PERFETTO_CPU_CLOCK);
	proto_end(packer, timebase);
	proto_end(packer, defaults);
}

void packets_start(struct packets *packets, struct buffer *out, const struct tracer_info *info)
{
	struct packer *packer = &packets->packer;
	size_t packet, start;

	packer->out = out;
	packets->definitions.out = &packets->definition_bytes;
	packet = begin_packet(packer, SEQUENCE_STATE_CLEARED);
	start = proto_begin(packer, PACKET_DEFAULTS);
	proto_uint(packer, DEFAULTS_CLOCK_ID, PERFETTO_MONOTONIC);
	if (info->sample_period_ns)
		put_timebase(packer, info->sample_period_ns);
	proto_end(packer, start);
	start = proto_begin(packer, PACKET_CLOCK_SNAPSHOT);
	put_clock(packer, PERFETTO_MONOTONIC, info->start_ns);
	/*
	 * Perfetto takes BOOTTIME for a trace's own clock, and reports an error if it cannot relate
	 * that to the primary one. They are equal until a machine is suspended, and no time here is
	 * converted through it.
	 */
	put_clock(packer, PERFETTO_BOOTTIME, info->start_ns);
	if (info->started_at_ns)
		put_clock(packer, PERFETTO_REALTIME, info->started_at_ns);
	proto_uint(packer, SNAPSHOT_PRIMARY_CLOCK, PERFETTO_MONOTONIC);
	proto_end(packer, start);
	proto_end(packer, packet);
}

void packets_release(struct packets *packets)
{
	buffer_release(&packets->definition_bytes);
	intern_release(&packets->event_names);
	intern_release(&packets->detail_names);
	intern_release(&packets->categories);
	callstacks_release(&packets->callstacks);
	free(packets->sites_defined);
}
