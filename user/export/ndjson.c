// SPDX-License-Identifier: BSD-2-Clause
/* NDJSON: one object a line for each event. A span is one line, written when it ends. */
#include "export/details_json.h"
#include "export/exporter.h"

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

static int put_line(struct tracer_exporter *exporter, const struct tracer_event *event,
		    unsigned int flags)
{
	bool has_start = event_is_span(event) && event->span->status != TRACER_SPAN_NO_BEGIN;
	struct json json = { .out = &exporter->output.buffer };
	struct details *details = &exporter->details;
	size_t first_own;

	if (details_collect(details, event, exporter->info, flags | DETAILS_SITE))
		return -ENOMEM;
	first_own = details->nr_fields + details->nr_counters;
	json_object_begin(&json, NULL);
	json_u64(&json, "ts_ns", has_start ? event->span->start_ns : event->ts_ns);
	put_id(&json, "pid", event->thread->pid);
	put_id(&json, "tid", event->thread->tid);
	json_str(&json, "kind", event_category(event));
	json_str(&json, "name", event->name);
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

const struct export_format ndjson_format = {
	.size = sizeof(struct tracer_exporter),
	.event = ndjson_event,
	.open_span = ndjson_open_span,
};
