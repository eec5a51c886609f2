/* SPDX-License-Identifier: BSD-2-Clause */
/* Taking the events of async spans, and delivering their begins and ends. */
#ifndef SPANS_ASYNC_PAIRING_H
#define SPANS_ASYNC_PAIRING_H

#include "spans/spans.h"

/* The event of a site for which site_is_async(). */
struct async_event {
	const struct site *site;
	uint64_t id;
	struct bytes fields;
};

/* Returns false if @payload has no id. */
bool async_event_get(const struct site *site, struct bytes payload, struct async_event *event);
enum step_result async_step(struct spans *spans, struct thread_spans *thread,
			    const struct async_event *event);
/* A step that gives up the async spans of the thread's process which have @name (NULL: any). */
bool async_unwind(struct spans *spans, struct thread_spans *thread, const struct interned *name,
		  enum tracer_span_status status);

#endif /* SPANS_ASYNC_PAIRING_H */
