/* SPDX-License-Identifier: BSD-2-Clause */
/* Serving /metrics, with libmicrohttpd. */
#ifndef TELEMETRY_PUBLISHER_SERVER_H
#define TELEMETRY_PUBLISHER_SERVER_H

#include "base/error.h"
#include "telemetry/board.h"

/* It runs on a thread of its own until the process ends. */
int server_start(const struct board *board, const struct receipts *receipts, int listener,
		 struct tracer_error *error);

#endif /* TELEMETRY_PUBLISHER_SERVER_H */
