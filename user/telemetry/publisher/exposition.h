/* SPDX-License-Identifier: BSD-2-Clause */
/* The board as text: OpenMetrics 1.0, or Prometheus's older format, which has no exemplars. */
#ifndef TELEMETRY_PUBLISHER_EXPOSITION_H
#define TELEMETRY_PUBLISHER_EXPOSITION_H

#include "base/array.h"
#include "telemetry/board.h"

/* Returns 0, -ENOMEM, or -EAGAIN if the board never stands still. */
int exposition_write(const struct board *board, const struct receipts *receipts, bool openmetrics,
		     struct buffer *out);

#endif /* TELEMETRY_PUBLISHER_EXPOSITION_H */
