// SPDX-License-Identifier: BSD-2-Clause
/* The threads' histories, and copying an instance. What finds no memory there is left unsaid. */
#include "stats/instances.h"

#include <stdlib.h>
#include <string.h>

#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "cursor/threads.h"

#define NR_STRETCHES 64
#define MAX_FIELDS 12
#define MAX_VALUE_BYTES 256
/* A part of less than this fraction of an instance is not worth a line. */
#define MIN_PART_DIVISOR 10
/* A run under this is remembered only if it takes twice the usual time. */
#define LONG_RUN_NS NS_PER_MS

struct stretch {
	enum stretch_kind kind;
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t async_id;	   /* whose time it was, or 0 */
	struct instance_part part; /* a run's @ns leaves out the waits for a CPU */
};

struct thread_past {
	uint64_t serial;
	uint64_t run_id; /* the async span that it is running, or 0 */
	uint64_t run_since_ns;
	uint64_t run_queue_ns; /* in that run */
	uint64_t usual_run_ns; /* a moving average */
	uint64_t count;
	struct stretch stretches[NR_STRETCHES]; /* a ring */
};

static struct kept_instance *instance_new(struct instances *instances, const char *name)
{
	struct kept_instance *instance = malloc(sizeof(*instance));

	if (instance) {
		*instance = (struct kept_instance){ .owner = instances, .refs = 1, .name = name };
		instances->used_bytes += sizeof(*instance);
	}
	return instance;
}

/* Frees what is the instance's alone, and says whether that was the last reference. */
static bool drop(struct kept_instance *instance)
{
	if (!instance || --instance->refs)
		return false;
	instance->owner->used_bytes -= sizeof(*instance) + instance->field_bytes;
	free(instance->fields);
	return true;
}

void instance_put(struct kept_instance *instance)
{
	if (!drop(instance))
		return;
	if (drop(instance->parts[STRETCH_RUN].of))
		free(instance->parts[STRETCH_RUN].of);
	free(instance);
}

static size_t value_bytes(const struct tracer_field *field)
{
	return field->type == TRACER_FIELD_STR || field->type == TRACER_FIELD_BYTES
		       ? min_u64(field->size, MAX_VALUE_BYTES)
		       : 0;
}

static void copy_fields(struct kept_instance *instance, const struct tracer_event *end)
{
	const struct tracer_event event = cursor_end_with_fields(instance->owner->cursor, end);
	uint32_t count = (uint32_t)min_u64(event.nr_fields, MAX_FIELDS);
	size_t bytes = count * sizeof(*event.fields);
	char *text;

	for (uint32_t i = 0; i < count; i++)
		bytes += strlen(event.fields[i].name) + 1 + value_bytes(&event.fields[i]);
	instance->fields = count ? malloc(bytes) : NULL;
	instance->fields_cut = event.nr_fields > (instance->fields ? count : 0);
	if (!instance->fields)
		return;
	instance->nr_fields = count;
	instance->field_bytes = bytes;
	instance->owner->used_bytes += bytes;
	text = (char *)(instance->fields + count);
	for (uint32_t i = 0; i < count; i++) {
		const struct tracer_field *from = &event.fields[i];
		struct tracer_field *field = &instance->fields[i];

		*field = *from;
		field->name = text;
		text = stpcpy(text, from->name) + 1;
		field->size = value_bytes(from);
		if (field->size) {
			field->cut |= field->size < from->size;
			field->data = memcpy(text, from->data, field->size);
			text += field->size;
		}
	}
}

static void past_free(struct thread_past *past)
{
	for (size_t i = 0; past && i < NR_STRETCHES; i++)
		instance_put(past->stretches[i].part.of);
	free(past);
}

static struct thread_past *past_new(struct instances *instances, const struct tracer_thread *thread)
{
	struct thread_past **past;

	if (array_reserve(instances->threads, instances->nr_threads, (size_t)thread->index + 1))
		return NULL;
	past = &instances->threads[thread->index];
	past_free(*past);
	*past = calloc(1, sizeof(**past));
	if (*past)
		(*past)->serial = thread->serial;
	return *past;
}

static inline struct thread_past *past_of(struct instances *instances,
					  const struct tracer_thread *thread)
{
	struct thread_past *past =
		thread->index < instances->nr_threads ? instances->threads[thread->index] : NULL;

	return likely(past && past->serial == thread->serial) ? past : past_new(instances, thread);
}

static void remember(struct thread_past *past, const struct stretch *stretch)
{
	struct stretch *oldest = &past->stretches[past->count++ % NR_STRETCHES];

	instance_put(oldest->part.of);
	*oldest = *stretch;
}

static void remember_wait(struct thread_past *past, uint64_t to_ns, uint64_t ns,
			  enum time_category wait, const struct tracer_task *task, const char *span)
{
	if (ns >= STRETCH_MIN_NS && ns <= to_ns)
		remember(past, &(struct stretch){ STRETCH_WAIT, to_ns - ns, to_ns, past->run_id,
						  .part = { ns, .wait = wait, .waited_in = span,
							    .task = *task } });
}

