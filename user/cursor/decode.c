// SPDX-License-Identifier: BSD-2-Clause
/*
 * Each event is decoded in steps, as spans/spans.h describes: a step delivers at most one event,
 * and returns false if the same packed event needs another.
 */
#include "cursor/decode.h"

#include "cursor/moments.h"
#include "cursor/samples.h"
#include "cursor/sieve.h"
#include "spans/async_pairing.h"
#include "spans/context.h"
#include "spans/plain.h"

/* Takes the place of a begin that there was no room for. */
#define EVENT_TOO_DEEP (EVENT_MISSING_BATCH - 1)

static struct tracer_event event_now(const struct decoder *decoder, const struct thread *thread,
				     enum tracer_event_kind kind, const struct interned *name)
{
	return dispatch_make_event(&decoder->dispatch, kind, &thread->spans.public,
				   thread->spans.now_ns, name);
}

static bool unwind(struct decoder *decoder, struct thread *thread, enum tracer_span_status status)
{
	return spans_unwind(&decoder->spans, &thread->spans, status);
}

/* Any thread of a process may have lost the events of any of its async spans. */
static bool unwind_async(struct decoder *decoder, struct thread *thread,
			 const struct interned *name)
{
	return async_unwind(&decoder->spans, &thread->spans,
			    name == decoder->names.none ? NULL : name, TRACER_SPAN_GAP);
}

static bool decode_loss(struct decoder *decoder, struct thread *thread, struct tracer_loss loss,
			struct bytes concerns)
{
	const struct span_stack *stack = &thread->spans.stack;
	struct names *names = &decoder->names;
	uint32_t flags = 0;
	const struct interned *name = names_get(names, concerns.pos, bytes_left(&concerns), &flags);
	struct tracer_event event;
	bool breaks_spans;

	/* A name that there is no room for could be any. */
	if (name == names->overflow)
		name = names->none;
	breaks_spans = name == names->none && (loss.events || !loss.sched_events);
	for (uint32_t i = 0; i < stack->depth && name != names->none; i++)
		breaks_spans |= stack->path[i] == name->id;
	if (breaks_spans && !unwind(decoder, thread, TRACER_SPAN_GAP))
		return false;
	if ((breaks_spans || name != names->none) && !unwind_async(decoder, thread, name))
		return false;
	if (dispatch_consume(&decoder->dispatch, TRACER_KIND_LOST)) {
		event = event_now(decoder, thread, TRACER_KIND_LOST, name);
		event.loss = &loss;
		dispatch_event(&decoder->dispatch, &event);
	}
	return true;
}

static bool damage(struct decoder *decoder, struct thread *thread, uint64_t nr_events)
{
	return decode_loss(decoder, thread,
			   (struct tracer_loss){ TRACER_LOSS_DAMAGE, nr_events, 0 },
			   bytes_of(NULL, 0));
}

static bool loss_step(struct decoder *decoder, struct thread *thread)
{
	struct bytes in = thread->queue.event.payload;
	struct tracer_loss loss;
	struct bytes name;

	loss.cause = (enum tracer_loss_cause)min_u64(varint_get(&in), INT32_MAX);
	loss.events = varint_get(&in);
	loss.sched_events = varint_get(&in);
	name = blob_get(&in);
	return in.bad ? damage(decoder, thread, TRACER_UNKNOWN)
		      : decode_loss(decoder, thread, loss, name);
}

static bool ends_program(const struct tracer_thread *thread, uint64_t kind)
{
	return kind == TRACER_EXEC ||
	       (kind == TRACER_THREAD_EXIT && thread->tid && thread->tid == thread->pid);
}

