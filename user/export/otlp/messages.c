// SPDX-License-Identifier: BSD-2-Clause
/* Packing spans, their events and their resource. */
#include "export/otlp/messages.h"

#include <stdlib.h>

#include "base/time_split.h"
#include "events/fields.h"
#include "export/timeline.h"

enum {
	DATA_RESOURCE_SPANS = 1,
	RESOURCE_SPANS_RESOURCE = 1,
	RESOURCE_SPANS_SCOPE_SPANS = 2,
	RESOURCE_ATTRIBUTES = 1,
	SCOPE_SPANS_SCOPE = 1,
	SCOPE_SPANS_SPANS = 2,
	SCOPE_NAME = 1,
	SCOPE_VERSION = 2,

	SPAN_TRACE_ID = 1,
	SPAN_ID = 2,
	SPAN_PARENT_ID = 4,
	SPAN_NAME = 5,
	SPAN_KIND = 6,
	SPAN_START = 7,
	SPAN_END = 8,
	SPAN_ATTRIBUTES = 9,
	SPAN_EVENTS = 11,
	SPAN_DROPPED_EVENTS = 12,
	SPAN_LINKS = 13,
	SPAN_STATUS = 15,
	SPAN_FLAGS = 16,

	SPAN_EVENT_TIME = 1,
	SPAN_EVENT_NAME = 2,
	SPAN_EVENT_ATTRIBUTES = 3,
	LINK_TRACE_ID = 1,
	LINK_SPAN_ID = 2,
	STATUS_CODE = 3,
};

#define STATUS_CODE_ERROR 2
/* That it is known whether the parent is remote, and that it is. */
#define FLAGS_REMOTE_PARENT 0x300

static void put_bytes(struct packer *packer, uint32_t field, const void *data, size_t size)
{
	proto_tag(packer, field, PROTO_COUNTED);
	pack_varint(packer, size);
	pack_bytes(packer, data, size);
}

static void put_time(const struct otlp_encoder *encoder, struct packer *packer, uint32_t field,
		     uint64_t ns)
{
	const struct tracer_info *info = encoder->info;

	proto_tag(packer, field, PROTO_FIXED64);
	pack_le(packer, ns - info->start_ns + info->started_at_ns + encoder->clock_step_ns,
		sizeof(ns));
}

static struct attributes put_details(struct otlp_encoder *encoder, struct packer *packer,
				     uint32_t field, const struct tracer_event *event)
{
	struct details *details = &encoder->details;
	struct attributes to = { .packer = packer, .field = field };

	if (details_collect(details, event, encoder->info, DETAILS_OPEN)) {
		packer->failed = true;
		return to;
	}
	to.taken = details->items;
	to.nr_taken = details->nr_fields;
	attribute_details(&to, details);
	if (event->site && event->site->file[0]) {
		attribute_string(&to, "code.file.path", event->site->file);
		if (event->site->line)
			attribute_int(&to, "code.line.number", event->site->line);
	}
	return to;
}

static const char *wait_name(const struct tracer_sched *sched)
{
	const struct tracer_off_cpu *off = &sched->off_cpu;

	if (off->blocked_ns >= off->run_queue_ns)
		return time_categories[time_category_of_wait(sched->wait)].slice;
	return time_categories[off->throttled_ns ? TIME_THROTTLED : TIME_RUN_QUEUE].slice;
}

void otlp_put_event(struct otlp_encoder *encoder, struct packer *packer,
		    const struct tracer_event *event)
{
	size_t start = proto_begin(packer, SPAN_EVENTS);

	put_time(encoder, packer, SPAN_EVENT_TIME, event->ts_ns);
	proto_string(packer, SPAN_EVENT_NAME,
		     event->kind == TRACER_KIND_SCHED ? wait_name(event->sched) : event->name);
	put_details(encoder, packer, SPAN_EVENT_ATTRIBUTES, event);
	proto_end(packer, start);
}

static void put_ids(struct packer *packer, const struct otlp_span *span)
{
	const uint8_t room[TRACE_ID_BYTES] = { 0 };
	const struct trace_context *remote = span->remote;
	size_t link;

	put_bytes(packer, SPAN_TRACE_ID, room, sizeof(room));
	put_bytes(packer, SPAN_ID, &span->id, SPAN_ID_BYTES);
	if (span->parent_id)
		put_bytes(packer, SPAN_PARENT_ID, &span->parent_id, SPAN_ID_BYTES);
	if (remote && span->joins) {
		put_bytes(packer, SPAN_PARENT_ID, remote->parent_id, SPAN_ID_BYTES);
		proto_tag(packer, SPAN_FLAGS, PROTO_FIXED32);
		pack_le(packer, remote->flags | FLAGS_REMOTE_PARENT, sizeof(uint32_t));
	} else if (remote) {
		link = proto_begin(packer, SPAN_LINKS);
		put_bytes(packer, LINK_TRACE_ID, remote->trace_id, TRACE_ID_BYTES);
		put_bytes(packer, LINK_SPAN_ID, remote->parent_id, SPAN_ID_BYTES);
		proto_end(packer, link);
	}
}

