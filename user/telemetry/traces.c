// SPDX-License-Identifier: BSD-2-Clause
/* The subscriber that gathers slow requests. */
#include "telemetry/traces.h"

#include <stdlib.h>

#include "cursor/cursor.h"
#include "export/otlp/requests.h"
#include "telemetry/queue.h"

/*
 * A child is packed before anybody knows that its request will be slow. Leaving out the shorter
 * ones keeps that to about a hundredth of the time that they took.
 */
#define SHORTEST_CHILD_NS (50 * NS_PER_US)

struct traces {
	struct subscriber subscriber;
	struct otlp_requests requests;
	struct slowness slowness;
	struct trace_queue *queue;
	const struct receipts *receipts;
	uint64_t slow_start_ns; /* the latest of any slow span */
};

static bool may_be_request(void *ctx, uint32_t name_id)
{
	const struct slowness *slowness = &((struct traces *)ctx)->slowness;

	return slowness->threshold_ns(slowness->ctx, name_id);
}

static int emit(void *ctx, struct bytes trace, uint32_t nr_spans)
{
	struct traces *traces = ctx;

	queue_put(traces->queue, traces->receipts, trace, nr_spans);
	return 0;
}

static int on_span_end(const struct tracer_event *event, void *ctx)
{
	struct traces *traces = ctx;
	const struct tracer_span *span = event->span;
	uint64_t threshold_ns = traces->slowness.threshold_ns(traces->slowness.ctx, event->name_id);
	bool is_slow = threshold_ns && span->dur_ns > threshold_ns;

	if (is_slow)
		traces->slow_start_ns = max_u64(traces->slow_start_ns, span->start_ns);
	/* However short, it is needed if it may be around a slow one. */
	if (span->dur_ns <= SHORTEST_CHILD_NS &&
	    (span->start_ns > traces->slow_start_ns || !traces->requests.parents.size) && !is_slow)
		return 0;
	if (otlp_requests_add_span(&traces->requests, event, is_slow))
		shared_add(&traces->queue->nr_shut_out, 1);
	return 0;
}

static int on_sched(const struct tracer_event *event, void *ctx)
{
	otlp_requests_add_event(&((struct traces *)ctx)->requests, event);
	return 0;
}

static void on_polled(struct subscriber *subscriber, uint64_t delivered_ns)
{
	struct otlp_encoder *encoder =
		&container_of(subscriber, struct traces, subscriber)->requests.encoder;
	uint64_t step_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns() -
			   (encoder->info->started_at_ns - encoder->info->start_ns);

	(void)delivered_ns;
	/* The jitter of reading two clocks would move a child out of its parent. */
	if (llabs((int64_t)(step_ns - encoder->clock_step_ns)) > (int64_t)(100 * NS_PER_MS))
		encoder->clock_step_ns = step_ns;
}

static void free_traces(struct subscriber *subscriber)
{
	struct traces *traces = container_of(subscriber, struct traces, subscriber);

	otlp_requests_flush(&traces->requests);
	otlp_requests_release(&traces->requests);
	free(traces);
}

int traces_follow(struct trace_queue *queue, const struct receipts *receipts,
		  struct tracer_cursor *cursor, const struct slowness *slowness,
		  struct tracer_error *error)
{
	static const struct otlp_requests_ops requests_ops = { may_be_request, emit };
	static const struct subscriber_ops ops = { .polled = on_polled, .release = free_traces };
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_span_end, .sched = on_sched);
	struct traces *traces = calloc(1, sizeof(*traces));
	int err;

	if (!traces)
		return error_no_memory(error);
	*traces = (struct traces){
		.subscriber = { callbacks, traces, .ops = &ops },
		.requests = { cursor, &requests_ops, traces, .is_live = true },
		.slowness = *slowness,
		.queue = queue,
		.receipts = receipts,
	};
	err = otlp_requests_init(&traces->requests, error);
	if (err)
		free_traces(&traces->subscriber);
	else
		cursor_subscribe(cursor, &traces->subscriber);
	return err;
}
