// SPDX-License-Identifier: BSD-2-Clause
/* Turning a thread's next packed event into a callback. Spans and switches have their own files. */
#include "cursor/cursor.h"
#include "record/flight.h"

void decode_fields(struct tracer_cursor *cursor, struct tracer_event *event,
		   const struct site *site, struct bytes payload)
{
	for (uint32_t i = 0; i < site->descriptor.nr_fields; i++) {
		struct tracer_field *field;

		if (event->nr_fields == CURSOR_MAX_FIELDS) {
			event->flags |= TRACER_EVENT_CUT;
			return;
		}
		field = &cursor->fields[event->nr_fields];
		field->name = site->descriptor.fields[i].name;
		value_get(&payload, field);
		if (field->cut)
			event->flags |= TRACER_EVENT_CUT;
		event->nr_fields++;
	}
}

const struct interned *decode_name(struct tracer_cursor *cursor, struct bytes *payload,
				   uint32_t *flags)
{
	struct tracer_field name = { 0 };

	value_get(payload, &name);
	if (name.type != TRACER_FIELD_STR)
		return cursor->no_name;
	return name_get(cursor, name.data, name.size, flags);
}

static bool decode_loss(struct tracer_cursor *cursor, struct thread *thread,
			struct tracer_loss loss, struct bytes concerns)
{
	uint32_t flags = 0;
	const struct interned *name = name_get(cursor, concerns.pos, bytes_left(&concerns), &flags);
	struct tracer_event event;
	bool breaks_spans;

	/* A name that there is no room for could be any. */
	if (name == cursor->overflow_name)
		name = cursor->no_name;
	breaks_spans = name == cursor->no_name && (loss.events || !loss.sched_events);
	for (uint32_t i = 0; i < thread->depth && name != cursor->no_name; i++)
		breaks_spans |= thread->path[i] == name->id;
	if (breaks_spans && !spans_unwind(cursor, thread, TRACER_SPAN_GAP))
		return false;
	if (event_wanted(cursor, TRACER_KIND_LOST)) {
		event = event_now(cursor, thread, TRACER_KIND_LOST, name);
		event.loss = &loss;
		event_deliver(cursor, &event);
	}
	return true;
}

static bool damage(struct tracer_cursor *cursor, struct thread *thread, uint64_t nr_events)
{
	return decode_loss(cursor, thread, (struct tracer_loss){ TRACER_LOSS_DAMAGE, nr_events, 0 },
			   bytes_of(NULL, 0));
}

static bool loss_step(struct tracer_cursor *cursor, struct thread *thread)
{
	struct bytes in = thread->event.payload;
	struct tracer_loss loss;
	struct bytes name;

	loss.cause = (enum tracer_loss_cause)min_u64(varint_get(&in), INT32_MAX);
	loss.events = varint_get(&in);
	loss.sched_events = varint_get(&in);
	name = blob_get(&in);
	return in.bad ? damage(cursor, thread, TRACER_UNKNOWN)
		      : decode_loss(cursor, thread, loss, name);
}

static void tell_sources(const struct tracer_cursor *cursor, pid_t pid)
{
	for (size_t i = 0; i < cursor->nr_sources; i++)
		if (cursor->sources[i]->saw_process)
			cursor->sources[i]->saw_process(cursor->sources[i], pid);
}

static bool lifecycle_step(struct tracer_cursor *cursor, struct thread *thread)
{
	struct bytes in = thread->event.payload;
	uint64_t kind = varint_get(&in), value = varint_get(&in);
	struct bytes name = blob_get(&in);
	size_t name_bytes = min_u64(bytes_left(&name), sizeof(thread->name) - 1);
	struct tracer_event event;

	if (in.bad || kind >= NR_LIFECYCLE_KINDS)
		return true;
	if ((kind == TRACER_THREAD_EXIT || kind == TRACER_EXEC) &&
	    !spans_unwind(cursor, thread, TRACER_SPAN_ABANDONED))
		return false;
	if (name_bytes) {
		memcpy(thread->name, name.pos, name_bytes);
		thread->name[name_bytes] = '\0';
	}
	/* What an OCaml domain says of a fork is the target's own word, and may name anybody. */
	if (thread->public.tid &&
	    (kind == TRACER_EXEC || (kind == TRACER_FORK_PARENT && value <= INT32_MAX)))
		tell_sources(cursor, kind == TRACER_EXEC ? thread->public.pid : (pid_t)value);
	if (event_wanted(cursor, TRACER_KIND_LIFECYCLE)) {
		struct tracer_lifecycle lifecycle = { (enum tracer_lifecycle_kind)kind, value };

		event = event_now(cursor, thread, TRACER_KIND_LIFECYCLE,
				  cursor->lifecycle_names[kind]);
		event.lifecycle = &lifecycle;
		event_deliver(cursor, &event);
	}
	thread->exited = kind == TRACER_THREAD_EXIT;
	if (thread->exited && cursor->flight)
		flight_thread_exited(cursor, thread, value);
	if (thread->exited)
		thread_reset(cursor, thread);
	return true;
}

/* Scopes keep their ends through a pause, so only a span of TRACER_BEGIN() is in doubt. */
static bool skipped_step(struct tracer_cursor *cursor, struct thread *thread)
{
	thread->nr_gaps++;
	for (uint32_t i = 0; i < thread->depth; i++)
		if (thread->frames[i].site->descriptor.kind == SITE_BEGIN) {
			/* The scopes outside go too: an inner one's end could close them. */
			thread->event.number = EVENT_MISSING_BATCH;
			return spans_unwind(cursor, thread, TRACER_SPAN_GAP);
		}
	return true;
}

