// SPDX-License-Identifier: BSD-2-Clause
/* Copies an event, and spells it as a line that a test can compare. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/trace.h"

static void spell_field(FILE *out, const struct tracer_field *field)
{
	fprintf(out, " %s=", field->name);
	switch (field->type) {
	case TRACER_FIELD_NULL:
		fputs("null", out);
		break;
	case TRACER_FIELD_I64:
		fprintf(out, "%" PRId64, field->i64);
		break;
	case TRACER_FIELD_U64:
		fprintf(out, "%" PRIu64 "u", field->u64);
		break;
	case TRACER_FIELD_F64:
		fprintf(out, "%.17gf", field->f64);
		break;
	case TRACER_FIELD_STR:
		fprintf(out, "'%.*s'", (int)field->size, field->data);
		break;
	case TRACER_FIELD_BYTES:
		for (size_t i = 0; i < field->size; i++)
			fprintf(out, "%02x", (uint8_t)field->data[i]);
		break;
	}
}

static void spell_alloc(FILE *out, const struct tracer_alloc *alloc)
{
	fprintf(out, " count=%" PRIu64 " bytes=%" PRIu64, alloc->count, alloc->total_bytes);
	for (uint32_t i = 0; i < alloc->nr_buckets; i++)
		fprintf(out, " %" PRIu64 "-%" PRIu64 ":%" PRIu64, alloc->buckets[i].min_bytes,
			alloc->buckets[i].max_bytes, alloc->buckets[i].count);
}

static void copy_fields(struct seen *seen, const struct tracer_event *event, FILE *out)
{
	seen->nr_fields = event->nr_fields;
	seen->fields = calloc(event->nr_fields + 1, sizeof(*seen->fields));
	for (uint32_t i = 0; i < event->nr_fields; i++) {
		struct tracer_field *copy = &seen->fields[i];

		*copy = event->fields[i];
		spell_field(out, copy);
		copy->name = NULL;
		if (copy->type == TRACER_FIELD_STR || copy->type == TRACER_FIELD_BYTES)
			copy->data = memcpy(calloc(1, copy->size + 1), copy->data, copy->size);
	}
}

static void copy_span(struct seen *seen, const struct tracer_span *span, FILE *out)
{
	static const char *const statuses[] = {
		[TRACER_SPAN_COMPLETE] = "",
		[TRACER_SPAN_OPEN] = " (open)",
		[TRACER_SPAN_NO_BEGIN] = " (no begin)",
		[TRACER_SPAN_ABANDONED] = " (abandoned)",
		[TRACER_SPAN_GAP] = " (gap)",
		[TRACER_SPAN_WITHDRAWN] = " (withdrawn)",
	};

	seen->span = *span;
	seen->span.off_cpu = NULL;
	seen->span.counters = NULL;
	seen->off_cpu = *span->off_cpu;
	seen->span.async = NULL;
	if (span->async)
		seen->async = *span->async;
	for (int i = 0; span->counters && i < TRACER_MAX_COUNTERS; i++)
		if (span->counters_known & 1U << i)
			seen->counters[i] = span->counters[i];
	if (seen->kind == TRACER_KIND_SPAN_END)
		fputs(statuses[span->status], out);
}

void seen_copy(struct seen *seen, const struct tracer_event *event)
{
	static const char *const kinds[] = {
		[TRACER_KIND_SPAN_BEGIN] = "begin",    [TRACER_KIND_SPAN_END] = "end",
		[TRACER_KIND_MARK] = "mark",	       [TRACER_KIND_USER] = "event",
		[TRACER_KIND_COUNTER] = "counter",     [TRACER_KIND_FLOW_BEGIN] = "send",
		[TRACER_KIND_FLOW_END] = "receive",    [TRACER_KIND_ALLOC] = "alloc",
		[TRACER_KIND_LIFECYCLE] = "lifecycle", [TRACER_KIND_SCHED] = "sched",
		[TRACER_KIND_LOST] = "lost",
	};
	size_t size;
	FILE *out;

	*seen = (struct seen){ .kind = event->kind,
			       .flags = event->flags,
			       .ts_ns = event->ts_ns,
			       .pid = event->thread->pid,
			       .tid = event->thread->tid,
			       .file = strdup(event->site ? event->site->file : ""),
			       .line = event->site ? event->site->line : 0 };
	snprintf(seen->thread_name, sizeof(seen->thread_name), "%s", event->thread->name);
	out = open_memstream(&seen->text, &size);
	fprintf(out, "%s %s", kinds[event->kind], event->name);
	switch (event->kind) {
	case TRACER_KIND_SPAN_BEGIN:
	case TRACER_KIND_SPAN_END:
		copy_fields(seen, event, out);
		copy_span(seen, event->span, out);
		break;
	case TRACER_KIND_MARK:
	case TRACER_KIND_USER:
		copy_fields(seen, event, out);
		break;
	case TRACER_KIND_COUNTER:
		seen->value = event->value;
		fprintf(out, " %" PRId64, event->value);
		break;
	case TRACER_KIND_FLOW_BEGIN:
	case TRACER_KIND_FLOW_END:
		seen->flow_id = event->flow_id;
		break;
	case TRACER_KIND_ALLOC:
		spell_alloc(out, event->alloc);
		break;
	case TRACER_KIND_LIFECYCLE:
		seen->lifecycle = *event->lifecycle;
		break;
	case TRACER_KIND_LOST:
		seen->loss = *event->loss;
		fprintf(out, "(cause %d, %" PRId64 " events)", seen->loss.cause,
			(int64_t)seen->loss.events);
		break;
	case TRACER_KIND_SCHED:
	case TRACER_KIND_SPAN_STATE:
	case TRACER_KIND_SAMPLE:
		break;
	}
	fclose(out);
}

void seen_release(struct seen *seen)
{
	for (uint32_t i = 0; i < seen->nr_fields; i++)
		if (seen->fields[i].type == TRACER_FIELD_STR ||
		    seen->fields[i].type == TRACER_FIELD_BYTES)
			free((void *)seen->fields[i].data);
	free(seen->fields);
	free(seen->file);
	free(seen->text);
}
