// SPDX-License-Identifier: BSD-2-Clause
/* OTLP: each request that the filter passes, with all the spans inside it, as a trace. */
#include "cursor/cursor.h"
#include "events/filter.h"
#include "export/exporter.h"
#include "export/otlp/requests.h"

struct otlp {
	struct tracer_exporter exporter;
	struct otlp_requests requests;
	/* It sees what the filter hides, and gets each event after the cursor's callbacks do. */
	struct subscriber subscriber;
	bool wanted; /* they added the span that is ending */
};

static bool may_be_request(void *ctx, uint32_t name_id)
{
	const struct otlp *otlp = ctx;

	return filter_passes_name(cursor_filter(otlp->exporter.cursor), name_id);
}

static int emit(void *ctx, struct bytes trace, uint32_t nr_spans)
{
	struct export_file *output = &((struct otlp *)ctx)->exporter.output;

	(void)nr_spans;
	if (buffer_append(&output->buffer, trace.pos, bytes_left(&trace)))
		return -ENOMEM;
	return output->buffer.size >= EXPORT_FULL_BYTES ? export_file_flush(output) : 0;
}

static int on_any_event(const struct tracer_event *event, void *ctx)
{
	struct otlp *otlp = ctx;
	struct tracer_exporter *exporter = &otlp->exporter;

	if (exporter->err || exporter->finished)
		return 0;
	exporter->err = event->kind == TRACER_KIND_SPAN_END
				? otlp_requests_add_span(&otlp->requests, event, otlp->wanted)
				: otlp_requests_add_event(&otlp->requests, event);
	otlp->wanted = false;
	return 0;
}

static int otlp_init(struct tracer_exporter *exporter, struct tracer_error *error)
{
	static const struct otlp_requests_ops ops = { may_be_request, emit };
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_any_event, .mark = on_any_event,
		    .user = on_any_event, .sched = on_any_event);
	struct otlp *otlp = container_of(exporter, struct otlp, exporter);

	otlp->requests = (struct otlp_requests){ exporter->cursor, &ops, .ctx = otlp };
	otlp->subscriber = (struct subscriber){ callbacks, otlp, .unfiltered = true };
	cursor_subscribe(exporter->cursor, &otlp->subscriber);
	return otlp_requests_init(&otlp->requests, error);
}

static int otlp_event(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	container_of(exporter, struct otlp, exporter)->wanted = event->kind == TRACER_KIND_SPAN_END;
	return 0;
}

static int otlp_open_span(struct tracer_exporter *exporter, const struct tracer_event *event)
{
	return otlp_requests_add_span(&container_of(exporter, struct otlp, exporter)->requests,
				      event, true);
}

static int otlp_finish(struct tracer_exporter *exporter)
{
	return otlp_requests_flush(&container_of(exporter, struct otlp, exporter)->requests);
}

static void otlp_release(struct tracer_exporter *exporter)
{
	struct otlp *otlp = container_of(exporter, struct otlp, exporter);

	subscriber_cancel(&otlp->subscriber);
	otlp_requests_release(&otlp->requests);
}

const struct export_format otlp_format = {
	.size = sizeof(struct otlp),
	.init = otlp_init,
	.event = otlp_event,
	.open_span = otlp_open_span,
	.finish = otlp_finish,
	.release = otlp_release,
};
