// SPDX-License-Identifier: BSD-2-Clause
/*
 * Perfetto: a track for each thread, with one for its states beneath it, and counter tracks. Async
 * spans are on tracks of their process, as many for each name as are open at once.
 *
 * A slice is named by its begin packet, and only a span's end tells whether it is complete, or
 * passes the filter. So both packets are written then. Perfetto sorts packets by time, and keeps
 * the file's order among equals: the begin of a span that starts together with its parent is held
 * back until the parent's has been written.
 */
#include <stdlib.h>

#include "base/map.h"
#include "cursor/threads.h"
#include "export/async_states.h"
#include "export/exporter.h"
#include "export/lanes.h"
#include "export/perfetto_packet.h"
#include "export/timeline.h"

/* Describing a track again does no harm, so the list of those described can be forgotten. */
#define MAX_DESCRIBED 65536
/* Only a filter that hides parents can pile up this many. */
#define MAX_HELD 1024
/* Perfetto drops a begin that is 512 deep, and its end would then close the slice around it. */
#define MAX_SLICE_DEPTH 500

enum uuid_kind {
	UUID_THREAD = 1,
	UUID_STATES = 2,
	UUID_PROCESS = 3,
	UUID_COUNTER = 4,
	UUID_ASYNC = 5,
};

struct begin {
	uint64_t start_ns;
	uint32_t depth;
	const char *name;
	const struct tracer_site *site;
	enum tracer_span_status status;
};

struct begin_stack {
	struct begin *items;
	size_t size;
	size_t capacity;
};

struct thread_track {
	struct track track;
	uint64_t uuid;
	bool has_states;
	struct begin_stack held; /* innermost first */
};

struct perfetto {
	struct tracer_exporter exporter;
	struct packets packets;
	struct thread_track *threads;
	size_t nr_threads;
	struct process_tracks processes;
	struct map described; /* uuids of processes and counters */
	struct async_states async_states;
	struct lanes lanes;
	uint64_t async_uuid; /* of the track that is being written */
};

static struct perfetto *perfetto_of(struct tracer_exporter *exporter)
{
	return container_of(exporter, struct perfetto, exporter);
}

static uint64_t uuid_of(enum uuid_kind kind, uint64_t id)
{
	return id << 3 | kind;
}

static bool first_use(struct perfetto *perfetto, uint64_t uuid)
{
	if (map_get(&perfetto->described, uuid))
		return false;
	if (perfetto->described.size >= MAX_DESCRIBED)
		map_release(&perfetto->described);
	map_put(&perfetto->described, uuid, perfetto);
	return true;
}

static void push(struct perfetto *perfetto, struct begin_stack *stack,
		 const struct tracer_event *event)
{
	const struct tracer_span *span = event->span;

	if (array_reserve(stack->items, stack->capacity, stack->size + 1))
		perfetto->packets.packer.failed = true;
	else
		stack->items[stack->size++] =
			(struct begin){ span->start_ns, span->depth, event->name, event->site,
					span->status };
}

/* The size of the stack without the entries at its top that are at least @depth deep. */
static size_t size_above(const struct begin_stack *stack, uint32_t depth)
{
	size_t size = stack->size;

	while (size && stack->items[size - 1].depth >= depth)
		size--;
	return size;
}

static void put_held(struct perfetto *perfetto, struct thread_track *thread, uint32_t depth)
{
	for (size_t keep = size_above(&thread->held, depth); thread->held.size > keep;) {
		const struct begin *begin = &thread->held.items[--thread->held.size];
		struct label label;
		const struct track_event packet = {
			.type = TRACK_EVENT_BEGIN,
			.ts_ns = begin->start_ns,
			.track_uuid = thread->uuid,
			.category = "span",
			.name = span_label(begin->name, begin->status, &label),
			.site = begin->site,
		};

		packets_add_event(&perfetto->packets, &packet);
	}
}

