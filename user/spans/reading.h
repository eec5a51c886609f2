/* SPDX-License-Identifier: BSD-2-Clause */
/* Counter readings, and what a span counted between two of them. */
#ifndef SPANS_READING_H
#define SPANS_READING_H

#include <tracer/common.h>

#include "abi/varint.h"

/* The running totals of a thread's counters. They compare only within an epoch. */
struct counter_reading {
	uint64_t epoch;
	uint32_t known;
	uint64_t values[TRACER_MAX_COUNTERS];
};

/* Reads what follows the site in the payload of an EVENT_COUNTER_READING. */
static inline void reading_get(struct bytes *in, uint32_t nr_counters,
			       struct counter_reading *reading)
{
	reading->epoch = varint_get(in);
	reading->known = (uint32_t)varint_get(in) & ((1U << nr_counters) - 1);
	for (uint32_t i = 0; i < nr_counters; i++)
		reading->values[i] = reading->known & 1U << i ? varint_get(in) : 0;
}

/* Turns @then into the counts from there to @now. With no @has_then, all are unknown. */
static inline void reading_count_to(struct counter_reading *then, bool has_then,
				    const struct counter_reading *now, uint32_t nr_counters)
{
	then->known = has_then && then->epoch == now->epoch ? then->known & now->known : 0;
	for (uint32_t i = 0; i < nr_counters; i++) {
		if (now->values[i] < then->values[i])
			then->known &= ~(1U << i);
		then->values[i] = then->known & 1U << i ? now->values[i] - then->values[i] : 0;
	}
}

/* Both are counts. What either does not know, the sum does not. */
static inline void reading_add(struct counter_reading *sum, const struct counter_reading *more)
{
	sum->known &= more->known;
	for (uint32_t i = 0; i < TRACER_MAX_COUNTERS; i++)
		sum->values[i] = sum->known & 1U << i ? sum->values[i] + more->values[i] : 0;
}

#endif /* SPANS_READING_H */