static bool lifecycle_step(struct decoder *decoder, struct thread *thread)
{
	const struct tracer_thread *public = &thread->spans.public;
	struct bytes in = thread->queue.event.payload;
	uint64_t kind = varint_get(&in), value = varint_get(&in);
	struct bytes name = blob_get(&in);
	size_t name_bytes = min_u64(bytes_left(&name), sizeof(thread->name) - 1);
	struct tracer_event event;

	if (in.bad || kind >= NR_LIFECYCLE_KINDS)
		return true;
	if ((kind == TRACER_THREAD_EXIT || kind == TRACER_EXEC) &&
	    !unwind(decoder, thread, TRACER_SPAN_ABANDONED))
		return false;
	if (ends_program(public, kind) &&
	    !async_unwind(&decoder->spans, &thread->spans, NULL, TRACER_SPAN_ABANDONED))
		return false;
	if (name_bytes && kind != TRACER_COVERAGE) {
		memcpy(thread->name, name.pos, name_bytes);
		thread->name[name_bytes] = '\0';
	}
	/* What an OCaml domain says of a fork is the target's own word, and may name anybody. */
	if (public->tid &&
	    (kind == TRACER_EXEC || (kind == TRACER_FORK_PARENT && value <= INT32_MAX)))
		sources_saw_process(decoder->sources,
				    kind == TRACER_EXEC ? public->pid : (pid_t)value);
	if (dispatch_consume(&decoder->dispatch, TRACER_KIND_LIFECYCLE)) {
		struct tracer_lifecycle lifecycle = { (enum tracer_lifecycle_kind)kind, value };

		event = event_now(decoder, thread, TRACER_KIND_LIFECYCLE,
				  decoder->names.lifecycle[kind]);
		event.lifecycle = &lifecycle;
		if (kind == TRACER_COVERAGE)
			decoder->dispatch.fields[event.nr_fields++] =
				(struct tracer_field){ .name = "of",
						       .type = TRACER_FIELD_STR,
						       .data = (const char *)name.pos,
						       .size = bytes_left(&name) };
		dispatch_event(&decoder->dispatch, &event);
	}
	thread->exited = kind == TRACER_THREAD_EXIT;
	if (thread->exited)
		thread_table_renew(&decoder->threads, thread);
	return true;
}

/* Other spans keep their ends through a pause, so only one of TRACER_BEGIN() is in doubt. */
static bool skipped_step(struct decoder *decoder, struct thread *thread)
{
	const struct span_stack *stack = &thread->spans.stack;

	thread->spans.crossing.nr_gaps++;
	for (uint32_t i = 0; i < stack->depth; i++)
		if (stack->spans[i].site->descriptor.kind == SITE_BEGIN) {
			/* The scopes outside go too: an inner one's end could close them. */
			thread->queue.event.number = EVENT_MISSING_BATCH;
			return unwind(decoder, thread, TRACER_SPAN_GAP);
		}
	return true;
}

static bool context_event_step(struct decoder *decoder, struct thread *thread)
{
	struct bytes in = thread->queue.event.payload;
	uint64_t kind = varint_get(&in), value = varint_get(&in);

	if (in.bad)
		return true;
	if (!context_step(&decoder->spans, &thread->spans, kind, value))
		return false;
	/* A fibre takes its spans to other threads, so order matters from the next poll on. */
	decoder->threads_interact |= kind == CONTEXT_STACK;
	if (kind == CONTEXT_STACK && !merge_is_exact(&decoder->merge)) {
		decoder->merge.unordered = false;
		decoder->merge.slack_ns = 0;
		dispatch_end_poll(&decoder->dispatch);
	}
	return true;
}

static void keep_block_stacks(struct thread *thread)
{
	struct bytes in = thread->queue.event.payload;

	thread->block_stacks =
		(struct block_stacks){ stack_numbers_get(&in), thread->spans.now_ns };
}

static bool builtin_step(struct decoder *decoder, struct thread *thread)
{
	const struct packed_event *packed = &thread->queue.event;
	struct thread_spans *own = &thread->spans;

	switch (packed->number) {
	case EVENT_LIFECYCLE:
		return lifecycle_step(decoder, thread);
	case EVENT_LOSS:
		return loss_step(decoder, thread);
	case EVENT_COUNTER_READING:
		spans_take_reading(&decoder->spans, own, packed->payload);
		return true;
	case EVENT_TALLY:
		spans_take_tally(own, packed->payload);
		return true;
	case EVENT_SWITCH_OUT:
		decoder->info.sched_events++;
		switch_out_decode(&decoder->spans, own, &packed->payload);
		return true;
	case EVENT_SWITCH_IN:
		decoder->info.sched_events++;
		switch_in_decode(&decoder->spans, own, &packed->payload, &decoder->stacks,
				 &thread->block_stacks);
		return true;
	case EVENT_BLOCK_STACKS:
		keep_block_stacks(thread);
		return true;
	case EVENT_BLOCKED_THREAD:
		blocked_thread_decode(&decoder->dispatch, own->now_ns, packed->payload,
				      &decoder->stacks);
		return true;
	case EVENT_CPU_SAMPLE:
		sample_decode(&decoder->spans, &thread->spans, packed->payload, &decoder->stacks);
		return true;
	case EVENT_SCHED_UNKNOWN:
	case EVENT_SCHED_KNOWN:
		sched_set_known(&own->sched, &own->stack, own->now_ns,
				packed->number == EVENT_SCHED_KNOWN);
		return true;
	case EVENT_SKIPPED:
		return skipped_step(decoder, thread);
	case EVENT_ABANDON:
		return spans_abandon(&decoder->spans, own, packed->payload);
	case EVENT_CONTEXT:
		return context_event_step(decoder, thread);
	case EVENT_MISSING_BATCH:
		if (!unwind(decoder, thread, TRACER_SPAN_GAP) ||
		    !unwind_async(decoder, thread, NULL))
			return false;
		spans_forget_state(own);
		return true;
	case EVENT_TOO_DEEP:
		return decode_loss(decoder, thread, (struct tracer_loss){ TRACER_LOSS_LIMIT, 1, 0 },
				   bytes_of(NULL, 0));
	case EVENT_DAMAGE:
		return damage(decoder, thread, TRACER_UNKNOWN);
	default:
		return packed->number < EVENT_FIRST_SITE || damage(decoder, thread, 1);
	}
}

