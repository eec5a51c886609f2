/* SPDX-License-Identifier: BSD-2-Clause */
/* Decoding the program's events that take no time: marks, counters, flows and allocations. */
#ifndef CURSOR_MOMENTS_H
#define CURSOR_MOMENTS_H

#include "events/dispatch.h"

/*
 * Completes @event, one of @site, and delivers it. Returns false, and delivers nothing, if @payload
 * is malformed.
 */
bool moment_decode(struct dispatch *dispatch, struct names *names, const struct site *site,
		   struct bytes payload, struct tracer_event event);

#endif /* CURSOR_MOMENTS_H */
