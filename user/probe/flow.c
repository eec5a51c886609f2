// SPDX-License-Identifier: BSD-2-Clause
/*
 * Flow ids. Each thread counts up from a random place, so that they are unique among threads and
 * processes with nothing shared.
 */
#include "probe/flow.h"

#include "probe/object.h"
#include "probe/thread_buffer.h"

static THREAD_LOCAL uint64_t last_id;

static uint64_t mix(uint64_t value)
{
	value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9ULL;
	value = (value ^ (value >> 27)) * 0x94d049bb133111ebULL;
	return value ^ (value >> 31);
}

uint64_t tracer__new_flow(void)
{
	if (process_paused(this_process()))
		return 0;
	/* The top bit is left clear so that counting never wraps to 0. */
	if (!last_id)
		last_id = mix(mix(ticks_now() ^ (uintptr_t)&last_id) + (uint64_t)thread_id()) >> 1;
	/* Atomic for the sake of signal handlers. */
	return __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
}

void flows_after_fork(void)
{
	last_id = 0;
}
