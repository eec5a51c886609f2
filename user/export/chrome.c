// SPDX-License-Identifier: BSD-2-Clause
/*
 * Chrome's trace event JSON. A span is one complete ("X") event, written when it ends. The time
 * that a thread spent off the CPU always lies within its spans, so it is drawn nested in them. An
 * async span is a "b" and an "e" with an id, and its states are nested in it under the same id.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "export/async_states.h"
#include "export/details_json.h"
#include "export/exporter.h"
#include "export/timeline.h"

/* The format knows only threads. No thread has an id this high. */
#define DOMAIN_TID_BASE 10000000

struct chrome {
	struct tracer_exporter exporter;
	struct json json;
	struct track *tracks;
	size_t nr_tracks;
	struct process_tracks processes;
	struct async_states async_states;
	uint64_t nr_async; /* so far, which is the id of the one being written */
	const struct tracer_thread *async_thread;
};

static struct chrome *chrome_of(struct tracer_exporter *exporter)
{
	return container_of(exporter, struct chrome, exporter);
}

static void begin_event(struct json *json, const char *phase, const char *category,
			const char *name, const struct tracer_thread *thread, uint64_t ts_ns)
{
	json_object_begin(json, NULL);
	json_str(json, "ph", phase);
	json_str(json, "cat", category);
	json_str(json, "name", name);
	json_i64(json, "pid", thread->pid);
	json_i64(json, "tid",
		 thread->domain < 0 ? thread->tid : DOMAIN_TID_BASE + (int64_t)thread->domain);
	json_thousandths(json, "ts", ts_ns);
}

static void end_event(struct chrome *chrome)
{
	const struct details *details = &chrome->exporter.details;

	json_object_begin(&chrome->json, "args");
	json_details(&chrome->json, details->items, details->size);
	json_object_end(&chrome->json);
	json_object_end(&chrome->json);
}

static void put_name(struct json *json, const char *what, const struct tracer_thread *thread,
		     const char *name)
{
	begin_event(json, "M", "__metadata", what, thread, 0);
	json_object_begin(json, "args");
	json_str(json, "name", name);
	json_object_end(json);
	json_object_end(json);
}

static struct track *get_track(struct chrome *chrome, const struct tracer_thread *thread)
{
	struct track *track;

	if (array_reserve(chrome->tracks, chrome->nr_tracks, (size_t)thread->index + 1))
		return NULL;
	track = &chrome->tracks[thread->index];
	if (!track_update(track, thread))
		return track;
	if (thread->name[0])
		put_name(&chrome->json, "thread_name", thread, thread->name);
	if (!thread->pid)
		put_name(&chrome->json, "process_name", thread, "trace");
	else if (process_tracks_note(&chrome->processes, thread))
		put_name(&chrome->json, "process_name", thread, thread->name);
	return track;
}

static void put_slice(struct chrome *chrome, const char *category, const char *name,
		      const struct tracer_thread *thread, uint64_t start_ns, uint64_t end_ns)
{
	begin_event(&chrome->json, "X", category, name, thread, start_ns);
	json_thousandths(&chrome->json, "dur", end_ns - start_ns);
	end_event(chrome);
}

/* The format has "i" too, which DevTools does not draw. */
static void put_instant(struct chrome *chrome, const char *category, const char *name,
			const struct tracer_event *event)
{
	const struct tracer_thread *thread = event->thread;
	bool on_thread = thread->tid || thread->domain >= 0;

	begin_event(&chrome->json, "I", category, name, thread, event->ts_ns);
	json_str(&chrome->json, "s", on_thread ? "t" : thread->pid ? "p" : "g");
	end_event(chrome);
}

/* An arrow needs a slice at each end, and the flow need not be in a span. */
static void put_flow(struct chrome *chrome, const struct tracer_event *event)
{
	bool begin = event->kind == TRACER_KIND_FLOW_BEGIN;
	struct json *json = &chrome->json;
	char id[24];

	put_slice(chrome, kind_name(event->kind), event->name, event->thread, event->ts_ns,
		  event->ts_ns);
	if (!event->flow_id)
		return;
	begin_event(json, begin ? "s" : "f", "flow", event->name, event->thread, event->ts_ns);
	/* Perfetto reads a string as hexadecimal, with or without the prefix. */
	snprintf(id, sizeof(id), "%#" PRIx64, event->flow_id);
	json_str(json, "id", id);
	if (!begin)
		json_str(json, "bp", "e");
	json_object_end(json);
}

static void put_counter(struct json *json, const struct tracer_event *event)
{
	struct label label;

	begin_event(json, "C", "counter", counter_label(event, &label), event->thread,
		    event->ts_ns);
	json_object_begin(json, "args");
	json_i64(json, "value", event->value);
	json_object_end(json);
	json_object_end(json);
}

static void put_async_edge(struct chrome *chrome, const char *phase, const char *name,
			   uint64_t ts_ns, const struct details *details)
{
	struct json *json = &chrome->json;
	char id[24];

	begin_event(json, phase, "span", name, chrome->async_thread, ts_ns);
	snprintf(id, sizeof(id), "%#" PRIx64, chrome->nr_async);
	json_object_begin(json, "id2");
	json_str(json, "local", id);
	json_object_end(json);
	json_object_begin(json, "args");
	if (details)
		json_details(json, details->items, details->size);
	json_object_end(json);
	json_object_end(json);
}

