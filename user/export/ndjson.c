// SPDX-License-Identifier: BSD-2-Clause
/* NDJSON: one object a line for each event. A span is one line, written when it ends. */
#include <string.h>

#include "base/text.h"
#include "export/details_json.h"
#include "export/exporter.h"
#include "stacktree/frame_text.h"

static void put_id(struct json *json, const char *key, pid_t id)
{
	if (id)
		json_i64(json, key, id);
	else
		json_absent(json, key);
}

/* Says which fields are not whole, and why. */
static void put_field_notes(struct json *json, const struct details *details)
{
	bool any = false;

	for (size_t i = 0; i < details->nr_fields; i++) {
		const struct detail *field = &details->items[i];

		if (!field->cut && field->type != DETAIL_NULL)
			continue;
		if (!any)
			json_object_begin(json, "field_notes");
		any = true;
		json_str(json, field->name, field->cut ? "cut" : field->reason);
	}
	if (any)
		json_object_end(json);
}

static void put_heading(struct json *json, const struct tracer_event *event)
{
	bool has_start = event_is_span(event) && event->span->status != TRACER_SPAN_NO_BEGIN;

	json_object_begin(json, NULL);
	json_u64(json, "ts_ns", has_start ? event->span->start_ns : event->ts_ns);
	put_id(json, "pid", event->thread->pid);
	put_id(json, "tid", event->thread->tid);
	json_str(json, "kind", event_category(event));
	json_str(json, "name", event->name);
}

static int put_line(struct tracer_exporter *exporter, const struct tracer_event *event,
		    unsigned int flags)
{
	struct json json = { .out = &exporter->output.buffer };
	struct details *details = &exporter->details;
	size_t first_own;

	if (details_collect(details, event, exporter->info, flags | DETAILS_SITE))
		return -ENOMEM;
	first_own = details->nr_fields + details->nr_counters;
	put_heading(&json, event);
	json_details(&json, details->items + first_own, details->size - first_own);
	if (details->nr_counters) {
		json_object_begin(&json, "counters");
		json_details(&json, details->items + details->nr_fields, details->nr_counters);
		json_object_end(&json);
	}
	json_object_begin(&json, "fields");
	json_details(&json, details->items, details->nr_fields);
	json_object_end(&json);
	put_field_notes(&json, details);
	json_object_end(&json);
	return json_finish(&json);
}

static int ndjson_event(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	return event->kind == TRACER_KIND_SPAN_BEGIN ? 0 : put_line(exporter, event, 0);
}

static int ndjson_open_span(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	return put_line(exporter, event, DETAILS_OPEN);
}

/* A frame a line, as a block's stacks are. */
static void put_stack(struct json *json, const char *key, const struct tracer_stack *stack)
{
	struct buffer text = { 0 };

	for (uint32_t i = 0; stack && i < stack->nr_frames; i++) {
		struct frame_text room;
		const char *name = frame_text(stack->frames[i], &room);

		json->failed |= text_append_safe(&text, name, strlen(name), SIZE_MAX) < 0 ||
				buffer_append(&text, "\n", 1);
	}
	if (text.size)
		json_strn(json, key, (const char *)text.data, text.size - 1);
	buffer_release(&text);
}

static void put_flag(struct json *json, const char *key, bool is_set)
{
	if (is_set)
		json_bool(json, key, true);
}

static int ndjson_sample(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	const struct tracer_sample *sample = event->sample;
	uint32_t user_flags = sample->user_frames ? sample->user_frames->flags : 0;
	uint32_t kernel_flags = sample->kernel_frames ? sample->kernel_frames->flags : 0;
	struct json json = { .out = &exporter->output.buffer };

	put_heading(&json, event);
	json_u64(&json, "period_ns", sample->period_ns);
	json_u64(&json, "cpu", sample->cpu);
	json_array_begin(&json, "spans");
	for (uint32_t i = 0; i < sample->depth; i++)
		json_str(&json, NULL, tracer_cursor_name(exporter->cursor, sample->path[i]));
	json_array_end(&json);
	put_flag(&json, "interrupt", sample->flags & TRACER_SAMPLE_INTERRUPT);
	put_stack(&json, "kernel_stack", sample->kernel_frames);
	put_stack(&json, "user_stack", sample->user_frames);
	put_flag(&json, "user_stack_cut", user_flags & TRACER_STACK_CUT);
	put_flag(&json, "stacks_lost", (user_flags | kernel_flags) & TRACER_STACK_LOST);
	put_flag(&json, "late", event->flags & TRACER_EVENT_LATE);
	json_object_begin(&json, "fields");
	json_object_end(&json);
	json_object_end(&json);
	return json_finish(&json);
}

const struct export_format ndjson_format = {
	.size = sizeof(struct tracer_exporter),
	.has_states = true,
	.event = ndjson_event,
	.sample = ndjson_sample,
	.open_span = ndjson_open_span,
};
