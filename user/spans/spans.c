// SPDX-License-Identifier: BSD-2-Clause
/* Pairing a thread's begins and ends, and gathering each span's fields, counters and times. */
#include "base/off_cpu.h"
#include "cursor/cursor.h"

/* The most that one span keeps of its fields, those added late included. */
#define FRAME_MAX_FIELD_BYTES (32 * KIB)

static const struct tracer_off_cpu never_off_cpu;

void frame_add_off_cpu(struct frame *frame, const struct tracer_off_cpu *more)
{
	if (frame->left_cpu)
		off_cpu_add(&frame->off_cpu, more);
	else
		frame->off_cpu = *more;
	frame->left_cpu = true;
}

/* Adds the current event's values to those of the innermost span. */
static void keep_fields(struct tracer_cursor *cursor, struct thread *thread,
			const struct site *site)
{
	struct frame *frame = &thread->frames[thread->depth - 1];
	struct buffer *fields = &thread->fields;
	size_t size = bytes_left(&thread->event.payload), before = fields->capacity;
	size_t most = 2 * VARINT_MAX_BYTES + size;
	uint8_t *out = NULL;

	if (fields->size - frame->fields_at + most <= FRAME_MAX_FIELD_BYTES &&
	    (fields->size + most < before || cursor->open_span_bytes < CURSOR_MAX_TABLE_BYTES))
		out = buffer_room(fields, most);
	if (!out) {
		frame->flags |= TRACER_EVENT_CUT;
		return;
	}
	out = blob_put(varint_put(out, site->public.id), thread->event.payload.pos, size);
	fields->size = (size_t)(out - fields->data);
	cursor->open_span_bytes += fields->capacity - before;
}

static inline enum doubt doubt_of(const struct frame *frame)
{
	enum doubt doubt = frame->site->pair->doubt;

	return frame->shared && doubt < DOUBT_INSIDE ? DOUBT_INSIDE : doubt;
}

static void add_kept_fields(struct tracer_cursor *cursor, struct tracer_event *event,
			    const struct thread *thread, const struct frame *frame, size_t to)
{
	struct bytes kept = bytes_of(thread->fields.data + frame->fields_at, to - frame->fields_at);

	while (bytes_left(&kept)) {
		const struct site *site = cursor->sites[varint_get(&kept)];
		struct bytes payload = blob_get(&kept);

		if (site->descriptor.kind == SITE_ANNOTATE && doubt_of(frame) >= DOUBT_INSIDE)
			event->flags |= TRACER_EVENT_CUT;
		else
			decode_fields(cursor, event, site, payload);
	}
}

/* Describes the span at @depth as it is now, with no figures. */
static inline void describe(struct tracer_cursor *cursor, const struct thread *thread,
			    uint32_t depth, struct tracer_event *event, struct tracer_span *span)
{
	const struct frame *frame = &thread->frames[depth];
	size_t fields_end = depth + 1 < thread->depth ? frame[1].fields_at : thread->fields.size;

	event->flags |= frame->flags;
	event->site = &frame->site->public;
	event->span = span;
	*span = (struct tracer_span){
		.status = TRACER_SPAN_OPEN,
		.depth = depth,
		.parent_name_id = depth ? thread->path[depth - 1] : TRACER_NO_NAME,
		.start_ns = frame->start_ns,
		.off_cpu = &never_off_cpu,
		.path = thread->path,
	};
	if (fields_end > frame->fields_at)
		add_kept_fields(cursor, event, thread, frame, fields_end);
}

static bool frames_grow(struct tracer_cursor *cursor, struct thread *thread)
{
	size_t before = thread->frames_capacity;

	if (thread->depth == CURSOR_MAX_DEPTH || cursor->open_span_bytes > CURSOR_MAX_TABLE_BYTES ||
	    array_reserve(thread->path, thread->path_capacity, max_u64(2 * before, 4)) ||
	    array_reserve(thread->frames, thread->frames_capacity, before + 1))
		return false;
	cursor->open_span_bytes += (thread->frames_capacity - before) * sizeof(struct frame);
	return true;
}