static void put_async_state(const struct async_slice *slice, void *chrome)
{
	put_async_edge(chrome, "b", slice->name, slice->start_ns, slice->details);
	put_async_edge(chrome, "e", slice->name, slice->end_ns, NULL);
}

static void put_async(struct chrome *chrome, const char *name, const struct tracer_event *event)
{
	const struct tracer_span *span = event->span;

	chrome->nr_async++;
	chrome->async_thread = event->thread;
	put_async_edge(chrome, "b", name, span->start_ns, &chrome->exporter.details);
	async_states_take(&chrome->async_states, event, put_async_state, chrome);
	if (event->kind == TRACER_KIND_SPAN_END)
		put_async_edge(chrome, "e", name, span->start_ns + span->dur_ns, NULL);
}

static void put_event(struct chrome *chrome, struct track *track, const struct tracer_event *event)
{
	struct state_slice states[MAX_STATE_SLICES];
	size_t nr_states = track_states(track, event, states);
	struct label label;
	const char *name = event_label(event, &label);

	switch (event->kind) {
	case TRACER_KIND_SPAN_END:
		if (is_async_slice(event))
			put_async(chrome, name, event);
		else if (event->span->status == TRACER_SPAN_NO_BEGIN)
			put_instant(chrome, "span", name, event);
		else
			put_slice(chrome, "span", name, event->thread, event->span->start_ns,
				  event->ts_ns);
		break;
	case TRACER_KIND_COUNTER:
		put_counter(&chrome->json, event);
		break;
	case TRACER_KIND_FLOW_BEGIN:
	case TRACER_KIND_FLOW_END:
		put_flow(chrome, event);
		break;
	case TRACER_KIND_SCHED:
		for (size_t i = 0; i < nr_states; i++)
			if (!states[i].running)
				put_slice(chrome, "sched", states[i].name, event->thread,
					  states[i].start_ns, states[i].end_ns);
		break;
	default:
		put_instant(chrome, kind_name(event->kind), name, event);
	}
}

static int chrome_init(struct tracer_exporter *exporter, struct tracer_error *error)
{
	(void)error;
	async_states_start(&chrome_of(exporter)->async_states, exporter->cursor);
	return 0;
}

static int chrome_start(struct tracer_exporter *exporter)
{
	struct json *json = &chrome_of(exporter)->json;

	*json = (struct json){ .out = &exporter->output.buffer };
	json_object_begin(json, NULL);
	json_str(json, "displayTimeUnit", "ns");
	json_object_begin(json, "otherData");
	json_str(json, "tracer", tracer_version());
	json_str(json, "target", exporter->info->target);
	json_object_end(json);
	json_array_begin(json, "traceEvents");
	return json->failed ? -ENOMEM : 0;
}

static int chrome_event(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	struct chrome *chrome = chrome_of(exporter);
	struct track *track;

	if (is_never_drawn(event))
		return 0;
	track = get_track(chrome, event->thread);
	if (!track ||
	    details_collect(&exporter->details, event, exporter->info, DETAILS_FLAT | DETAILS_SITE))
		return -ENOMEM;
	put_event(chrome, track, event);
	return chrome->json.failed ? -ENOMEM : 0;
}

/* A begin without an end is how the format says that a slice did not finish. */
static int chrome_open_span(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	struct chrome *chrome = chrome_of(exporter);
	struct label label;

	if (!get_track(chrome, event->thread) ||
	    details_collect(&exporter->details, event, exporter->info,
			    DETAILS_FLAT | DETAILS_SITE | DETAILS_OPEN))
		return -ENOMEM;
	if (is_async_slice(event)) {
		put_async(chrome, event_label(event, &label), event);
	} else {
		begin_event(&chrome->json, "B", "span", event_label(event, &label), event->thread,
			    event->span->start_ns);
		end_event(chrome);
	}
	return chrome->json.failed ? -ENOMEM : 0;
}

static int chrome_finish(struct tracer_exporter *exporter)
{
	struct chrome *chrome = chrome_of(exporter);
	struct json *json = &chrome->json;

	map_for_each(&chrome->processes.by_pid, slot) {
		const struct process_track *process = slot->value;
		const char *name =
			process_fallback_name(&chrome->processes, process, exporter->info);
		const struct tracer_thread first = { .pid = process->pid,
						     .tid = process->pid,
						     .domain = -1 };

		if (name)
			put_name(json, "process_name", &first, name);
	}
	json_array_end(json);
	json_object_end(json);
	return json_finish(json);
}

static void chrome_release(struct tracer_exporter *exporter)
{
	free(chrome_of(exporter)->tracks);
	async_states_release(&chrome_of(exporter)->async_states);
	process_tracks_release(&chrome_of(exporter)->processes);
}

const struct export_format chrome_format = {
	.size = sizeof(struct chrome),
	.init = chrome_init,
	.start = chrome_start,
	.event = chrome_event,
	.open_span = chrome_open_span,
	.finish = chrome_finish,
	.release = chrome_release,
};