/* Counts one of the program's events, once its last step is @done. */
static inline bool counted(struct decoder *decoder, bool done)
{
	decoder->info.events += done;
	return done;
}

static inline bool opened(struct decoder *decoder, struct thread *thread, enum step_result result)
{
	/* Begins that never end are the likely cause, so all the open spans make way. */
	if (unlikely(result == STEP_NO_ROOM))
		thread->queue.event.number = EVENT_TOO_DEEP;
	return counted(decoder, result == STEP_DONE);
}

/* Each is counted once, whatever comes of it, so that it has the same ordinal under any sieve. */
static bool async_site_step(struct decoder *decoder, struct thread *thread, const struct site *site)
{
	bool wanted = !decoder->sieve || sieve_has(decoder->sieve, decoder->nr_async_events);
	enum step_result result = STEP_DONE;
	struct async_event event;

	if (wanted || !sieve_drops(&decoder->spans, &thread->spans)) {
		if (!async_event_get(site, &thread->queue.event.payload, &event)) {
			bool done = damage(decoder, thread, 1);

			decoder->nr_async_events += done;
			return done;
		}
		if (decoder->sieve)
			sieve_strip(&decoder->spans, &thread->spans, &event, wanted);
		result = async_step(&decoder->spans, &thread->spans, &event);
	}
	decoder->nr_async_events += result != STEP_AGAIN;
	return opened(decoder, thread, result);
}

static inline bool moment_step(struct decoder *decoder, struct thread *thread,
			       const struct site *site, enum tracer_event_kind kind)
{
	bool valid = moment_decode(&decoder->spans, &thread->spans, site, kind,
				   &thread->queue.event.payload);

	return counted(decoder, valid) || damage(decoder, thread, 1);
}

static inline bool flow_step(struct decoder *decoder, struct thread *thread,
			     const struct site *site, enum tracer_event_kind kind)
{
	if (dispatch_wants(&decoder->dispatch, kind))
		return moment_step(decoder, thread, site, kind);
	decoder->dispatch.consumed++;
	return counted(decoder, true);
}

static inline bool step(struct decoder *decoder, struct thread *thread)
{
	const struct site *site = sites_find(&decoder->sites, thread->queue.event.number);
	struct bytes *payload = &thread->queue.event.payload;
	struct spans *spans = &decoder->spans;

	if (!site)
		return builtin_step(decoder, thread);
	if (site_opens_span(site->descriptor.kind))
		return opened(decoder, thread, spans_begin(spans, &thread->spans, site, payload));
	if (site_closes_span(site->descriptor.kind))
		return counted(decoder, spans_end(spans, &thread->spans, site, payload));
	switch (site->descriptor.kind) {
	case SITE_ANNOTATE:
		spans_annotate(spans, &thread->spans, site, payload);
		return counted(decoder, true);
	case SITE_MARK:
		return moment_step(decoder, thread, site, TRACER_KIND_MARK);
	case SITE_EVENT:
		return moment_step(decoder, thread, site, TRACER_KIND_USER);
	case SITE_COUNTER:
		return moment_step(decoder, thread, site, TRACER_KIND_COUNTER);
	case SITE_FLOW_BEGIN:
		return flow_step(decoder, thread, site, TRACER_KIND_FLOW_BEGIN);
	case SITE_FLOW_END:
		return flow_step(decoder, thread, site, TRACER_KIND_FLOW_END);
	case SITE_ALLOC_FLUSH:
		return moment_step(decoder, thread, site, TRACER_KIND_ALLOC);
	default:
		return !site_is_async(site->descriptor.kind) ||
		       async_site_step(decoder, thread, site);
	}
}

