/* SPDX-License-Identifier: BSD-2-Clause */
/* Saying why a counter cannot be had, and what to do about it. */
#ifndef COUNTERS_REFUSAL_H
#define COUNTERS_REFUSAL_H

#include "counters/open.h"

bool machine_has_pmu(void);
/* These return -errno. For what perf_event_open() gave as @code. */
int refuse_counter(const struct counter *counter, const struct counter_target *target, int code,
		   struct tracer_error *error);
/* For a counter that exists nowhere. */
int refuse_absent(const struct counter *counter, struct tracer_error *error);
/* For a default set in which no hardware counter moves. */
int refuse_silent(struct tracer_error *error);

#endif /* COUNTERS_REFUSAL_H */
