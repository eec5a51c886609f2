// SPDX-License-Identifier: BSD-2-Clause
/*
 * Links flows into chains. Nothing in a trace says which work a flow brought, so this takes it to
 * be the span in which the flow ends, or else the next one on that thread.
 */
#include <stdlib.h>

#include "cursor/cursor.h"
#include "explain/flows/hop.h"
#include "explain/flows/instance_log.h"
#include "explain/waits/purpose.h"
#include "spans/spans.h"

/* Flows that never end must not fill memory: between one and two times this many are kept. */
#define MAX_IN_FLIGHT 65536

static struct hop *hop_get(struct hop *hop)
{
	if (hop)
		hop->refs++;
	return hop;
}

static void hop_put(struct hop *hop)
{
	while (hop && !--hop->refs) {
		struct hop *prev = hop->prev;

		free(hop);
		hop = prev;
	}
}

static void hop_set(struct hop **slot, struct hop *hop)
{
	hop_get(hop);
	hop_put(*slot);
	*slot = hop;
}

static void forget_flows(struct map *flows)
{
	map_for_each(flows, slot)
		hop_put(slot->value);
	map_release(flows);
}

static inline void report(struct critical_paths *paths, const struct ended_instance *ended)
{
	instance_log_add(paths->log, ended);
	if (paths->on_instance)
		paths->on_instance(paths, ended);
}

static void report_chain(struct critical_paths *paths, struct flow_thread *self,
			 const struct hop *last)
{
	const struct hop *first = last;
	struct ended_instance ended = {
		.name = last->first_flow, .from_flow = true, .thread = &self->thread, .last = last
	};

	while (first->prev)
		first = first->prev;
	ended.start_ns = first->sent_ns;
	ended.net_ns = ended.dur_ns =
		sub_or_zero(max_u64(last->done_ns, last->taken_ns), first->sent_ns);
	report(paths, &ended);
}

static void finish_work(struct critical_paths *paths, struct flow_thread *self)
{
	if (self->hop && !self->hop->passed_on)
		report_chain(paths, self, self->hop);
	hop_set(&self->hop, NULL);
}

static void start_work(struct flow_thread *self, struct hop *hop)
{
	hop_set(&self->hop, hop);
	hop_set(&self->recent[self->nr_recent++ % RECENT_HOPS], hop);
}

static void link_span(struct critical_paths *paths, const char *span, const struct hop *hop)
{
	if (paths->on_link)
		paths->on_link(paths, span, hop->first_flow);
}

static void flow_begins(struct critical_paths *paths, struct flow_thread *self,
			const struct tracer_event *event)
{
	const char *name = pass_name(&paths->pass, event);
	struct hop *hop;

	/* The first flow again is new work, unless it links one poll of a task to the next. */
	if (self->hop && name == self->hop->first_flow &&
	    (name != self->hop->flow || self->finished))
		finish_work(paths, self);
	if (self->hop && self->hop->length == TAIL_MAX_HOPS) {
		paths->given_up++;
		finish_work(paths, self);
	}
	if (paths->in_flight[0].size >= MAX_IN_FLIGHT) {
		paths->given_up += paths->in_flight[1].size;
		forget_flows(&paths->in_flight[1]);
		paths->in_flight[1] = paths->in_flight[0];
		paths->in_flight[0] = (struct map){ 0 };
	}
	map_prefetch_after(&paths->in_flight[0], event->flow_id);
	hop_put(map_remove(&paths->in_flight[0], event->flow_id));
	hop = malloc(sizeof(*hop));
	if (!hop || map_put(&paths->in_flight[0], event->flow_id, hop)) {
		free(hop);
		paths->pass.store->out_of_memory = true;
		return;
	}
	/* Member by member, since zeroing it whole takes longer than all the rest. */
	hop->prev = hop_get(self->hop);
	hop->first_flow = self->hop ? self->hop->first_flow : name;
	hop->flow = name;
	hop->span = NULL;
	hop->refs = 1;
	hop->length = self->hop ? self->hop->length + 1 : 1;
	hop->sender = self->thread.serial;
	hop->sender_tid = self->thread.tid;
	hop->sent_ns = event->ts_ns;
	hop->sender_off_ns = self->off_ns;
	hop->receiver = hop->taken_ns = hop->done_ns = hop->base = 0;
	hop->passed_on = hop->returned = hop->sampled = false;
	if (self->hop)
		self->hop->passed_on = true;
	for (uint32_t i = 0; !self->hop && i < nr_open_spans(&self->thread); i++)
		link_span(paths, open_name(&self->thread, i), hop);
}