/* Whether an open span may be that of a coroutine which is not the one running. */
static bool any_may_be_suspended(const struct thread *thread)
{
	for (uint32_t depth = 0; depth < thread->depth; depth++)
		if (thread->frames[depth].site->pair->doubt >= DOUBT_INSIDE)
			return true;
	return false;
}

bool span_begin(struct tracer_cursor *cursor, struct thread *thread, const struct site *site)
{
	struct frame *frame;

	if (unlikely(cursor->has_doubts) && any_may_be_suspended(thread))
		return spans_unwind(cursor, thread, TRACER_SPAN_ABANDONED);
	if (unlikely(thread->depth == thread->frames_capacity) && !frames_grow(cursor, thread)) {
		/* Begins that never end are the likely cause, so all the open spans make way. */
		thread->event.number = EVENT_TOO_DEEP;
		return false;
	}
	if (unlikely(thread->state != THREAD_RUNNING))
		sched_catch_up(thread);
	frame = frame_open(thread, site, thread->event_ns);
	frame->on_fibre = thread->on_fibre;
	if (site->descriptor.kind == SITE_NAMED_BEGIN)
		frame->name = decode_name(cursor, &thread->event.payload, &frame->flags);
	else if (site->descriptor.nr_fields)
		keep_fields(cursor, thread, site);
	thread->path[thread->depth - 1] = frame->name->id;

	cursor->info.events++;
	if (event_wanted(cursor, TRACER_KIND_SPAN_BEGIN)) {
		struct tracer_event event =
			event_now(cursor, thread, TRACER_KIND_SPAN_BEGIN, frame->name);
		struct tracer_span span;

		describe(cursor, thread, thread->depth - 1, &event, &span);
		event_deliver(cursor, &event);
	}
	return true;
}

void span_annotate(struct tracer_cursor *cursor, struct thread *thread, const struct site *site)
{
	cursor->info.events++;
	if (thread->depth)
		keep_fields(cursor, thread, site);
}

static inline void set_all_unknown(struct tracer_cursor *cursor, struct tracer_span *span)
{
	cursor->all_unknown.unknown_ns = span->dur_ns;
	span->off_cpu = &cursor->all_unknown;
}

static inline void add_figures(struct tracer_cursor *cursor, const struct thread *thread,
			       const struct frame *frame, struct tracer_span *span)
{
	const struct tracer_off_cpu *off = &frame->off_cpu;
	bool alone = !cursor->has_doubts || doubt_of(frame) == DOUBT_NONE;

	span->self_ns = span->dur_ns - frame->children_ns;
	if (!thread->has_sched || !alone) {
		set_all_unknown(cursor, span);
	} else if (frame->left_cpu) {
		span->off_cpu = off;
		span->on_cpu_ns =
			span->dur_ns - off->run_queue_ns - off->blocked_ns - off->unknown_ns;
	} else {
		span->on_cpu_ns = span->dur_ns;
	}
	if (frame->counted_begin || frame->counted_end) {
		span->counters = frame->reading.values;
		span->counters_known = frame->counted_end && alone ? frame->reading.known : 0;
	}
}

static inline void close_innermost(struct tracer_cursor *cursor, struct thread *thread,
				   enum tracer_span_status status)
{
	struct frame *frame = &thread->frames[thread->depth - 1];
	uint64_t dur_ns = max_u64(thread->event_ns, frame->start_ns) - frame->start_ns;
	bool complete = status == TRACER_SPAN_COMPLETE;

