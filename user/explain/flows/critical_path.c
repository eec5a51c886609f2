// SPDX-License-Identifier: BSD-2-Clause
/*
 * Links flows into chains. Nothing in a trace says which work a flow brought, so this takes it to
 * be the span in which the flow ends, or else the next one on that thread.
 */
#include <stdlib.h>
#include <string.h>

#include "cursor/threads.h"
#include "explain/flows/hop.h"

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

static void report_chain(struct critical_paths *paths, struct flow_thread *self,
			 const struct hop *last)
{
	const struct hop *first = last;
	struct ended_instance ended = { .name = last->first_flow,
					.from_flow = true,
					.thread = &self->thread,
					.thread_name = self->name,
					.last = last };

	while (first->prev)
		first = first->prev;
	ended.start_ns = first->sent_ns;
	ended.dur_ns = sub_or_zero(max_u64(last->done_ns, last->taken_ns), first->sent_ns);
	paths->on_instance(paths, &ended);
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
	hop_put(map_remove(&paths->in_flight[0], event->flow_id));
	hop = malloc(sizeof(*hop));
	if (!hop || map_put(&paths->in_flight[0], event->flow_id, hop)) {
		free(hop);
		paths->pass.store->out_of_memory = true;
		return;
	}
	*hop = (struct hop){ .prev = hop_get(self->hop),
			     .first_flow = self->hop ? self->hop->first_flow : name,
			     .flow = name,
			     .refs = 1,
			     .length = self->hop ? self->hop->length + 1 : 1,
			     .sender = self->thread.serial,
			     .sender_tid = self->thread.tid,
			     .sent_ns = event->ts_ns,
			     .sender_off_ns = self->off_ns };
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

static void span_begins(struct critical_paths *paths, struct flow_thread *self,
			const struct tracer_event *event)
{
	if (!self->hop || open_depth(&self->thread) > self->hop->base)
		return;
	if (self->finished)
		finish_work(paths, self);
	else
		self->hop->span = pass_name(&paths->pass, event);
}

static struct ended_instance instance_of(struct pass *pass, const struct pass_thread *thread,
					 const struct tracer_event *event)
{
	return (struct ended_instance){ .name = pass_name(pass, event),
					.start_ns = event->span->start_ns,
					.dur_ns = event->span->dur_ns,
					.thread = thread,
					.thread_name = event->thread->name,
					.span = event->span,
					.async = pass->tracked,
					.end = event };
}

/* There are no flows so far. */
static void visit_end(struct pass *pass, struct pass_thread *thread,
		      const struct tracer_event *event)
{
	struct critical_paths *paths = container_of(pass, struct critical_paths, pass);
	const struct ended_instance ended = instance_of(pass, thread, event);

	paths->on_instance(paths, &ended);
}

static void span_ends(struct critical_paths *paths, struct flow_thread *self,
		      const struct tracer_event *event)
{
	const struct tracer_span *span = event->span;
	struct hop *hop = self->hop;
	struct ended_instance ended = instance_of(&paths->pass, &self->thread, event);

	/* The flow ended in a span whose begin is missing, and that may have been its work. */
	if (span->status == TRACER_SPAN_NO_BEGIN && hop && !hop->span)
		hop_set(&self->hop, NULL);
	if (span->status == TRACER_SPAN_NO_BEGIN || !open_depth(&self->thread))
		return;
	if (span->status == TRACER_SPAN_COMPLETE)
		paths->on_instance(paths, &ended);
	if (!hop || open_depth(&self->thread) - 1 > hop->base)
		return;
	if (span->status != TRACER_SPAN_COMPLETE) {
		hop_set(&self->hop, NULL);
	} else if (open_depth(&self->thread) - 1 < hop->base) {
		finish_work(paths, self);
	} else {
		hop->done_ns = event->ts_ns;
		/* One that lay mostly before the flow's end only fetched the work. */
		self->finished = hop->returned ||
				 sub_or_zero(hop->taken_ns, span->start_ns) <= span->dur_ns / 2;
		link_span(paths, ended.name, hop);
	}
}

static void async_span_ends(struct critical_paths *paths, const struct flow_thread *self,
			    const struct tracer_event *event)
{
	const struct ended_instance ended = instance_of(&paths->pass, &self->thread, event);

	if (ended.async && event->span->status == TRACER_SPAN_COMPLETE)
		paths->on_instance(paths, &ended);
}

static void visit(struct pass *pass, struct pass_thread *thread, const struct tracer_event *event)
{
	struct critical_paths *paths = container_of(pass, struct critical_paths, pass);
	struct flow_thread *self = container_of(thread, struct flow_thread, thread);

	if (paths->on_event)
		paths->on_event(paths, thread, event);
	if (self->gap_count != thread_gap_count(event->thread)) {
		self->gap_count = thread_gap_count(event->thread);
		hop_set(&self->hop, NULL);
	}
	switch (event->kind) {
	case TRACER_KIND_SPAN_BEGIN:
		if (!event->span->async)
			span_begins(paths, self, event);
		break;
	case TRACER_KIND_SPAN_END:
		if (event->span->async)
			async_span_ends(paths, self, event);
		else
			span_ends(paths, self, event);
		break;
	case TRACER_KIND_FLOW_BEGIN:
		flow_begins(paths, self, event);
		break;
	case TRACER_KIND_FLOW_END:
		strncpy(self->name, event->thread->name, sizeof(self->name) - 1);
		flow_ends(paths, self, event);
		break;
	case TRACER_KIND_SCHED:
		if (event->sched->kind == TRACER_SCHED_RESUMED)
			resumes(paths, self, event);
		else if (event->sched->kind == TRACER_SCHED_BLOCKED && self->finished)
			finish_work(paths, self);
		break;
	case TRACER_KIND_LOST:
		hop_set(&self->hop, NULL);
		break;
	default:
		break;
	}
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

void critical_paths_init(struct critical_paths *paths, struct store *store)
{
	paths->pass = (struct pass){ .store = store,
				     .thread_bytes = sizeof(struct flow_thread),
				     .visit = visit,
				     .spans = PASS_ENDS,
				     .visit_end = visit_end,
				     .leave = leave };
}

void critical_paths_release(struct critical_paths *paths)
{
	forget_flows(&paths->in_flight[0]);
	forget_flows(&paths->in_flight[1]);
}