/* Whether the span's parent, which has yet to be written, starts with it. */
static bool must_hold(const struct perfetto *perfetto, const struct thread_track *thread,
		      const struct tracer_event *event)
{
	const struct span_stack *open = cursor_open_spans(
		perfetto->exporter.cursor, event->thread->index, event->thread->serial);
	const struct tracer_span *span = event->span;

	if (!span->depth || event->ts_ns == span->start_ns || thread->held.size >= MAX_HELD)
		return false;
	/* A caller may add an event after the cursor has moved on, and then it may. */
	return span->depth > open->depth || open->spans[span->depth - 1].start_ns >= span->start_ns;
}

/* Perfetto takes a slice's arguments from either packet. */
static void put_span(struct perfetto *perfetto, struct thread_track *thread,
		     const struct tracer_event *event, const struct track_event *packet)
{
	struct track_event end = { .type = TRACK_EVENT_END,
				   .ts_ns = event->ts_ns,
				   .track_uuid = thread->uuid };

	if (must_hold(perfetto, thread, event)) {
		push(perfetto, &thread->held, event);
		end.details = packet->details;
	} else {
		packets_add_event(&perfetto->packets, packet);
		put_held(perfetto, thread, event->span->depth + 1);
	}
	packets_add_event(&perfetto->packets, &end);
}

/* With no @end_ns the slice stays open. */
static void put_state(struct perfetto *perfetto, struct thread_track *thread,
		      const struct state_slice *state, const struct details *details)
{
	struct track_event packet = { .type = TRACK_EVENT_BEGIN,
				      .ts_ns = state->start_ns,
				      .track_uuid = uuid_of(UUID_STATES, thread->track.serial),
				      .category = "sched",
				      .name = state->name,
				      .details = details };
	const struct track_descriptor track = { .uuid = packet.track_uuid,
						.parent_uuid = thread->uuid,
						.name = "state" };

	if (!thread->has_states)
		packets_add_track(&perfetto->packets, &track);
	thread->has_states = true;
	packets_add_event(&perfetto->packets, &packet);
	packet = (struct track_event){ .type = TRACK_EVENT_END,
				       .ts_ns = state->end_ns,
				       .track_uuid = track.uuid };
	if (state->end_ns)
		packets_add_event(&perfetto->packets, &packet);
}

static void put_states(struct perfetto *perfetto, struct thread_track *thread,
		       const struct tracer_event *event)
{
	struct detail cpu = { .name = "cpu", .type = DETAIL_U64, .u64 = thread->track.cpu };
	const struct details on_cpu = { .items = &cpu, .size = 1 };
	struct state_slice states[MAX_STATE_SLICES];
	size_t count = track_states(&thread->track, event, states);

	for (size_t i = 0; i < count; i++)
		put_state(perfetto, thread, &states[i],
			  states[i].running ? &on_cpu : &perfetto->exporter.details);
}

static void end_thread(struct perfetto *perfetto, struct thread_track *thread)
{
	struct state_slice state = { .start_ns = thread->track.state_ns };
	struct label label;

	put_held(perfetto, thread, 0);
	if (thread->track.state) {
		state.name = span_label(thread->track.state, TRACER_SPAN_OPEN, &label);
		put_state(perfetto, thread, &state, NULL);
	}
	thread->has_states = false;
}

/* Returns the uuid of the track for the thread's events. */
static uint64_t describe(struct perfetto *perfetto, const struct tracer_thread *thread)
{
	bool leader = process_tracks_note(&perfetto->processes, thread);
	const struct track_descriptor process = {
		.uuid = uuid_of(UUID_PROCESS, (uint32_t)thread->pid),
		.name = !thread->pid ? "trace"
			: leader     ? thread->name
				     : "",
		.pid = thread->pid,
	};
	const struct track_descriptor track = {
		.uuid = uuid_of(UUID_THREAD, thread->serial),
		.parent_uuid = process.uuid,
		.name = thread->name,
		.pid = thread->tid ? thread->pid : 0,
		.tid = thread->tid,
	};

	if (first_use(perfetto, process.uuid) || leader)
		packets_add_track(&perfetto->packets, &process);
	if (!thread->tid && thread->domain < 0)
		return process.uuid;
	packets_add_track(&perfetto->packets, &track);
	return track.uuid;
}