static const char *innermost_name(const struct instances *instances,
				  const struct tracer_thread *thread)
{
	const struct span_stack *open =
		cursor_open_spans(instances->cursor, thread->index, thread->serial);

	return open->depth ? span_stack_top(open)->name->text : NULL;
}

static int on_sched(const struct tracer_event *event, void *ctx)
{
	static const struct tracer_task nobody;
	const struct tracer_sched *sched = event->sched;
	const struct tracer_off_cpu *off = &sched->off_cpu;
	struct thread_past *past;
	enum time_category wait;

	if (sched->kind != TRACER_SCHED_RESUMED || !(past = past_of(ctx, event->thread)))
		return 0;
	wait = time_category_of_wait(sched->wait);
	past->run_queue_ns += off->run_queue_ns + off->unknown_ns;
	remember_wait(past, event->ts_ns - off->run_queue_ns, off->blocked_ns, wait,
		      time_categories[wait].culprit == CULPRIT_NONE ? &nobody : &sched->waker,
		      innermost_name(ctx, event->thread));
	if (off->throttled_ns)
		remember_wait(past, event->ts_ns, off->throttled_ns, TIME_THROTTLED, &nobody, NULL);
	else
		remember_wait(past, event->ts_ns, off->run_queue_ns, TIME_RUN_QUEUE, &sched->holder,
			      NULL);
	return 0;
}

/* The pairing's record of an async span, which lasts through the delivery of its end. */
static const struct async_span *open_async(const struct instances *instances,
					   const struct tracer_event *event, uint64_t id)
{
	return async_find(&cursor_decoder(instances->cursor)->spans.async, event->thread->pid, id);
}

/* Were every run remembered, a busy thread's would soon push out the one that held them up. */
static bool stands_out(struct thread_past *past, uint64_t ns)
{
	uint64_t least_ns = max_u64(min_u64(2 * past->usual_run_ns, LONG_RUN_NS), STRETCH_MIN_NS);

	past->usual_run_ns = (31 * past->usual_run_ns + min_u64(ns, LONG_RUN_NS)) / 32;
	return ns >= least_ns;
}

/* The run's span gets its fields when it ends, which may be after those that it held up. */
static void end_run(struct instances *instances, struct thread_past *past,
		    const struct tracer_event *event, uint64_t to_ns)
{
	uint64_t ns = sub_or_zero(to_ns, past->run_since_ns + past->run_queue_ns);
	const struct async_span *async;
	struct kept_instance *ahead;
	uint64_t id = past->run_id;

	past->run_id = 0;
	if (!stands_out(past, ns))
		return;
	/* Another thread may have taken it over, which this one was not told. */
	async = open_async(instances, event, id);
	if (!async || async->tid != event->thread->tid)
		return;
	ahead = map_get(&instances->ahead, async->serial);
	if (!ahead) {
		ahead = instance_new(instances, event->name);
		if (!ahead || map_put(&instances->ahead, async->serial, ahead)) {
			instance_put(ahead);
			return;
		}
	}
	ahead->refs++;
	remember(past, &(struct stretch){ STRETCH_RUN, past->run_since_ns, to_ns, id,
					  .part = { ns, .of = ahead } });
}

static int on_state(const struct tracer_event *event, void *ctx)
{
	const struct tracer_span_state *state = event->span_state;
	struct thread_past *past = past_of(ctx, event->thread);

	if (!past)
		return 0;
	if (state->state == TRACER_STATE_RUNNING) {
		past->run_id = state->id;
		past->run_since_ns = event->ts_ns;
		past->run_queue_ns = 0;
	} else if (state->id == past->run_id) {
		end_run(ctx, past, event,
			state->state == TRACER_STATE_UNKNOWN ? 0 : state->since_ns);
	}
	return 0;
}

static void end_async(struct instances *instances, struct thread_past *past,
		      const struct tracer_event *event)
{
	const struct tracer_span *span = event->span;
	const struct async_span *async;
	struct kept_instance *ahead;

	if (past && past->run_id == span->async->id)
		end_run(instances, past, event,
			span->status == TRACER_SPAN_COMPLETE ? span->start_ns + span->dur_ns : 0);
	async = instances->ahead.size ? open_async(instances, event, span->async->id) : NULL;
	ahead = async ? map_remove(&instances->ahead, async->serial) : NULL;
	if (ahead && ahead->refs > 1)
		copy_fields(ahead, event);
	instance_put(ahead);
}

void instances_note_end(struct instances *instances, const struct tracer_event *event)
{
	struct thread_past *past = past_of(instances, event->thread);
	const struct tracer_span *span = event->span;
	uint64_t owner;

	if (span->async)
		end_async(instances, past, event);
	if (!past || span->status != TRACER_SPAN_COMPLETE || !span->depth ||
	    span->self_ns < STRETCH_MIN_NS)
		return;
	owner = span->async ? span->async->parent_id : past->run_id;
	if (owner && span->async && span->parent_name_id == event->name_id)
		return;
	remember(past, &(struct stretch){ span->async ? STRETCH_CHILD : STRETCH_SPAN,
					  span->start_ns, span->start_ns + span->dur_ns, owner,
					  .part = { span->self_ns, .name = event->name } });
}

