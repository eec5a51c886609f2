/* SPDX-License-Identifier: BSD-2-Clause */
/* Emptying the queue of traces into the collector, with OTLP's retries. */
#ifndef TELEMETRY_PUBLISHER_SENDER_H
#define TELEMETRY_PUBLISHER_SENDER_H

#include "base/error.h"
#include "telemetry/board.h"

struct sender;

/* Once @stop_fd is readable, what is left gets one more try. */
struct sender *sender_new(const struct board *board, struct receipts *receipts, int stop_fd,
			  const struct notifier *notifier, struct tracer_error *error);
/* For pthread_create(). It frees the sender as it ends. */
void *sender_run(void *sender);

/* How long to wait after @nr_failures in a row, from 1. @chance is from 0 to 1. */
uint64_t retry_delay_ns(unsigned int nr_failures, uint64_t retry_after_ns, double chance);

#endif /* TELEMETRY_PUBLISHER_SENDER_H */