/* The hop by which the chain of @last left this thread, if a span from then is still open. */
static const struct hop *departure(const struct flow_thread *self, const struct hop *last)
{
	for (const struct hop *hop = last; hop && open_depth(&self->thread); hop = hop->prev)
		if (hop->sender == self->thread.serial)
			return hop->receiver != hop->sender &&
					       open_since_ns(&self->thread, 0) <= hop->sent_ns
				       ? hop
				       : NULL;
	return NULL;
}

static void add_round_trip(const struct critical_paths *paths, struct flow_thread *self,
			   const struct hop *first, struct hop *last, uint64_t back_ns)
{
	struct round_trip *round_trip =
		&self->round_trips[self->nr_round_trips % RECENT_ROUND_TRIPS];
	struct round_trip *previous =
		&self->round_trips[(self->nr_round_trips - 1) % RECENT_ROUND_TRIPS];

	/* A thread that mostly ran meanwhile was held up by its own work, not by this. */
	if (paths->pass.info->origin != TRACER_ORIGIN_SELF &&
	    self->off_ns - first->sender_off_ns < sub_or_zero(back_ns, first->sent_ns) / 2)
		return;
	if (self->nr_round_trips && previous->first == first)
		round_trip = previous;
	else
		self->nr_round_trips++;
	hop_set(&round_trip->last, last);
	round_trip->first = first;
	round_trip->back_ns = back_ns;
}

static void flow_returns(struct critical_paths *paths, struct flow_thread *self,
			 const struct hop *first, struct hop *hop)
{
	hop->returned = true;
	add_round_trip(paths, self, first, hop, hop->taken_ns);
	if (!first->prev) {
		report_chain(paths, self, hop);
	} else if (self->hop && self->hop->first_flow == hop->first_flow) {
		/* It called on another thread in the middle of its own hop, which goes on. */
		hop->base = self->hop->base;
		hop->span = self->hop->span;
		start_work(self, hop);
	}
}

static void flow_ends(struct critical_paths *paths, struct flow_thread *self,
		      const struct tracer_event *event)
{
	struct hop *hop = map_remove(&paths->in_flight[0], event->flow_id);
	const struct pass_thread *thread = &self->thread;
	const struct hop *first;

	map_prefetch_after(&paths->in_flight[!hop], event->flow_id);
	hop = hop ?: map_remove(&paths->in_flight[1], event->flow_id);
	if (!hop) {
		finish_work(paths, self);
		self->last_taken_ns = event->ts_ns;
		return;
	}
	hop->receiver = thread->serial;
	hop->taken_ns = max_u64(event->ts_ns, hop->sent_ns);
	first = departure(self, hop);
	if (first) {
		flow_returns(paths, self, first, hop);
	} else {
		finish_work(paths, self);
		/* A span that was open at the flow before is the thread's loop, not this work. */
		while (hop->base < nr_open_spans(thread) &&
		       open_since_ns(thread, hop->base) <= self->last_taken_ns)
			hop->base++;
		if (hop->base < nr_open_spans(thread))
			hop->span = open_name(thread, hop->base);
		self->last_taken_ns = event->ts_ns;
		self->finished = false;
		start_work(self, hop);
	}
	hop_put(hop);
}

