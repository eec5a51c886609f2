/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The states that each open async span has been in, for a timeline to draw within it. Only its end
 * tells whether it passes the filter, so they are gathered from the cursor, unfiltered.
 */
#ifndef EXPORT_ASYNC_STATES_H
#define EXPORT_ASYNC_STATES_H

#include "cursor/async_map.h"
#include "events/subscriber.h"
#include "export/details.h"

/* Zero it, then call async_states_start(). */
struct async_states {
	struct subscriber subscriber;
	struct async_map spans;
	size_t nr_changes;
};

struct async_slice {
	const char *name;
	uint64_t start_ns;
	uint64_t end_ns;
	const struct details *details; /* or NULL */
};

void async_states_start(struct async_states *states, struct tracer_cursor *cursor);
/* Calls @fn with each slice of the span of @event, in order, and forgets them. */
void async_states_take(struct async_states *states, const struct tracer_event *event,
		       void (*fn)(const struct async_slice *slice, void *ctx), void *ctx);
void async_states_release(struct async_states *states);

/* A timeline draws a span at its end. */
static inline bool is_never_drawn(const struct tracer_event *event)
{
	return event->kind == TRACER_KIND_SPAN_BEGIN ||
	       (event->kind == TRACER_KIND_SPAN_END &&
		event->span->status == TRACER_SPAN_WITHDRAWN);
}

/* Whether a timeline draws it on a track of its own. */
static inline bool is_async_slice(const struct tracer_event *event)
{
	return event_is_span(event) && event->span->async &&
	       event->span->status != TRACER_SPAN_NO_BEGIN;
}

#endif /* EXPORT_ASYNC_STATES_H */
