/* SPDX-License-Identifier: BSD-2-Clause */
/* Queueing a live cursor's slow requests as OTLP traces. */
#ifndef TELEMETRY_TRACES_H
#define TELEMETRY_TRACES_H

#include "base/error.h"
#include "telemetry/board.h"

/* When a span of one cursor is slow. */
struct slowness {
	/* 0 if it has no threshold. */
	uint64_t (*threshold_ns)(void *ctx, uint32_t name_id);
	void *ctx;
};

/* It goes on until the cursor is freed, which @queue and @receipts must outlive. */
int traces_follow(struct trace_queue *queue, const struct receipts *receipts,
		  struct tracer_cursor *cursor, const struct slowness *slowness,
		  struct tracer_error *error);

#endif /* TELEMETRY_TRACES_H */
