/* SPDX-License-Identifier: BSD-2-Clause */
/* Handing events to a cursor's subscribers, and counting them against the budget of a poll. */
#ifndef EVENTS_DISPATCH_H
#define EVENTS_DISPATCH_H

#include "base/util.h"
#include "events/filter.h"
#include "events/sites.h"
#include "events/subscriber.h"

/* The callback of a kind's only subscriber, one that calls several, or NULL. */
struct route {
	tracer_event_fn fn;
	void *ctx;
};

struct dispatch {
	struct route routes[NR_EVENT_KINDS];
	/* The end of a longer span has subscribers besides its route: see dispatch_to_all(). */
	uint64_t slow_span_ns;
	uint64_t end_fields_from_ns; /* nobody reads the fields at the end of a shorter span */
	bool wants_stacks[NR_EVENT_KINDS];
	TAILQ_HEAD(, subscriber) subscribers;
	struct filter filter;

	/* The poll in progress. */
	size_t consumed;
	size_t budget; /* a callback that asks to stop brings it down to @consumed */
	uint32_t late; /* TRACER_EVENT_LATE or 0 */
	struct tracer_field fields[EVENT_MAX_FIELDS];
};

/* @dispatch is zeroed, and is to be released even on failure. */
int dispatch_init(struct dispatch *dispatch, const struct tracer_filter *filter,
		  const struct tracer_info *info, const struct names *names,
		  struct tracer_error *error);
void dispatch_release(struct dispatch *dispatch);
/* Call it again after changing a subscriber, which keeps its place. */
void dispatch_subscribe(struct dispatch *dispatch, struct subscriber *subscriber);
struct subscriber *dispatch_find(const struct dispatch *dispatch, const struct subscriber_ops *ops);

/* These call that member of each struct subscriber_ops. */
void dispatch_record(struct dispatch *dispatch, enum record_type type, struct bytes body);
void dispatch_batch(struct dispatch *dispatch, const struct batch_header *header,
		    struct bytes events);
void dispatch_blocked(struct dispatch *dispatch, const struct blocked_thread *thread);
void dispatch_names_freed(struct dispatch *dispatch);
void dispatch_polled(struct dispatch *dispatch, uint64_t delivered_ns);

/* Delivers an event without the short cut of its route. */
void dispatch_to_all(struct dispatch *dispatch, const struct tracer_event *event);

static inline bool dispatch_wants(const struct dispatch *dispatch, enum tracer_event_kind kind)
{
	return dispatch->routes[kind].fn;
}

/* Counts an event as consumed, and says whether anybody wants it. */
static inline bool dispatch_consume(struct dispatch *dispatch, enum tracer_event_kind kind)
{
	dispatch->consumed++;
	return dispatch_wants(dispatch, kind);
}

static inline void dispatch_end_poll(struct dispatch *dispatch)
{
	dispatch->budget = dispatch->consumed;
}

/* What all kinds of event have. */
static inline struct tracer_event dispatch_make_event(const struct dispatch *dispatch,
						      enum tracer_event_kind kind,
						      const struct tracer_thread *thread,
						      uint64_t ts_ns, const struct interned *name)
{
	return (struct tracer_event){ .kind = kind,
				      .flags = dispatch->late,
				      .ts_ns = ts_ns,
				      .thread = thread,
				      .name = name->text,
				      .name_id = name->id,
				      .fields = dispatch->fields };
}

/* Its kind is wanted. */
static inline void dispatch_event(struct dispatch *dispatch, const struct tracer_event *event)
{
	const struct route *route = &dispatch->routes[event->kind];

	if (route->fn(event, route->ctx))
		dispatch_end_poll(dispatch);
}

/* The same two for the end of a span, whose duration says who may want it. */
static inline bool dispatch_consume_end(struct dispatch *dispatch, uint64_t dur_ns)
{
	return dispatch_consume(dispatch, TRACER_KIND_SPAN_END) || dur_ns > dispatch->slow_span_ns;
}

static inline void dispatch_end(struct dispatch *dispatch, const struct tracer_event *event)
{
	if (unlikely(event->span->dur_ns > dispatch->slow_span_ns))
		dispatch_to_all(dispatch, event);
	else
		dispatch_event(dispatch, event);
}

#endif /* EVENTS_DISPATCH_H */
