/* SPDX-License-Identifier: BSD-2-Clause */
/* The messages of opentelemetry/proto/trace/v1/trace.proto. Each function appends to @packer. */
#ifndef EXPORT_OTLP_MESSAGES_H
#define EXPORT_OTLP_MESSAGES_H

#include "export/otlp/conventions.h"

struct otlp_encoder {
	const struct tracer_info *info;
	/* How far the time of day has been set since the trace began; it may wrap around. */
	uint64_t clock_step_ns;
	struct otel_list resource;
	struct details details;
};

struct otlp_span {
	const struct tracer_event *event; /* its end, or its begin if it is open */
	uint64_t id;
	uint64_t parent_id; /* 0 for the request itself */
	/* From its traceparent, or NULL. If it does not @join that trace, it links to it. */
	const struct trace_context *remote;
	bool joins;
	struct bytes events; /* from otlp_put_event() */
	uint32_t nr_dropped_events;
	uint64_t nr_dropped_spans;
};

struct otlp_process {
	pid_t pid;
	const char *name; /* may be empty */
	const char *host; /* likewise */
};

/* A mark, or a thread's time off the CPU. */
void otlp_put_event(struct otlp_encoder *encoder, struct packer *packer,
		    const struct tracer_event *event);
/* It has room for a trace id. */
void otlp_put_span(struct otlp_encoder *encoder, struct packer *packer,
		   const struct otlp_span *span);
/* A TracesData, which is also an ExportTraceServiceRequest. So are several, end to end. */
void otlp_put_trace(const struct otlp_encoder *encoder, struct packer *packer,
		    const struct otlp_process *process, const uint8_t trace_id[TRACE_ID_BYTES],
		    const struct buffer *spans);

#endif /* EXPORT_OTLP_MESSAGES_H */
