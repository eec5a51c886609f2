/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Gathering spans into requests, each of which is one OTLP trace.
 *
 * A span's request is the outermost of itself and the spans around it that may be one. The search
 * stops early at a span whose site has a traceparent. Children end first, so they are held, already
 * packed, until the request's end shows whether it is wanted and which trace it joins.
 */
#ifndef EXPORT_OTLP_REQUESTS_H
#define EXPORT_OTLP_REQUESTS_H

#include "base/map.h"
#include "export/otlp/messages.h"

#define OTEL_RESOURCE_VARIABLE "OTEL_RESOURCE_ATTRIBUTES"

struct otlp_requests_ops {
	bool (*may_be_request)(void *ctx, uint32_t name_id);
	/* Takes one message of otlp_put_trace(). Returns 0 or -errno. */
	int (*emit)(void *ctx, struct bytes trace, uint32_t nr_spans);
};

/* Set the members up to @is_live, and zero the rest. */
struct otlp_requests {
	struct tracer_cursor *cursor;
	const struct otlp_requests_ops *ops;
	void *ctx;
	bool is_live; /* the processes run on this machine, now */

	struct otlp_encoder encoder;
	struct map parents; /* by span id */
	size_t held_bytes;
	uint64_t nr_empty_spans;
	struct buffer trace;
};

/* Functions return 0 or -errno. Release it even if this one fails. */
int otlp_requests_init(struct otlp_requests *requests, struct tracer_error *error);
void otlp_requests_release(struct otlp_requests *requests);

/*
 * Takes a span's end in its callback, or at last the begin of one that is still open. A request is
 * emitted if any of its spans is @wanted.
 */
int otlp_requests_add_span(struct otlp_requests *requests, const struct tracer_event *event,
			   bool wanted);
/* Keeps a mark, or a long time off the CPU, for the span that its thread is in. */
int otlp_requests_add_event(struct otlp_requests *requests, const struct tracer_event *event);
/* Emits what is wanted of the requests that have not ended. */
int otlp_requests_flush(struct otlp_requests *requests);

#endif /* EXPORT_OTLP_REQUESTS_H */
