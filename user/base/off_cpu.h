/* SPDX-License-Identifier: BSD-2-Clause */
/* Adding up time off the CPU. */
#ifndef BASE_OFF_CPU_H
#define BASE_OFF_CPU_H

#include <tracer/event.h>

#define NR_WAITS (TRACER_WAIT_PROBE + 1)

_Static_assert(NR_WAITS <= TRACER_MAX_WAITS, "struct tracer_off_cpu cannot grow");

static inline void off_cpu_add(struct tracer_off_cpu *sum, const struct tracer_off_cpu *more)
{
	sum->run_queue_ns += more->run_queue_ns;
	sum->throttled_ns += more->throttled_ns;
	sum->blocked_ns += more->blocked_ns;
	for (size_t i = 0; i < TRACER_MAX_WAITS; i++)
		sum->blocked_by_ns[i] += more->blocked_by_ns[i];
	sum->unknown_ns += more->unknown_ns;
}

#endif /* BASE_OFF_CPU_H */
