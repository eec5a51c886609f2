/* SPDX-License-Identifier: BSD-2-Clause */
/* Taking the events of async spans, and delivering their begins, states and ends. */
#ifndef SPANS_ASYNC_PAIRING_H
#define SPANS_ASYNC_PAIRING_H

#include "abi/async.h"
#include "spans/spans.h"

/* The event of a site for which site_is_async(). */
struct async_event {
	const struct site *site;
	uint64_t id;
	uint64_t steps; /* enum async_step */
	uint64_t age_ns;
	struct bytes fields;
};

/* Returns false if @payload is malformed. */
bool async_event_get(const struct site *site, const struct bytes *payload,
		     struct async_event *event);
enum step_result async_step(struct spans *spans, struct thread_spans *thread,
			    const struct async_event *event);
/* A step that gives up the async spans of the thread's process which have @name (NULL: any). */
bool async_unwind(struct spans *spans, struct thread_spans *thread, const struct interned *name,
		  enum tracer_span_status status);
/* Decodes the fields that it has so far into @event. */
void async_add_fields(struct spans *spans, const struct async_span *async,
		      struct tracer_event *event);
/* As tracer_cursor_open_spans(), for one span. Returns nonzero if @fn did. */
int async_list_open(struct spans *spans, const struct tracer_thread *thread,
		    const struct async_span *async, tracer_event_fn fn, void *ctx);

#endif /* SPANS_ASYNC_PAIRING_H */
