/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The counters that need no reading, since what they count is among a thread's events. As with time
 * off the CPU, each goes to the innermost open span, which hands it to its parent when it ends.
 */
#ifndef SPANS_TALLY_H
#define SPANS_TALLY_H

#include <tracer/consumer.h>

#include "abi/stream.h"
#include "spans/reading.h"

#define TALLIES_OF_SCHEDULER (1U << TALLY_SWITCHES | 1U << TALLY_MIGRATIONS)

/* By enum tally_kind. */
struct tally {
	uint64_t counts[NR_TALLY_KINDS];
	uint32_t unknown; /* a mask */
};

/* Where a trace has them among its counters. Zeroed is nowhere. */
struct tallied {
	uint32_t counters; /* a mask */
	uint32_t bits[NR_TALLY_KINDS];
};

static inline void tally_add(struct tally *sum, const struct tally *more)
{
	for (size_t kind = 0; kind < NR_TALLY_KINDS; kind++)
		sum->counts[kind] += more->counts[kind];
	sum->unknown |= more->unknown;
}

void tallied_init(struct tallied *tallied, const struct tracer_info *info);
/* Puts @tally among the @counts that a span's readings gave, if it @has_readings. */
void tallied_put(const struct tallied *tallied, const struct tally *tally,
		 struct counter_reading *counts, bool has_readings);

#endif /* SPANS_TALLY_H */
