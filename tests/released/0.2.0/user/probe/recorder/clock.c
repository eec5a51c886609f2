// SPDX-License-Identifier: BSD-2-Clause
/*
 * From ticks to CLOCK_MONOTONIC. A thread's event is never more than a millisecond from an anchor
 * in its buffer, so neither NTP's slewing nor a suspend matters, however long it waits there.
 */
#include "probe/recorder/clock.h"

#include "base/clocksource.h"

#define ANCHOR_TRIES 3
#define SETTLE_NS (100 * NS_PER_MS)
/* Measures of the rate agree if they are within one part in this. */
#define RATE_TOLERANCE 1024

struct anchor anchor_now(const struct process *process)
{
	/* Without the cycle counter the clock is slow to read, and is read for every event. */
	int tries = load_relaxed(process->anchor_window_ticks) ? ANCHOR_TRIES : 1;
	uint64_t narrowest = UINT64_MAX, before = ticks_now_ordered();
	struct anchor best = { 0 };

	/* An interrupt or a cache miss spoils one try, not all. */
	while (tries--) {
		uint64_t ns = monotonic_ns(), after = ticks_now_ordered();

		if (after - before <= narrowest) {
			narrowest = after - before;
			best = (struct anchor){ before + narrowest / 2, ns };
		}
		before = after;
	}
	return best;
}

uint64_t anchor_window(void)
{
#ifdef __x86_64__
	return cycle_counter_trusted() ? 1 << 21 : 0;
#else
	uint64_t ticks_per_s;

	__asm__("mrs %0, cntfrq_el0" : "=r"(ticks_per_s));
	return ticks_per_s / 1024;
#endif
}

static bool rates_agree(uint64_t a, uint64_t b)
{
	return max_u64(a, b) - min_u64(a, b) <= a / RATE_TOLERANCE;
}

void tick_rate_update(struct tick_rate *rate, struct anchor now)
{
	uint64_t ticks = now.ticks - rate->base.ticks, ns = now.ns - rate->base.ns, measured;

	if (now.ns <= rate->base.ns || !ticks || (rate->settled && ns < SETTLE_NS))
		return;
	measured = (uint64_t)(((unsigned __int128)ns << 32) / ticks);
	/* One that is far off may span a suspend. Two alike are the truth. */
	if (!rate->settled || rates_agree(measured, rate->scaled_ns) ||
	    rates_agree(measured, rate->last_measured))
		rate->scaled_ns = measured;
	rate->last_measured = measured;
	if (ns >= SETTLE_NS) {
		rate->base = now;
		rate->settled = true;
	}
}