/* Backends group by name, and expect a request's to be its operation. */
static void put_name(struct packer *packer, const struct tracer_event *event, enum span_kind kind)
{
	const struct tracer_field *op = event_field(event, "op");
	size_t start = proto_begin(packer, SPAN_NAME);
	struct label label;
	const char *suffix = span_label("", event->span->status, &label);

	if (kind != SPAN_KIND_INTERNAL && op && op->type == TRACER_FIELD_STR && op->size)
		pack_utf8(packer, op->data, op->size);
	else
		pack_utf8(packer, event->name, strlen(event->name));
	pack_bytes(packer, suffix, strlen(suffix));
	proto_end(packer, start);
}

/* Where most of its time went, unless more of it than that is unknown. */
static void put_cause(const struct attributes *to, const struct tracer_span *span)
{
	enum time_category most = TIME_UNKNOWN;
	uint64_t ns[NR_TIME_CATEGORIES];

	time_split(span, ns);
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		if (ns[category] > ns[most])
			most = category;
	if (most == TIME_UNKNOWN)
		return;
	attribute_string(to, "tracer.cause", time_categories[most].key);
	attribute_string(to, "tracer.cause_text", time_categories[most].words);
	attribute_int(to, "tracer.cause_ns", (int64_t)ns[most]);
}

/* Returns whether the span failed. */
static bool put_attributes(struct otlp_encoder *encoder, struct packer *packer,
			   const struct otlp_span *span, enum span_kind kind)
{
	const struct tracer_event *event = span->event;
	const struct attributes to = put_details(encoder, packer, SPAN_ATTRIBUTES, event);

	attribute_string(&to, "tracer.span", event->name);
	if (event->span->status == TRACER_SPAN_COMPLETE)
		put_cause(&to, event->span);
	if (span->nr_dropped_spans)
		attribute_int(&to, "tracer.dropped_spans", (int64_t)span->nr_dropped_spans);
	if (kind == SPAN_KIND_CLIENT && span->parent_id)
		attribute_flag(&to, "tracer.parent_inferred");
	if (event->thread->tid && event->thread->domain < 0)
		attribute_int(&to, "thread.id", event->thread->tid);
	attribute_string(&to, "thread.name", event->thread->name);
	return kind != SPAN_KIND_INTERNAL && put_socket_conventions(&to, kind);
}

void otlp_put_span(struct otlp_encoder *encoder, struct packer *packer,
		   const struct otlp_span *span)
{
	const struct tracer_event *event = span->event;
	enum span_kind kind = span_kind_of(event->name);
	size_t start = proto_begin(packer, SCOPE_SPANS_SPANS), status;

	put_ids(packer, span);
	put_name(packer, event, kind);
	proto_uint(packer, SPAN_KIND, kind);
	put_time(encoder, packer, SPAN_START, event->span->start_ns);
	put_time(encoder, packer, SPAN_END, event->span->start_ns + event->span->dur_ns);
	if (put_attributes(encoder, packer, span, kind)) {
		status = proto_begin(packer, SPAN_STATUS);
		proto_uint(packer, STATUS_CODE, STATUS_CODE_ERROR);
		proto_end(packer, status);
	}
	pack_bytes(packer, span->events.pos, bytes_left(&span->events));
	if (span->nr_dropped_events)
		proto_uint(packer, SPAN_DROPPED_EVENTS, span->nr_dropped_events);
	proto_end(packer, start);
}

static void put_resource(const struct otlp_encoder *encoder, struct packer *packer,
			 const struct otlp_process *process)
{
	const struct otel_list *given = &encoder->resource;
	const struct attributes to = { packer, RESOURCE_ATTRIBUTES, given->items, given->size };
	size_t start = proto_begin(packer, RESOURCE_SPANS_RESOURCE);

	for (size_t i = 0; i < given->size; i++)
		attribute_detail(&to, "", &given->items[i]);
	attribute_string(&to, "service.name", process->name[0] ? process->name : "unknown_service");
	if (process->pid)
		attribute_int(&to, "process.pid", process->pid);
	attribute_string(&to, "host.name", process->host);
	attribute_string(&to, "os.type", "linux");
	proto_end(packer, start);
}

/* The trace id is each span's first field, after a byte of tag and one of length. */
static void put_spans(struct packer *packer, const uint8_t trace_id[TRACE_ID_BYTES],
		      const struct buffer *spans)
{
	size_t start = packer->out->size;

	pack_bytes(packer, spans->data, spans->size);
	if (packer->failed)
		return;
	for (struct bytes in = bytes_of(spans->data, spans->size); bytes_left(&in);) {
		varint_get(&in);
		memcpy(packer->out->data + start + (blob_get(&in).pos - spans->data) + 2, trace_id,
		       TRACE_ID_BYTES);
	}
}

void otlp_put_trace(const struct otlp_encoder *encoder, struct packer *packer,
		    const struct otlp_process *process, const uint8_t trace_id[TRACE_ID_BYTES],
		    const struct buffer *spans)
{
	size_t resource_spans = proto_begin(packer, DATA_RESOURCE_SPANS), scope_spans, scope;

	put_resource(encoder, packer, process);
	scope_spans = proto_begin(packer, RESOURCE_SPANS_SCOPE_SPANS);
	scope = proto_begin(packer, SCOPE_SPANS_SCOPE);
	proto_string(packer, SCOPE_NAME, "tracer");
	proto_string(packer, SCOPE_VERSION, tracer_version());
	proto_end(packer, scope);
	put_spans(packer, trace_id, spans);
	proto_end(packer, scope_spans);
	proto_end(packer, resource_spans);
}