static inline size_t room_in_poll(const struct dispatch *dispatch, size_t limit)
{
	return sub_or_zero(min_u64(limit, dispatch->budget), dispatch->consumed);
}

static inline void take_plain(struct decoder *decoder, struct thread *thread, uint64_t until_ns,
			      size_t limit)
{
	struct queue *queue = &thread->queue;

	decoder->info.events += plain_run(&decoder->spans, &thread->spans, &queue->rest,
					  min_u64(until_ns, queue->first->header.last_ns),
					  room_in_poll(&decoder->dispatch, limit));
	queue->event_ns = thread->spans.now_ns;
}

/* Delivers a thread's events up to @until_ns. Returns true at the end of its first batch. */
static inline bool run(struct decoder *decoder, struct thread *thread, uint64_t until_ns,
		       size_t limit)
{
	struct dispatch *dispatch = &decoder->dispatch;
	struct queue *queue = &thread->queue;
	uint64_t late_before_ns = merge_is_exact(&decoder->merge) ? decoder->merge.newest_ns : 0;
	bool ended = false;

	if (!queue->batch_begun) {
		dispatch_batch(dispatch, &queue->first->header, queue->rest);
		queue_begin_batch(queue);
	}
	while (queue->event_ns <= until_ns && room_in_poll(dispatch, limit)) {
		dispatch->late = queue->event_ns < late_before_ns ? TRACER_EVENT_LATE : 0;
		thread->spans.now_ns = queue->event_ns;
		if (!step(decoder, thread))
			continue;
		if (plain_may_follow(&decoder->spans, &thread->spans, &queue->rest))
			take_plain(decoder, thread, until_ns, limit);
		ended = !bytes_left(&queue->rest);
		if (ended)
			break;
		queue_read_event(queue);
	}
	decoder->merge.newest_ns = max_u64(decoder->merge.newest_ns, thread->spans.now_ns);
	return ended;
}

void decoder_deliver(struct decoder *decoder, uint64_t watermark_ns, size_t limit)
{
	struct merge *merge = &decoder->merge;

	while (room_in_poll(&decoder->dispatch, limit) && merge_ready(merge, watermark_ns)) {
		struct thread *thread = container_of(merge->heap[0], struct thread, queue);
		bool ended = run(decoder, thread, merge_run_until(merge, watermark_ns), limit);

		if (!ended || merge_close_batch(merge, &thread->queue))
			merge_replace_top(merge, &thread->queue);
		else if (thread->exited)
			thread_table_remove(&decoder->threads, thread);
	}
}

int decoder_define_site(struct decoder *decoder, struct bytes in)
{
	uint64_t number = varint_get(&in);
	int err = crossing_reserve(&decoder->spans.crossing,
				   sites_next_pair_key(&decoder->sites) + 1);

	err = err ?: sites_define(&decoder->sites, &decoder->names, number, blob_get(&in));
	/* An async span moves between threads, so their order matters. */
	decoder->merge.unordered &= !decoder->sites.has_async;
	decoder->threads_interact |= decoder->sites.has_async || decoder->sites.has_flows;
	if (decoder->threads_interact)
		decoder->merge.slack_ns = 0;
	return err;
}

int decoder_init(struct decoder *decoder, const struct tracer_cursor_opts *opts,
		 const struct sources *sources, const struct notifier *notifier,
		 struct tracer_error *error)
{
	int err = 0;

	decoder->spans = (struct spans){ .dispatch = &decoder->dispatch,
					 .names = &decoder->names,
					 .sites = &decoder->sites,
					 .info = &decoder->info };
	spans_init(&decoder->spans, notifier);
	decoder->threads.spans = &decoder->spans;
	decoder->merge.unordered = opts->unordered;
	decoder->sources = sources;
	decoder->info.target = "";
	decoder->info.probe_cost_ns = decoder->info.empty_span_ns = TRACER_UNKNOWN;
	if (names_init(&decoder->names))
		return error_no_memory(error);
	if (opts->debug_files)
		err = stack_reader_use_debug_files(&decoder->stacks, opts->debug_files, notifier,
						   error);
	return err
		       ?: dispatch_init(&decoder->dispatch, opts->filter, &decoder->info,
					&decoder->names, error);
}

void decoder_release(struct decoder *decoder)
{
	thread_table_release(&decoder->threads);
	merge_release(&decoder->merge);
	spans_release(&decoder->spans);
	sites_release(&decoder->sites);
	names_release(&decoder->names);
	stack_reader_release(&decoder->stacks);
}
