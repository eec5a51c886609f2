/* SPDX-License-Identifier: BSD-2-Clause */
/* What watch tells a fleet: metrics for Prometheus, and slow requests for an OTLP collector. */
#ifndef TELEMETRY_TELEMETRY_H
#define TELEMETRY_TELEMETRY_H

#include "telemetry/address.h"
#include "telemetry/traces.h"

struct telemetry;

struct telemetry_opts {
	union address listen;
	const char *otlp_url; /* or NULL */
};

/* Starts the publisher, and waits until it works. The program's main() calls publisher_main(). */
struct telemetry *telemetry_new(const struct telemetry_opts *opts, const struct notifier *notifier,
				struct tracer_error *error);

/* The rest accept NULL. */

/* After the cursors. It gives what is still queued a moment to go out. */
void telemetry_free(struct telemetry *telemetry);
/* Before the cursor's first poll. */
int telemetry_follow(struct telemetry *telemetry, struct tracer_cursor *cursor,
		     const struct slowness *slowness, struct tracer_error *error);
/* Call it between polls, and at least each second. It never waits. */
void telemetry_tick(struct telemetry *telemetry, size_t nr_targets);
/* As metrics_add_incident(). */
void telemetry_add_incident(struct telemetry *telemetry, const char *name, const char *span,
			    const char *op, uint64_t dur_ns);

#endif /* TELEMETRY_TELEMETRY_H */