static struct thread_track *get_thread(struct perfetto *perfetto, const struct tracer_thread *of)
{
	struct thread_track *thread;

	if (array_reserve(perfetto->threads, perfetto->nr_threads, (size_t)of->index + 1))
		return NULL;
	thread = &perfetto->threads[of->index];
	if (thread->track.serial != of->serial)
		end_thread(perfetto, thread);
	if (track_update(&thread->track, of))
		thread->uuid = describe(perfetto, of);
	return thread;
}

static void put_counter(struct perfetto *perfetto, const struct tracer_event *event)
{
	const struct tracer_thread *thread = event->thread;
	const uint32_t key[] = { (uint32_t)thread->pid, (uint32_t)thread->domain, event->name_id };
	const struct track_event packet = {
		.type = TRACK_EVENT_COUNTER,
		.ts_ns = event->ts_ns,
		.track_uuid = uuid_of(UUID_COUNTER, hash_bytes(key, sizeof(key))),
		.value = event->value,
	};

	if (first_use(perfetto, packet.track_uuid)) {
		struct label label;
		const struct track_descriptor track = {
			.uuid = packet.track_uuid,
			.parent_uuid = uuid_of(UUID_PROCESS, (uint32_t)thread->pid),
			.name = counter_label(event, &label),
			.counter = true,
		};

		packets_add_track(&perfetto->packets, &track);
	}
	packets_add_event(&perfetto->packets, &packet);
}

static void put_async_state(const struct async_slice *slice, void *ctx)
{
	struct perfetto *perfetto = ctx;

	packets_add_event(&perfetto->packets,
			  &(struct track_event){ .type = TRACK_EVENT_BEGIN,
						 .ts_ns = slice->start_ns,
						 .track_uuid = perfetto->async_uuid,
						 .category = "span_state",
						 .name = slice->name,
						 .details = slice->details });
	packets_add_event(&perfetto->packets,
			  &(struct track_event){ .type = TRACK_EVENT_END,
						 .ts_ns = slice->end_ns,
						 .track_uuid = perfetto->async_uuid });
}

static void put_async(struct perfetto *perfetto, const struct tracer_event *event,
		      struct track_event begin)
{
	uint32_t pid = (uint32_t)event->thread->pid;
	bool ends = event->kind == TRACER_KIND_SPAN_END, is_new = false;
	struct track_event end = { .type = TRACK_EVENT_END,
				   .ts_ns = begin.ts_ns + event->span->dur_ns };
	uint64_t lane = lanes_take(&perfetto->lanes, (uint64_t)pid << 32 | event->name_id,
				   begin.ts_ns, ends ? end.ts_ns : UINT64_MAX, &is_new);
	const struct track_descriptor track = { .uuid = uuid_of(UUID_ASYNC, lane),
						.parent_uuid = uuid_of(UUID_PROCESS, pid),
						.name = event->name };

	perfetto->packets.packer.failed |= !lane;
	perfetto->async_uuid = begin.track_uuid = end.track_uuid = track.uuid;
	if (is_new)
		packets_add_track(&perfetto->packets, &track);
	packets_add_event(&perfetto->packets, &begin);
	async_states_take(&perfetto->async_states, event, put_async_state, perfetto);
	if (ends)
		packets_add_event(&perfetto->packets, &end);
}

