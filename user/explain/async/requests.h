/* SPDX-License-Identifier: BSD-2-Clause */
/* The async spans that an explanation may name, with their fields. */
#ifndef EXPLAIN_ASYNC_REQUESTS_H
#define EXPLAIN_ASYNC_REQUESTS_H

#include "explain/async/tracker.h"

/* Finds or adds the one of a tracked_span.serial, to be filled in. NULL for 0, or past a limit. */
struct tail_request *request_get(struct store *store, uint64_t serial);
/* The same for a span that is not known yet. */
struct tail_request *request_new(struct store *store);
/* NULL if nobody has asked for it. */
struct tail_request *request_find(const struct store *store, uint64_t serial);
/* From its begin or its end. */
void request_fill(struct store *store, struct tail_request *request,
		  const struct tracked_span *span, const struct tracer_event *event);
/* A copy of any span that has ended or is open, or NULL if there are too many. */
const struct tail_request *request_of_span(struct store *store, const struct tracer_event *event);
void request_add_fields(struct store *store, struct tail_request *request,
			const struct tracer_field *fields, uint32_t count);

#endif /* EXPLAIN_ASYNC_REQUESTS_H */