	if (unlikely(dur_ns > cursor->trigger_ns))
		flight_span_ended(cursor, thread, dur_ns);
	if (event_wanted(cursor, TRACER_KIND_SPAN_END)) {
		struct tracer_event event =
			event_now(cursor, thread, TRACER_KIND_SPAN_END, frame->name);
		struct tracer_span span;

		describe(cursor, thread, thread->depth - 1, &event, &span);
		span.status = status;
		span.dur_ns = dur_ns;
		if (complete)
			add_figures(cursor, thread, frame, &span);
		else
			set_all_unknown(cursor, &span);
		event_deliver(cursor, &event);
	}
	thread->fields.size = frame->fields_at;
	if (!--thread->depth)
		return;
	frame[-1].children_ns += complete ? dur_ns : frame->children_ns;
	if (frame->left_cpu)
		frame_add_off_cpu(&frame[-1], &frame->off_cpu);
}

void span_give_up(struct tracer_cursor *cursor, struct thread *thread,
		  enum tracer_span_status status)
{
	close_innermost(cursor, thread, status);
}

bool spans_unwind(struct tracer_cursor *cursor, struct thread *thread,
		  enum tracer_span_status status)
{
	if (status == TRACER_SPAN_GAP) {
		thread->nr_gaps++;
		thread->stray = false;
	}
	if (!thread->depth)
		return true;
	crossing_await(cursor, thread, false);
	span_give_up(cursor, thread, status);
	return false;
}

/* TRACER_END() closes a scope of its name too. */
static inline struct frame *find_open(struct thread *thread, const struct site *site)
{
	for (uint32_t depth = thread->depth; depth--;) {
		struct frame *frame = &thread->frames[depth];

		if (frame->pair_key == site->pair_key ||
		    (site->descriptor.kind == SITE_END && frame->site->name == site->name))
			return frame;
	}
	return NULL;
}

/* The open span that the current event of @site belongs to. */
static inline struct frame *frame_of(struct thread *thread, const struct site *site)
{
	struct frame *frame = find_open(thread, site);

	if (unlikely(thread->stray || thread->on_fibre) && frame &&
	    crossing_is_stray(thread, frame, site))
		return NULL;
	return frame;
}

/* One of the program's own: a foreign probe has no line. */
static bool is_scope(const struct site *site)
{
	return site->descriptor.line && site->descriptor.kind != SITE_BEGIN &&
	       site->descriptor.kind != SITE_END;
}

/* A step that gives up the innermost span, for the @end of one around it. */
static bool cross_innermost(struct tracer_cursor *cursor, struct thread *thread,
			    const struct site *end)
{
	const struct site *inner = thread->frames[thread->depth - 1].site;

	inner->pair->crossed_by_scope |= is_scope(inner) && is_scope(end);
	/* OCaml's runtime pairs its events as it likes. */
	crossing_await(cursor, thread, thread->public.domain < 0);
	span_give_up(cursor, thread, TRACER_SPAN_ABANDONED);
	return false;
}

static void end_without_begin(struct tracer_cursor *cursor, struct thread *thread,
			      const struct site *site)
{
	struct tracer_event event = event_now(cursor, thread, TRACER_KIND_SPAN_END, site->name);
	struct tracer_span span = { .status = TRACER_SPAN_NO_BEGIN,
				    .parent_name_id = TRACER_NO_NAME,
				    .start_ns = thread->event_ns,
				    .off_cpu = &never_off_cpu,
				    .path = thread->path };

	if (crossing_lone_end(cursor, thread, site))
		event.flags |= TRACER_EVENT_REPEAT;
	event.site = &site->public;
	event.span = &span;
	decode_fields(cursor, &event, site, thread->event.payload);
	if (event_wanted(cursor, TRACER_KIND_SPAN_END))
		event_deliver(cursor, &event);
}

