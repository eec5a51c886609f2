// SPDX-License-Identifier: BSD-2-Clause
/*
 * Links flows into chains. Nothing in a trace says which work a flow brought, so this takes it to
 * be the span in which the flow ends, or else the next one on that thread.
 */
#include <stdlib.h>
#include <string.h>

#include "cursor/threads.h"
#include "explain/tail_hop.h"

/* Flows that never end must not fill memory: between one and two times this many are kept. */
#define MAX_UNDER_WAY 65536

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

static void report_journey(struct journeys *journeys, struct traveller *self,
			   const struct hop *last)
{
	const struct hop *first = last;
	struct sighting sighting = { .name = last->first_flow,
				     .journey = true,
				     .walker = &self->walker,
				     .thread_name = self->name,
				     .last = last };

	while (first->prev)
		first = first->prev;
	sighting.start_ns = first->sent_ns;
	sighting.dur_ns = sub_or_zero(max_u64(last->done_ns, last->taken_ns), first->sent_ns);
	journeys->sighted(journeys, &sighting);
}

static void put_down(struct journeys *journeys, struct traveller *self)
{
	if (self->hop && !self->hop->passed_on)
		report_journey(journeys, self, self->hop);
	hop_set(&self->hop, NULL);
}

static void take_up(struct traveller *self, struct hop *hop)
{
	hop_set(&self->hop, hop);
	hop_set(&self->recent[self->nr_recent++ % RECENT_HOPS], hop);
}

static void link_span(struct journeys *journeys, const char *span, const struct hop *hop)
{
	if (journeys->linked)
		journeys->linked(journeys, span, hop->first_flow);
}

static void flow_begins(struct journeys *journeys, struct traveller *self,
			const struct tracer_event *event)
{
	const char *name = walk_name(&journeys->walk, event);
	struct hop *hop;

	/* The first flow again is new work, unless it links one poll of a task to the next. */
	if (self->hop && name == self->hop->first_flow &&
	    (name != self->hop->flow || self->finished))
		put_down(journeys, self);
	if (self->hop && self->hop->length == TAIL_MAX_HOPS) {
		journeys->given_up++;
		put_down(journeys, self);
	}
	if (journeys->under_way[0].size >= MAX_UNDER_WAY) {
		journeys->given_up += journeys->under_way[1].size;
		forget_flows(&journeys->under_way[1]);
		journeys->under_way[1] = journeys->under_way[0];
		journeys->under_way[0] = (struct map){ 0 };
	}
	hop_put(map_remove(&journeys->under_way[0], event->flow_id));
	hop = malloc(sizeof(*hop));
	if (!hop || map_put(&journeys->under_way[0], event->flow_id, hop)) {
		free(hop);
		journeys->walk.store->out_of_memory = true;
		return;
	}
	*hop = (struct hop){ .prev = hop_get(self->hop),
			     .first_flow = self->hop ? self->hop->first_flow : name,
			     .flow = name,
			     .refs = 1,
			     .length = self->hop ? self->hop->length + 1 : 1,
			     .sender = self->walker.serial,
			     .sender_tid = self->walker.tid,
			     .sent_ns = event->ts_ns,
			     .sender_off_ns = self->off_ns };
	if (self->hop)
		self->hop->passed_on = true;
	for (uint32_t i = 0; !self->hop && i < walker_frames(&self->walker); i++)
		link_span(journeys, self->walker.frames[i].name, hop);
}

/* The hop by which the chain of @last left this thread, if a span from then is still open. */
static const struct hop *departure(const struct traveller *self, const struct hop *last)
{
	for (const struct hop *hop = last; hop && self->walker.depth; hop = hop->prev)
		if (hop->sender == self->walker.serial)
			return hop->receiver != hop->sender &&
					       self->walker.frames[0].start_ns <= hop->sent_ns
				       ? hop
				       : NULL;
	return NULL;
}

static void add_detour(const struct journeys *journeys, struct traveller *self,
		       const struct hop *first, struct hop *last, uint64_t back_ns)
{
	struct detour *detour = &self->detours[self->nr_detours % RECENT_DETOURS];
	struct detour *previous = &self->detours[(self->nr_detours - 1) % RECENT_DETOURS];

	/* A thread that mostly ran meanwhile was held up by its own work, not by this. */
	if (journeys->walk.info->origin != TRACER_ORIGIN_SELF &&
	    self->off_ns - first->sender_off_ns < sub_or_zero(back_ns, first->sent_ns) / 2)
		return;
	if (self->nr_detours && previous->first == first)
		detour = previous;
	else
		self->nr_detours++;
	hop_set(&detour->last, last);
	detour->first = first;
	detour->back_ns = back_ns;
}

static void flow_returns(struct journeys *journeys, struct traveller *self, const struct hop *first,
			 struct hop *hop)
{
	hop->returned = true;
	add_detour(journeys, self, first, hop, hop->taken_ns);
	if (!first->prev) {
		report_journey(journeys, self, hop);
	} else if (self->hop && self->hop->first_flow == hop->first_flow) {
		/* It called on another thread in the middle of its own hop, which goes on. */
		hop->base = self->hop->base;
		hop->span = self->hop->span;
		take_up(self, hop);
	}
}

