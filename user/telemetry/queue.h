/* SPDX-License-Identifier: BSD-2-Clause */
/* The board's ring of traces, with one writer and one reader. */
#ifndef TELEMETRY_QUEUE_H
#define TELEMETRY_QUEUE_H

#include "abi/varint.h"
#include "base/array.h"
#include "telemetry/board.h"

struct trace_batch {
	struct buffer body;
	uint64_t nr_spans;
	uint64_t end; /* the tail, once this is dealt with */
	bool has_more;
};

/* Counts the spans as shut out if there is no room. */
void queue_put(struct trace_queue *queue, const struct receipts *receipts, struct bytes trace,
	       uint32_t nr_spans);
/* Copies the oldest traces, which stay in the queue. Returns false if there are none. */
bool queue_peek(const struct trace_queue *queue, const struct receipts *receipts,
		struct trace_batch *batch);
/* The spans that are in the queue. */
uint64_t queue_nr_waiting(const struct trace_queue *queue, const struct receipts *receipts);

#endif /* TELEMETRY_QUEUE_H */
