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
void reading_get(struct bytes *in, uint32_t nr_counters, struct counter_reading *reading);
/* Turns @then into the counts from there to @now. With no @has_then, all are unknown. */
void reading_count_to(struct counter_reading *then, bool has_then,
		      const struct counter_reading *now, uint32_t nr_counters);

#endif /* SPANS_READING_H */
