/* SPDX-License-Identifier: BSD-2-Clause */
/* From cycle counts to CLOCK_MONOTONIC, by anchors: readings of both at one moment. */
#ifndef PROBE_RECORDER_CLOCK_H
#define PROBE_RECORDER_CLOCK_H

#include "probe/producer.h"

/* The cycle counter and CLOCK_MONOTONIC at one moment. */
struct anchor {
	uint64_t ticks;
	uint64_t ns;
};

struct tick_rate {
	struct anchor base;
	uint64_t scaled_ns;	/* ns in 2^32 ticks */
	uint64_t last_measured; /* the last measure, if it was too far off to believe */
	bool settled;
};

struct anchor anchor_now(const struct process *process);
/* How long one anchor serves, in ticks: 0 where the cycle counter cannot be trusted. */
uint64_t anchor_window(void);
void tick_rate_update(struct tick_rate *rate, struct anchor now);

static inline uint64_t anchor_convert(struct anchor anchor, const struct tick_rate *rate,
				      uint64_t ticks)
{
	__int128 scaled = (__int128)(int64_t)(ticks - anchor.ticks) * (int64_t)rate->scaled_ns;

	return anchor.ns + (uint64_t)(scaled >> 32);
}

#endif /* PROBE_RECORDER_CLOCK_H */
