/* SPDX-License-Identifier: BSD-2-Clause */
/* One OTLP/HTTP request at a time, with libcurl. */
#ifndef TELEMETRY_PUBLISHER_ENDPOINT_H
#define TELEMETRY_PUBLISHER_ENDPOINT_H

#include "base/array.h"
#include "base/error.h"

struct endpoint;

enum post_outcome {
	POST_ACCEPTED, /* but for @nr_rejected */
	POST_REJECTED,
	POST_TRY_AGAIN,
};

struct post_result {
	enum post_outcome outcome;
	uint64_t nr_rejected;
	uint64_t retry_after_ns; /* or 0 */
	char problem[400];	 /* for the log; empty if there was none */
};

/* A URL with no path gets the standard one. */
struct endpoint *endpoint_new(const char *url, struct tracer_error *error);
void endpoint_free(struct endpoint *endpoint);
struct post_result endpoint_post(struct endpoint *endpoint, const struct buffer *body);

#endif /* TELEMETRY_PUBLISHER_ENDPOINT_H */