/* @flags is DETAILS_OPEN for a span that has not ended. */
static int put_event(struct perfetto *perfetto, struct thread_track *thread,
		     const struct tracer_event *event, unsigned int flags)
{
	bool has_start = event_is_span(event) && event->span->status != TRACER_SPAN_NO_BEGIN;
	bool is_slice = has_start && event->span->depth < MAX_SLICE_DEPTH;
	struct tracer_exporter *exporter = &perfetto->exporter;
	struct label label;
	struct track_event packet = {
		.type = is_slice ? TRACK_EVENT_BEGIN : TRACK_EVENT_INSTANT,
		.ts_ns = has_start ? event->span->start_ns : event->ts_ns,
		.track_uuid = thread->uuid,
		.category = event_category(event),
		.name = event_label(event, &label),
		.site = event->site,
		.details = &exporter->details,
		.starts_flow = event->kind == TRACER_KIND_FLOW_BEGIN ? event->flow_id : 0,
		.ends_flow = event->kind == TRACER_KIND_FLOW_END ? event->flow_id : 0,
	};

	if (details_collect(&exporter->details, event, exporter->info, flags | DETAILS_FLAT))
		return -ENOMEM;
	put_states(perfetto, thread, event);
	if (is_async_slice(event))
		put_async(perfetto, event, packet);
	else if (event->kind == TRACER_KIND_SPAN_END && is_slice)
		put_span(perfetto, thread, event, &packet);
	else if (event->kind == TRACER_KIND_COUNTER)
		put_counter(perfetto, event);
	else if (event->kind != TRACER_KIND_SCHED)
		packets_add_event(&perfetto->packets, &packet);
	return perfetto->packets.packer.failed ? -ENOMEM : 0;
}

static int perfetto_init(struct tracer_exporter *exporter, struct tracer_error *error)
{
	(void)error;
	async_states_start(&perfetto_of(exporter)->async_states, exporter->cursor);
	return 0;
}

static int perfetto_start(struct tracer_exporter *exporter)
{
	struct packets *packets = &perfetto_of(exporter)->packets;

	packets_start(packets, &exporter->output.buffer, exporter->info);
	return packets->packer.failed ? -ENOMEM : 0;
}

static int perfetto_event(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	struct perfetto *perfetto = perfetto_of(exporter);
	struct thread_track *thread = get_thread(perfetto, event->thread);

	if (!thread)
		return -ENOMEM;
	return is_never_drawn(event) ? 0 : put_event(perfetto, thread, event, 0);
}

static int perfetto_sample(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	struct perfetto *perfetto = perfetto_of(exporter);

	/* Its track gives the thread a name. */
	if (!get_thread(perfetto, event->thread))
		return -ENOMEM;
	packets_add_sample(&perfetto->packets, event);
	return perfetto->packets.packer.failed ? -ENOMEM : 0;
}

static int perfetto_open_span(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	struct perfetto *perfetto = perfetto_of(exporter);
	struct thread_track *thread = get_thread(perfetto, event->thread);

	return thread ? put_event(perfetto, thread, event, DETAILS_OPEN) : -ENOMEM;
}

static int perfetto_finish(struct tracer_exporter *exporter)
{
	struct perfetto *perfetto = perfetto_of(exporter);

	for (size_t i = 0; i < perfetto->nr_threads; i++)
		end_thread(perfetto, &perfetto->threads[i]);
	map_for_each(&perfetto->processes.by_pid, slot) {
		const struct process_track *process = slot->value;
		const struct track_descriptor track = {
			.uuid = uuid_of(UUID_PROCESS, (uint32_t)process->pid),
			.name = process_fallback_name(&perfetto->processes, process,
						      exporter->info),
			.pid = process->pid,
		};

		if (track.name)
			packets_add_track(&perfetto->packets, &track);
	}
	return perfetto->packets.packer.failed ? -ENOMEM : 0;
}

static void perfetto_release(struct tracer_exporter *exporter)
{
	struct perfetto *perfetto = perfetto_of(exporter);

	for (size_t i = 0; i < perfetto->nr_threads; i++)
		free(perfetto->threads[i].held.items);
	free(perfetto->threads);
	process_tracks_release(&perfetto->processes);
	map_release(&perfetto->described);
	async_states_release(&perfetto->async_states);
	lanes_release(&perfetto->lanes);
	packets_release(&perfetto->packets);
}

const struct export_format perfetto_format = {
	.size = sizeof(struct perfetto),
	.init = perfetto_init,
	.start = perfetto_start,
	.event = perfetto_event,
	.sample = perfetto_sample,
	.open_span = perfetto_open_span,
	.finish = perfetto_finish,
	.release = perfetto_release,
};
