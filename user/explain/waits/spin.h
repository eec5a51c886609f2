/* SPDX-License-Identifier: BSD-2-Clause */
/* Spinning on a lock, and the holder that had lost its CPU. */
#ifndef EXPLAIN_WAITS_SPIN_H
#define EXPLAIN_WAITS_SPIN_H

#include "explain/tail.h"

#define PAST_PREEMPTIONS 64

/* A thread's run of CPU samples in a spin lock. Zero while there is none. */
struct spinner {
	uint64_t first_ns;
	uint64_t last_ns;
};

struct preemption {
	struct tail_spin_holder thread;
	uint64_t from_ns;
	uint64_t to_ns;
};

/* The latest of any thread that may hold a spin lock: a ring. Zeroed is empty. */
struct preemptions {
	struct preemption items[PAST_PREEMPTIONS];
	uint8_t next;
};

bool sample_spins(const struct tracer_sample *sample);

static inline void preemptions_add(struct preemptions *all, struct preemption preemption)
{
	all->items[all->next++ % PAST_PREEMPTIONS] = preemption;
}

/* For a spin that has just ended. NULL if no thread was preempted for all of it. */
const struct tail_spin_holder *spin_holder(const struct preemptions *all,
					   const struct spinner *spinner);

#endif /* EXPLAIN_WAITS_SPIN_H */