bool span_end(struct tracer_cursor *cursor, struct thread *thread, const struct site *site)
{
	struct frame *frame = frame_of(thread, site);

	if (unlikely(thread->state != THREAD_RUNNING))
		sched_catch_up(thread);
	if (unlikely(frame && frame != &thread->frames[thread->depth - 1]))
		return cross_innermost(cursor, thread, site);
	cursor->info.events++;
	if (unlikely(!frame)) {
		end_without_begin(cursor, thread, site);
		return true;
	}
	if (site->descriptor.nr_fields)
		keep_fields(cursor, thread, site);
	if (unlikely(cursor->has_doubts) && !crossing_end_is_sure(thread, frame))
		span_give_up(cursor, thread, TRACER_SPAN_ABANDONED);
	else
		close_innermost(cursor, thread, TRACER_SPAN_COMPLETE);
	return true;
}

bool span_abandon(struct tracer_cursor *cursor, struct thread *thread)
{
	struct bytes in = thread->event.payload;
	const struct site *site = site_numbered(cursor, varint_get(&in));
	struct frame *frame = site ? find_open(thread, site) : NULL;
	bool last = !frame || frame == &thread->frames[thread->depth - 1];

	if (frame)
		spans_unwind(cursor, thread, TRACER_SPAN_ABANDONED);
	return last;
}

static void count_up_to(const struct tracer_cursor *cursor, struct frame *frame,
			const struct counter_reading *now)
{
	struct counter_reading *then = &frame->reading;

	frame->counted_end = true;
	then->known =
		frame->counted_begin && then->epoch == now->epoch ? then->known & now->known : 0;
	for (uint32_t i = 0; i < cursor->info.nr_counters; i++) {
		if (now->values[i] < then->values[i])
			then->known &= ~(1U << i);
		then->values[i] = then->known & 1U << i ? now->values[i] - then->values[i] : 0;
	}
}

/* A begin's reading comes just after it, and an end's just before. */
void span_take_reading(struct tracer_cursor *cursor, struct thread *thread)
{
	struct bytes in = thread->event.payload;
	const struct site *site = site_numbered(cursor, varint_get(&in));
	struct frame *frame = site ? frame_of(thread, site) : NULL;
	struct counter_reading now = { .epoch = varint_get(&in) };

	now.known = (uint32_t)varint_get(&in) & ((1U << cursor->info.nr_counters) - 1);
	for (uint32_t i = 0; i < cursor->info.nr_counters; i++)
		now.values[i] = now.known & 1U << i ? varint_get(&in) : 0;
	if (!frame || in.bad || frame->counted_end)
		return;
	if (!site_opens_span(site->descriptor.kind)) {
		thread->end_reading = now;
		count_up_to(cursor, frame, &now);
	} else if (!frame->counted_begin && frame == &thread->frames[thread->depth - 1]) {
		frame->counted_begin = true;
		frame->reading = now;
	}
}

void span_left(struct tracer_cursor *cursor, struct thread *thread)
{
	const struct frame *left = &thread->frames[thread->depth - 1];
	struct frame *outer;

	span_give_up(cursor, thread, TRACER_SPAN_ABANDONED);
	/* The reading came first, and was taken for this instance's. */
	outer = left->counted_end ? find_open(thread, left->site) : NULL;
	if (outer && !outer->counted_end)
		count_up_to(cursor, outer, &thread->end_reading);
}

int spans_list_open(struct tracer_cursor *cursor, struct thread *thread, tracer_event_fn fn,
		    void *ctx)
{
	for (uint32_t depth = 0; depth < thread->depth; depth++) {
		const struct frame *frame = &thread->frames[depth];
		struct tracer_event event =
			event_now(cursor, thread, TRACER_KIND_SPAN_BEGIN, frame->name);
		struct tracer_span span;

		event.ts_ns = frame->start_ns;
		event.flags = 0;
		describe(cursor, thread, depth, &event, &span);
		span.dur_ns = max_u64(cursor->info.end_ns, frame->start_ns) - frame->start_ns;
		set_all_unknown(cursor, &span);
		if ((!cursor->filter.active || filter_passes(cursor, &event)) && fn(&event, ctx))
			return 1;
	}
	return 0;
}
