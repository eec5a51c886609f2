/* SPDX-License-Identifier: BSD-2-Clause */
/* The cycle counter that stamps the events in a thread buffer. */
#ifndef ABI_TICKS_H
#define ABI_TICKS_H

#include <stdint.h>

/* Not ordered against the code around it: a barrier would cost as much again. */
static inline uint64_t ticks_now(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	uint64_t ticks;

	__asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#endif
}

/* For comparing the counter with a clock. */
static inline uint64_t ticks_now_ordered(void)
{
#ifdef __x86_64__
	__asm__ __volatile__("lfence" ::: "memory");
#else
	__asm__ __volatile__("isb" ::: "memory");
#endif
	return ticks_now();
}

#endif /* ABI_TICKS_H */
