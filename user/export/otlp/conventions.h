/* SPDX-License-Identifier: BSD-2-Clause */
/* What OpenTelemetry's semantic conventions and W3C Trace Context make of a span's fields. */
#ifndef EXPORT_OTLP_CONVENTIONS_H
#define EXPORT_OTLP_CONVENTIONS_H

#include "export/otlp/attributes.h"

#define TRACEPARENT_FIELD "traceparent"
#define TRACE_ID_BYTES 16
#define SPAN_ID_BYTES 8

/* OTLP's numbers. */
enum span_kind {
	SPAN_KIND_INTERNAL = 1,
	SPAN_KIND_SERVER = 2,
	SPAN_KIND_CLIENT = 3,
};

struct trace_context {
	uint8_t trace_id[TRACE_ID_BYTES];
	uint8_t parent_id[SPAN_ID_BYTES];
	uint8_t flags;
};

enum span_kind span_kind_of(const char *name);
/* Returns false unless the span has a valid traceparent. */
bool trace_context_of(const struct tracer_event *event, struct trace_context *context);
/* For a request on a socket, whose fields are @to's taken. Returns whether it failed. */
bool put_socket_conventions(const struct attributes *to, enum span_kind kind);

#endif /* EXPORT_OTLP_CONVENTIONS_H */
