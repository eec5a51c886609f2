// SPDX-License-Identifier: BSD-2-Clause
/* Keeping the list of subscribers, and the routes that spare most events a walk through it. */
#include "events/dispatch.h"

#define for_each_subscriber(dispatch, each)                                         \
	for (struct subscriber *each = TAILQ_FIRST(&(dispatch)->subscribers); each; \
	     each = TAILQ_NEXT(each, link))

static bool is_too_short(const struct subscriber *subscriber, const struct tracer_event *event)
{
	return event->kind == TRACER_KIND_SPAN_END && subscriber->slower_than_ns &&
	       event->span->dur_ns <= subscriber->slower_than_ns;
}

static int fan_out(const struct tracer_event *event, void *ctx)
{
	struct dispatch *dispatch = ctx;
	bool passes = filter_passes(&dispatch->filter, event), stop = false;

	for_each_subscriber(dispatch, each) {
		tracer_event_fn fn = each->by_kind[event->kind];

		if (fn && (passes || each->unfiltered) && !is_too_short(each, event))
			stop |= fn(event, each->ctx) != 0;
	}
	return stop;
}

void dispatch_to_all(struct dispatch *dispatch, const struct tracer_event *event)
{
	if (fan_out(event, dispatch))
		dispatch_end_poll(dispatch);
}

static void add_route(struct dispatch *dispatch, const struct subscriber *subscriber, size_t kind)
{
	struct route *route = &dispatch->routes[kind];

	dispatch->wants_stacks[kind] |= !subscriber->no_stacks;
	if (kind == TRACER_KIND_SPAN_END && !subscriber->no_end_fields)
		dispatch->end_fields_from_ns =
			min_u64(dispatch->end_fields_from_ns, subscriber->slower_than_ns);
	if (kind == TRACER_KIND_SPAN_END && subscriber->slower_than_ns)
		dispatch->slow_span_ns =
			min_u64(dispatch->slow_span_ns, subscriber->slower_than_ns);
	else if (route->fn || (dispatch->filter.active && !subscriber->unfiltered))
		*route = (struct route){ fan_out, dispatch };
	else
		*route = (struct route){ subscriber->by_kind[kind], subscriber->ctx };
}

static void set_routes(struct dispatch *dispatch)
{
	memset(dispatch->routes, 0, sizeof(dispatch->routes));
	memset(dispatch->wants_stacks, 0, sizeof(dispatch->wants_stacks));
	dispatch->slow_span_ns = dispatch->end_fields_from_ns = UINT64_MAX;
	for_each_subscriber(dispatch, each)
		for (size_t kind = 0; kind < NR_EVENT_KINDS; kind++)
			if (each->by_kind[kind])
				add_route(dispatch, each, kind);
}

void dispatch_subscribe(struct dispatch *dispatch, struct subscriber *subscriber)
{
	const struct tracer_callbacks *given = &subscriber->callbacks;
	const tracer_event_fn by_kind[NR_EVENT_KINDS] = {
		[TRACER_KIND_SPAN_BEGIN] = given->span_begin,
		[TRACER_KIND_SPAN_END] = given->span_end,
		[TRACER_KIND_MARK] = given->mark,
		[TRACER_KIND_USER] = given->user,
		[TRACER_KIND_COUNTER] = given->counter,
		[TRACER_KIND_FLOW_BEGIN] = given->flow_begin,
		[TRACER_KIND_FLOW_END] = given->flow_end,
		[TRACER_KIND_ALLOC] = given->alloc,
		[TRACER_KIND_LIFECYCLE] = given->lifecycle,
		[TRACER_KIND_SCHED] = given->sched,
		[TRACER_KIND_LOST] = given->lost,
	};

	for (size_t kind = 0; kind < NR_EVENT_KINDS; kind++)
		subscriber->by_kind[kind] = by_kind[kind] ? by_kind[kind] : given->other;
	/* A program from before there were these may index a table by the kind. */
	subscriber->by_kind[TRACER_KIND_SAMPLE] = given->sample;
	subscriber->by_kind[TRACER_KIND_SPAN_STATE] = given->span_state;
	if (!subscriber->dispatch)
		TAILQ_INSERT_TAIL(&dispatch->subscribers, subscriber, link);
	subscriber->dispatch = dispatch;
	set_routes(dispatch);
}

void subscriber_cancel(struct subscriber *subscriber)
{
	struct dispatch *dispatch = subscriber->dispatch;

	if (!dispatch)
		return;
	TAILQ_REMOVE(&dispatch->subscribers, subscriber, link);
	subscriber->dispatch = NULL;
	set_routes(dispatch);
}

struct subscriber *dispatch_find(const struct dispatch *dispatch, const struct subscriber_ops *ops)
{
	for_each_subscriber(dispatch, each)
		if (each->ops == ops)
			return each;
	return NULL;
}

void dispatch_record(struct dispatch *dispatch, enum record_type type, struct bytes body)
{
	for_each_subscriber(dispatch, each)
		if (each->ops && each->ops->record)
			each->ops->record(each, type, body);
}

void dispatch_batch(struct dispatch *dispatch, const struct batch_header *header,
		    struct bytes events)
{
	for_each_subscriber(dispatch, each)
		if (each->ops && each->ops->batch)
			each->ops->batch(each, header, events);
}

void dispatch_blocked(struct dispatch *dispatch, const struct blocked_thread *thread)
{
	for_each_subscriber(dispatch, each)
		if (each->ops && each->ops->blocked)
			each->ops->blocked(each, thread);
}

void dispatch_names_freed(struct dispatch *dispatch)
{
	for_each_subscriber(dispatch, each)
		if (each->ops && each->ops->names_freed)
			each->ops->names_freed(each);
}

void dispatch_polled(struct dispatch *dispatch, uint64_t delivered_ns)
{
	for_each_subscriber(dispatch, each)
		if (each->ops && each->ops->polled)
			each->ops->polled(each, delivered_ns);
}

int dispatch_init(struct dispatch *dispatch, const struct tracer_filter *filter,
		  const struct tracer_info *info, const struct names *names,
		  struct tracer_error *error)
{
	TAILQ_INIT(&dispatch->subscribers);
	set_routes(dispatch);
	return filter_init(&dispatch->filter, filter, info, names, error);
}

void dispatch_release(struct dispatch *dispatch)
{
	struct subscriber *first;

	while ((first = TAILQ_FIRST(&dispatch->subscribers))) {
		subscriber_cancel(first);
		if (first->ops && first->ops->release)
			first->ops->release(first);
	}
	filter_release(&dispatch->filter);
}