/*
 * When an async span was ready is not remembered. But of the time that it shares with a stretch,
 * no more can have been in other states than it spent in those altogether.
 */
static uint64_t least_while_ready_ns(const struct stretch *stretch, const struct tracer_span *span)
{
	uint64_t shared_ns = sub_or_zero(min_u64(stretch->to_ns, span->start_ns + span->dur_ns),
					 max_u64(stretch->from_ns, span->start_ns));

	return sub_or_zero(shared_ns, stretch->to_ns - stretch->from_ns - stretch->part.ns +
					      span->dur_ns - span->async->ready_ns);
}

/* How much of the time of @span the stretch is known to have taken. */
static struct instance_part part_in(const struct stretch *stretch, const struct tracer_span *span)
{
	struct instance_part part = stretch->part;
	bool inside = stretch->from_ns >= span->start_ns &&
		      stretch->to_ns <= span->start_ns + span->dur_ns &&
		      !(part.name && stretch->to_ns - stretch->from_ns == span->dur_ns);

	if (span->async ? stretch->async_id == span->async->id : stretch->kind != STRETCH_CHILD) {
		if (!inside || stretch->kind == STRETCH_RUN)
			part.ns = 0;
	} else if (span->async && (stretch->kind == STRETCH_RUN ||
				   time_category_root(part.wait) == TIME_RUN_QUEUE)) {
		part.ns = least_while_ready_ns(stretch, span);
		part.while_ready = true;
	} else {
		part.ns = 0;
	}
	return part;
}

static void find_parts(struct kept_instance *instance, const struct thread_past *past,
		       const struct tracer_span *span)
{
	for (uint64_t back = 1; back <= min_u64(past->count, NR_STRETCHES); back++) {
		const struct stretch *stretch =
			&past->stretches[(past->count - back) % NR_STRETCHES];
		struct instance_part part;

		if (stretch->to_ns <= span->start_ns)
			break;
		part = part_in(stretch, span);
		/* The pairing may have counted a wait at the edge of a run as something else. */
		if (stretch->kind == STRETCH_WAIT && !part.while_ready &&
		    part.ns > instance->own_ns[part.wait])
			continue;
		if (part.ns > instance->parts[stretch->kind].ns &&
		    part.ns >= span->dur_ns / MIN_PART_DIVISOR)
			instance->parts[stretch->kind] = part;
	}
	if (instance->parts[STRETCH_RUN].of)
		instance->parts[STRETCH_RUN].of->refs++;
}

static uint64_t sum_like_waits(const struct thread_past *past, const struct tracer_span *span,
			       const struct instance_part *wait)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < NR_STRETCHES && wait->waited_in; i++) {
		const struct stretch *stretch = &past->stretches[i];

		if (stretch->part.waited_in == wait->waited_in && stretch->part.wait == wait->wait)
			ns += part_in(stretch, span).ns;
	}
	return ns;
}

struct kept_instance *instance_keep(struct instances *instances, const struct tracer_event *event)
{
	struct kept_instance *instance = instance_new(instances, event->name);
	const struct thread_past *past = past_of(instances, event->thread);
	const struct tracer_span *span = event->span;
	struct breakdown breakdown = { .ns[TIME_ON_CPU] = span->on_cpu_ns };

	if (!instance)
		return NULL;
	instance->start_ns = span->start_ns;
	instance->dur_ns = span->dur_ns;
	instance->thread =
		(struct tracer_task){ .pid = event->thread->pid, .tid = event->thread->tid };
	memcpy(instance->thread.name, event->thread->name,
	       strnlen(event->thread->name, sizeof(instance->thread.name) - 1));
	time_add_off_cpu(breakdown.ns, span);
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++)
		if (breakdown.ns[category])
			instance->own_ns[category] = breakdown_own_ns(&breakdown, category);
	copy_fields(instance, event);
	if (past) {
		find_parts(instance, past, span);
		instance->like_waits_ns =
			sum_like_waits(past, span, &instance->parts[STRETCH_WAIT]);
	}
	return instance;
}

void instances_init(struct instances *instances, struct tracer_cursor *cursor)
{
	instances->cursor = cursor;
	instances->subscriber =
		(struct subscriber){ .callbacks = { .sched = on_sched, .span_state = on_state },
				     .ctx = instances };
	cursor_subscribe(cursor, &instances->subscriber);
}

void instances_release(struct instances *instances)
{
	subscriber_cancel(&instances->subscriber);
	for (size_t i = 0; i < instances->nr_threads; i++)
		past_free(instances->threads[i]);
	free(instances->threads);
	map_for_each(&instances->ahead, slot)
		instance_put(slot->value);
	map_release(&instances->ahead);
}
