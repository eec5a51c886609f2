/* SPDX-License-Identifier: BSD-2-Clause */
/* Decoding the program's events that take no time: marks, counters, flows and allocations. */
#ifndef CURSOR_MOMENTS_H
#define CURSOR_MOMENTS_H

#include "spans/spans.h"

/* Delivers an event of @site. Returns false, and delivers nothing, if @payload is malformed. */
bool moment_decode(struct spans *spans, const struct thread_spans *thread, const struct site *site,
		   enum tracer_event_kind kind, const struct bytes *payload);

#endif /* CURSOR_MOMENTS_H */
