// SPDX-License-Identifier: BSD-2-Clause
/*
 * The ids of flows and async spans. Each thread counts up from a random place, so that they are
 * unique among threads and processes with nothing shared.
 */
#include "probe/flow.h"

#include "abi/async.h"
#include "probe/object.h"
#include "probe/thread_buffer.h"

static THREAD_LOCAL uint64_t last_id;

static uint64_t mix(uint64_t value)
{
	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ (value >> 27)) * 0x94d049bb133111ebULL;
	return value ^ (value >> 31);
}

static inline uint64_t next_id(void)
{
	uint64_t step = 1;

	/* The top bit is left clear so that counting never wraps to 0. */
	if (unlikely(!last_id))
		last_id = mix(mix(ticks_now() ^ (uintptr_t)&last_id) + (uint64_t)thread_id()) >> 1;
		/* Atomic for the sake of signal handlers, for which one instruction needs no bus
		 * lock. */
#ifdef __x86_64__
	__asm__("xaddq %0, %1" : "+r"(step), "+m"(last_id));
	return step + 1;
#else
	return __atomic_add_fetch(&last_id, step, __ATOMIC_RELAXED);
#endif
}

uint64_t tracer__new_flow(void)
{
	return process_paused(this_process()) ? 0 : next_id();
}

uint64_t tracer__new_async(void)
{
	const uint64_t top = 1ULL << ASYNC_OWN_ID_BIT;

	return process_paused(this_process()) ? 0 : top | (next_id() & (top - 1));
}

void flows_after_fork(void)
{
	last_id = 0;
}