static void flow_ends(struct journeys *journeys, struct traveller *self,
		      const struct tracer_event *event)
{
	struct hop *hop = map_remove(&journeys->under_way[0], event->flow_id);
	const struct walker *walker = &self->walker;
	const struct hop *first;

	hop = hop ?: map_remove(&journeys->under_way[1], event->flow_id);
	if (!hop) {
		put_down(journeys, self);
		self->last_taken_ns = event->ts_ns;
		return;
	}
	hop->receiver = walker->serial;
	hop->taken_ns = max_u64(event->ts_ns, hop->sent_ns);
	first = departure(self, hop);
	if (first) {
		flow_returns(journeys, self, first, hop);
	} else {
		put_down(journeys, self);
		/* A span that was open at the flow before is the thread's loop, not this work. */
		while (hop->base < walker_frames(walker) &&
		       walker->frames[hop->base].start_ns <= self->last_taken_ns)
			hop->base++;
		if (hop->base < walker_frames(walker))
			hop->span = walker->frames[hop->base].name;
		self->last_taken_ns = event->ts_ns;
		self->finished = false;
		take_up(self, hop);
	}
	hop_put(hop);
}

/* Work that comes back with no flow shows in who wakes the thread that sent it. */
static void resumes(struct journeys *journeys, struct traveller *self,
		    const struct tracer_event *event)
{
	const struct tracer_off_cpu *off = &event->sched->off_cpu;
	struct traveller *waker =
		(struct traveller *)walk_find(&journeys->walk, event->sched->waker.tid);
	uint64_t woken_ns = sub_or_zero(event->ts_ns, off->run_queue_ns);

	self->off_ns += off->blocked_ns + off->run_queue_ns + off->unknown_ns;
	for (uint64_t i = 0; waker && i < min_u64(waker->nr_recent, RECENT_HOPS); i++) {
		struct hop *hop = waker->recent[(waker->nr_recent - 1 - i) % RECENT_HOPS];
		const struct hop *first;

		if (hop->taken_ns > woken_ns)
			continue;
		first = departure(self, hop);
		if (first && (!hop->done_ns || hop->done_ns + off->blocked_ns >= woken_ns))
			add_detour(journeys, self, first, hop, woken_ns);
		break;
	}
}

static void span_begins(struct journeys *journeys, struct traveller *self,
			const struct tracer_event *event)
{
	if (!self->hop || self->walker.depth > self->hop->base)
		return;
	if (self->finished)
		put_down(journeys, self);
	else
		self->hop->span = walk_name(&journeys->walk, event);
}

static void span_ends(struct journeys *journeys, struct traveller *self,
		      const struct tracer_event *event)
{
	const struct tracer_span *span = event->span;
	struct hop *hop = self->hop;
	struct sighting sighting = { .name = walk_name(&journeys->walk, event),
				     .start_ns = span->start_ns,
				     .dur_ns = span->dur_ns,
				     .walker = &self->walker,
				     .thread_name = event->thread->name };

	/* The flow ended in a span whose begin is missing, and that may have been its work. */
	if (span->status == TRACER_SPAN_NO_BEGIN && hop && !hop->span)
		hop_set(&self->hop, NULL);
	if (span->status == TRACER_SPAN_NO_BEGIN || !self->walker.depth)
		return;
	if (span->status == TRACER_SPAN_COMPLETE)
		journeys->sighted(journeys, &sighting);
	if (!hop || self->walker.depth - 1 > hop->base)
		return;
	if (span->status != TRACER_SPAN_COMPLETE) {
		hop_set(&self->hop, NULL);
	} else if (self->walker.depth - 1 < hop->base) {
		put_down(journeys, self);
	} else {
		hop->done_ns = event->ts_ns;
		/* One that lay mostly before the flow's end only fetched the work. */
		self->finished = hop->returned ||
				 sub_or_zero(hop->taken_ns, span->start_ns) <= span->dur_ns / 2;
		link_span(journeys, sighting.name, hop);
	}
}

static void visit(struct walk *walk, struct walker *walker, const struct tracer_event *event)
{
	struct journeys *journeys = container_of(walk, struct journeys, walk);
	struct traveller *self = container_of(walker, struct traveller, walker);

	if (journeys->observe)
		journeys->observe(journeys, walker, event);
	if (self->gap_count != thread_gap_count(event->thread)) {
		self->gap_count = thread_gap_count(event->thread);
		hop_set(&self->hop, NULL);
	}
	switch (event->kind) {
	case TRACER_KIND_SPAN_BEGIN:
		span_begins(journeys, self, event);
		break;
	case TRACER_KIND_SPAN_END:
		span_ends(journeys, self, event);
		break;
	case TRACER_KIND_FLOW_BEGIN:
		flow_begins(journeys, self, event);
		break;
	case TRACER_KIND_FLOW_END:
		strncpy(self->name, event->thread->name, sizeof(self->name) - 1);
		flow_ends(journeys, self, event);
		break;
	case TRACER_KIND_SCHED:
		if (event->sched->kind == TRACER_SCHED_RESUMED)
			resumes(journeys, self, event);
		else if (event->sched->kind == TRACER_SCHED_BLOCKED && self->finished)
			put_down(journeys, self);
		break;
	case TRACER_KIND_LOST:
		hop_set(&self->hop, NULL);
		break;
	default:
		break;
	}
}

static void leave(struct walk *walk, struct walker *walker)
{
	struct journeys *journeys = container_of(walk, struct journeys, walk);
	struct traveller *self = container_of(walker, struct traveller, walker);

	if (journeys->left)
		journeys->left(journeys, walker);
	if (self->hop && (self->hop->done_ns || !self->hop->span))
		put_down(journeys, self);
	hop_put(self->hop);
	for (size_t i = 0; i < RECENT_HOPS; i++)
		hop_put(self->recent[i]);
	for (size_t i = 0; i < RECENT_DETOURS; i++)
		hop_put(self->detours[i].last);
}

void journeys_init(struct journeys *journeys, struct store *store)
{
	journeys->walk = (struct walk){ .store = store,
					.walker_bytes = sizeof(struct traveller),
					.visit = visit,
					.leave = leave };
}

void journeys_release(struct journeys *journeys)
{
	forget_flows(&journeys->under_way[0]);
	forget_flows(&journeys->under_way[1]);
}
