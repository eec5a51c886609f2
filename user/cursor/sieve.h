/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Passing over async spans, for one who reads a recording again and knows which it wants. A span is
 * known by its ordinal: decoder.nr_async_events as it is while the span begins. An event of any
 * other costs a fraction of one that is paired, and is delivered to nobody.
 */
#ifndef CURSOR_SIEVE_H
#define CURSOR_SIEVE_H

#include "spans/async_pairing.h"

#define SIEVE_BITS (1U << 23)

/* Set @shift, and zero the rest. In a long recording, neighbours share a bit and pass together. */
struct sieve {
	uint32_t shift;
	uint64_t words[SIEVE_BITS / 64];
};

static inline uint32_t sieve_shift(uint64_t nr_events)
{
	uint32_t shift = 0;

	while (nr_events >> shift >= SIEVE_BITS)
		shift++;
	return shift;
}

static inline void sieve_add(struct sieve *sieve, uint64_t ordinal)
{
	uint64_t bit = (ordinal >> sieve->shift) % SIEVE_BITS;

	sieve->words[bit / 64] |= 1ULL << bit % 64;
}

static inline bool sieve_has(const struct sieve *sieve, uint64_t ordinal)
{
	uint64_t bit = (ordinal >> sieve->shift) % SIEVE_BITS;

	return sieve->words[bit / 64] >> bit % 64 & 1;
}

/* Whether the event in hand, which begins no span that is wanted, can be left unread. */
static inline bool sieve_drops(struct spans *spans, struct thread_spans *thread)
{
	if (!TAILQ_EMPTY(&spans->async.open) || thread->stack.nr_runs ||
	    thread->sched.state != STATE_RUNNING)
		return false;
	thread->async_end_counted = false;
	thread->async_stage = 0;
	thread->stack.sieved_ns = thread->now_ns;
	spans->dispatch->consumed++;
	return true;
}

/* The event of a span that is not wanted must still end the run of one that is. */
static inline void sieve_strip(const struct spans *spans, struct thread_spans *thread,
			       struct async_event *event, bool wanted)
{
	if ((event->steps & ASYNC_BEGIN && wanted) ||
	    async_find(&spans->async, thread->public.pid, event->id))
		return;
	event->steps = (event->steps & ~(uint64_t)ASYNC_BEGIN) | ASYNC_IF_OPEN;
	if (thread->sched.state == STATE_RUNNING)
		thread->stack.sieved_ns = thread->now_ns;
}

#endif /* CURSOR_SIEVE_H */