static bool own_event_step(struct tracer_cursor *cursor, struct thread *thread)
{
	switch (thread->event.number) {
	case EVENT_LIFECYCLE:
		return lifecycle_step(cursor, thread);
	case EVENT_LOSS:
		return loss_step(cursor, thread);
	case EVENT_COUNTER_READING:
		span_take_reading(cursor, thread);
		return true;
	case EVENT_SWITCH_OUT:
	case EVENT_SWITCH_IN:
	case EVENT_BLOCK_STACKS:
	case EVENT_SCHED_UNKNOWN:
	case EVENT_SCHED_KNOWN:
		sched_step(cursor, thread);
		return true;
	case EVENT_SKIPPED:
		return skipped_step(cursor, thread);
	case EVENT_ABANDON:
		return span_abandon(cursor, thread);
	case EVENT_CONTEXT:
		return crossing_step(cursor, thread);
	case EVENT_MISSING_BATCH:
		if (!spans_unwind(cursor, thread, TRACER_SPAN_GAP))
			return false;
		thread->state = THREAD_RUNNING;
		return true;
	case EVENT_TOO_DEEP:
		return decode_loss(cursor, thread, (struct tracer_loss){ TRACER_LOSS_LIMIT, 1, 0 },
				   bytes_of(NULL, 0));
	case EVENT_DAMAGE:
		return damage(cursor, thread, TRACER_UNKNOWN);
	default:
		return thread->event.number < EVENT_FIRST_SITE || damage(cursor, thread, 1);
	}
}

static struct tracer_alloc_bucket bucket_of(unsigned int bucket, uint64_t count)
{
	bool in_words = bucket >= ALLOC_BUCKETS;
	unsigned int index = in_words ? bucket - ALLOC_BUCKETS : bucket;
	bool last = index + 1 == (in_words ? ALLOC_WORD_BUCKETS : ALLOC_BUCKETS);
	uint64_t unit = in_words ? sizeof(uint64_t) : 1;

	return (struct tracer_alloc_bucket){
		.min_bytes = alloc_bucket_min(index) * unit,
		.max_bytes = last ? UINT64_MAX : (alloc_bucket_min(index + 1) - 1) * unit,
		.count = count,
	};
}

static bool decode_alloc(struct bytes in, struct tracer_alloc *alloc,
			 struct tracer_alloc_bucket buckets[ALLOC_BUCKETS])
{
	*alloc = (struct tracer_alloc){ .total_bytes = varint_get(&in), .buckets = buckets };
	while (bytes_left(&in) && !in.bad) {
		uint64_t bucket = varint_get(&in), count = varint_get(&in);

		if (bucket >= ALLOC_BUCKETS + ALLOC_WORD_BUCKETS ||
		    alloc->nr_buckets == ALLOC_BUCKETS)
			return false;
		buckets[alloc->nr_buckets++] = bucket_of((unsigned int)bucket, count);
		alloc->count += count;
	}
	return !in.bad;
}

static bool moment_step(struct tracer_cursor *cursor, struct thread *thread,
			const struct site *site, enum tracer_event_kind kind)
{
	struct tracer_event event = event_now(cursor, thread, kind, site->name);
	struct tracer_alloc_bucket buckets[ALLOC_BUCKETS];
	struct bytes payload = thread->event.payload;
	struct tracer_field first = { 0 };
	struct tracer_alloc alloc;

	event.site = &site->public;
	event.flags |= site->flags;
	if (kind == TRACER_KIND_ALLOC) {
		if (!decode_alloc(payload, &alloc, buckets))
			return damage(cursor, thread, 1);
		event.alloc = &alloc;
	} else if (kind == TRACER_KIND_MARK || kind == TRACER_KIND_USER) {
		if (cursor->callbacks[kind])
			decode_fields(cursor, &event, site, payload);
	} else {
		value_get(&payload, &first);
		if (first.type != TRACER_FIELD_I64 && first.type != TRACER_FIELD_U64)
			return damage(cursor, thread, 1);
		/* It is the counter's value too. */
		event.flow_id = first.u64;
		if (kind != TRACER_KIND_COUNTER && site->descriptor.nr_fields > 1) {
			const struct interned *name = decode_name(cursor, &payload, &event.flags);

			event.name = name->text;
			event.name_id = name->id;
		}
	}
	if (cursor->flight && (kind == TRACER_KIND_FLOW_BEGIN || kind == TRACER_KIND_FLOW_END))
		flight_flow_seen(cursor, &event);
	cursor->info.events++;
	if (event_wanted(cursor, kind))
		event_deliver(cursor, &event);
	return true;
}

bool decode_step(struct tracer_cursor *cursor, struct thread *thread)
{
	const struct site *site = site_numbered(cursor, thread->event.number);

	if (!site)
		return own_event_step(cursor, thread);
	if (site_opens_span(site->descriptor.kind))
		return span_begin(cursor, thread, site);
	if (site_closes_span(site->descriptor.kind))
		return span_end(cursor, thread, site);
	switch (site->descriptor.kind) {
	case SITE_ANNOTATE:
		span_annotate(cursor, thread, site);
		return true;
	case SITE_MARK:
		return moment_step(cursor, thread, site, TRACER_KIND_MARK);
	case SITE_EVENT:
		return moment_step(cursor, thread, site, TRACER_KIND_USER);
	case SITE_COUNTER:
		return moment_step(cursor, thread, site, TRACER_KIND_COUNTER);
	case SITE_FLOW_BEGIN:
		return moment_step(cursor, thread, site, TRACER_KIND_FLOW_BEGIN);
	case SITE_FLOW_END:
		return moment_step(cursor, thread, site, TRACER_KIND_FLOW_END);
	case SITE_ALLOC_FLUSH:
		return moment_step(cursor, thread, site, TRACER_KIND_ALLOC);
	default:
		return true;
	}
}