/* Work that comes back with no flow shows in who wakes the thread that sent it. */
static void resumes(struct critical_paths *paths, struct flow_thread *self,
		    const struct tracer_event *event)
{
	const struct tracer_off_cpu *off = &event->sched->off_cpu;
	struct flow_thread *waker =
		(struct flow_thread *)pass_find(&paths->pass, event->sched->waker.tid);
	uint64_t woken_ns = sub_or_zero(event->ts_ns, off->run_queue_ns);

	self->off_ns += off->blocked_ns + off->run_queue_ns + off->unknown_ns;
	if (waker && waker->hop)
		pass_catch_up(&waker->thread);
	for (uint64_t i = 0; waker && i < min_u64(waker->nr_recent, RECENT_HOPS); i++) {
		struct hop *hop = waker->recent[(waker->nr_recent - 1 - i) % RECENT_HOPS];
		const struct hop *first;

		if (hop->taken_ns > woken_ns)
			continue;
		first = departure(self, hop);
		if (first && (!hop->done_ns || hop->done_ns + off->blocked_ns >= woken_ns))
			add_round_trip(paths, self, first, hop, woken_ns);
		break;
	}
}

/* The work in hand may have been passed on in a gap. */
static inline void mind_gaps(struct flow_thread *self)
{
	uint32_t count =
		container_of(self->thread.stack, struct thread_spans, stack)->crossing.nr_gaps;

	if (likely(self->gap_count == count))
		return;
	self->gap_count = count;
	hop_set(&self->hop, NULL);
}

static void begin(struct pass *pass, struct pass_thread *thread)
{
	struct flow_thread *self = container_of(thread, struct flow_thread, thread);

	if (self->hop)
		mind_gaps(self);
	if (!self->hop || thread->depth > self->hop->base)
		return;
	if (self->finished)
		finish_work(container_of(pass, struct critical_paths, pass), self);
	else
		self->hop->span = open_name(thread, thread->depth);
}

static inline struct ended_instance instance_of(struct pass *pass, struct pass_thread *thread,
						const struct tracer_event *event,
						const struct tracked_span *async)
{
	const struct tracer_span *span = event->span;

	return (struct ended_instance){ .name = pass_name(pass, event),
					.start_ns = span->start_ns,
					.dur_ns = span->dur_ns,
					.net_ns = sub_or_zero(span->dur_ns,
							      async ? async->cpu_wait_ns
								    : span->off_cpu->run_queue_ns),
					.heard_ns = event->ts_ns,
					.thread = thread,
					.span = span,
					.async = async };
}

static void end(struct pass *pass, struct pass_thread *thread, const struct tracer_event *event)
{
	struct critical_paths *paths = container_of(pass, struct critical_paths, pass);
	struct flow_thread *self = container_of(thread, struct flow_thread, thread);
	const struct ended_instance ended = instance_of(pass, thread, event, NULL);
	struct hop *hop;

	report(paths, &ended);
	if (!self->hop)
		return;
	mind_gaps(self);
	hop = self->hop;
	if (!hop || thread->depth - 1 > hop->base)
		return;
	if (thread->depth - 1 < hop->base) {
		finish_work(paths, self);
		return;
	}
	hop->done_ns = event->ts_ns;
	/* One that lay mostly before the flow's end only fetched the work. */
	self->finished =
		hop->returned || sub_or_zero(hop->taken_ns, ended.start_ns) <= ended.dur_ns / 2;
	link_span(paths, ended.name, hop);
}

/* If its begin is missing, the flow may have ended in it, and it may have been the work. */
static void span_is_incomplete(struct flow_thread *self, const struct tracer_event *event)
{
	if (self->hop && (event->span->status == TRACER_SPAN_NO_BEGIN
				  ? !self->hop->span
				  : self->thread.depth - 1 <= self->hop->base))
		hop_set(&self->hop, NULL);
}

static void async_span_ends(struct critical_paths *paths, struct flow_thread *self,
			    const struct tracer_event *event)
{
	struct ended_instance ended =
		instance_of(&paths->pass, &self->thread, event, paths->pass.tracked);

	if (!ended.async)
		return;
	if (event->span->status != TRACER_SPAN_COMPLETE) {
		ended.name = NULL;
		instance_log_add(paths->log, &ended);
		return;
	}
	if (ended.async->role != ASYNC_OF_PROGRAM &&
	    event->span->async->waiting_ns > ended.dur_ns / 2) {
		const struct tracer_event whole = cursor_end_with_fields(paths->pass.cursor, event);

		ended.waited_for_work = waits_for_work(&whole);
	}
	report(paths, &ended);
}

static void visit(struct pass *pass, struct pass_thread *thread, const struct tracer_event *event)
{
	struct critical_paths *paths = container_of(pass, struct critical_paths, pass);
	struct flow_thread *self = container_of(thread, struct flow_thread, thread);

	mind_gaps(self);
	switch (event->kind) {
	case TRACER_KIND_FLOW_BEGIN:
		pass->begin = begin;
		flow_begins(paths, self, event);
		return;
	case TRACER_KIND_FLOW_END:
		flow_ends(paths, self, event);
		return;
	case TRACER_KIND_SPAN_END:
		if (event->span->async)
			async_span_ends(paths, self, event);
		else
			span_is_incomplete(self, event);
		if (event->span->status == TRACER_SPAN_COMPLETE)
			return;
		break;
	case TRACER_KIND_SCHED:
		if (event->sched->kind == TRACER_SCHED_RESUMED)
			resumes(paths, self, event);
		else if (event->sched->kind == TRACER_SCHED_BLOCKED && self->finished)
			finish_work(paths, self);
		break;
	case TRACER_KIND_SAMPLE:
		if (self->hop && !self->hop->passed_on && !self->finished)
			self->hop->sampled = true;
		break;
	case TRACER_KIND_LIFECYCLE:
		self->logged = false;
		break;
	case TRACER_KIND_LOST:
		hop_set(&self->hop, NULL);
		break;
	default:
		break;
	}
	if (paths->on_event)
		paths->on_event(paths, thread, event);
}

/* Those that never end may have held others up. */
static void log_open_async_spans(struct critical_paths *paths, struct pass_thread *any)
{
	map_for_each(&paths->pass.async.open, slot) {
		const struct tracked_span *span = slot->value;

		instance_log_add(paths->log, &(struct ended_instance){ .start_ns = span->start_ns,
								       .heard_ns = UINT64_MAX,
								       .thread = any,
								       .async = span });
	}
}

static void finish(struct pass *pass, struct tracer_cursor *cursor)
{
	struct critical_paths *paths = container_of(pass, struct critical_paths, pass);
	size_t first = 0;

	while (first < pass->nr_threads && !pass->threads[first])
		first++;
	if (first < pass->nr_threads)
		log_open_async_spans(paths, pass->threads[first]);
	if (paths->on_finish)
		paths->on_finish(paths, cursor);
}

static void leave(struct pass *pass, struct pass_thread *thread)
{
	struct critical_paths *paths = container_of(pass, struct critical_paths, pass);
	struct flow_thread *self = container_of(thread, struct flow_thread, thread);

	if (paths->on_leave)
		paths->on_leave(paths, thread);
	if (self->hop && (self->hop->done_ns || !self->hop->span))
		finish_work(paths, self);
	hop_put(self->hop);
	for (size_t i = 0; i < RECENT_HOPS; i++)
		hop_put(self->recent[i]);
	for (size_t i = 0; i < RECENT_ROUND_TRIPS; i++)
		hop_put(self->round_trips[i].last);
}

void critical_paths_init(struct critical_paths *paths, struct instance_log *log)
{
	paths->log = log;
	paths->pass = (struct pass){ .store = log->store,
				     .thread_bytes = sizeof(struct flow_thread),
				     .samples = true,
				     .flows = true,
				     .visit = visit,
				     .end = end,
				     .leave = leave,
				     .finish = finish };
}

void critical_paths_release(struct critical_paths *paths)
{
	forget_flows(&paths->in_flight[0]);
	forget_flows(&paths->in_flight[1]);
}
