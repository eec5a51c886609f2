// SPDX-License-Identifier: BSD-2-Clause
/*
 * Nothing wakes a thread that spins, so the holder is inferred: it had lost its CPU before the
 * spin was first sampled, and had got one again when the spin was over.
 */
#include "explain/waits/spin.h"

#include <string.h>

/* The lock's own function, and one that it calls to pause. */
#define SPIN_FRAMES 2
/* For the holder to finish its work and let go. */
#define HOLD_NS (100 * NS_PER_US)

static bool names_spin_lock(const char *name)
{
	return !strcmp(name, "s_lock") ||
	       (strcasestr(name, "spin") && !strcasestr(name, "unlock") &&
		(strcasestr(name, "lock") || strcasestr(name, "delay")));
}

bool sample_spins(const struct tracer_sample *sample)
{
	const struct tracer_stack *stack = sample->user_frames;

	for (uint32_t i = 0; stack && i < min_u64(stack->nr_frames, SPIN_FRAMES); i++)
		if (stack->frames[i]->name && names_spin_lock(stack->frames[i]->name))
			return true;
	return false;
}

/* Others may have begun to spin, and been preempted unsampled; but only after the holder was. */
const struct tail_spin_holder *spin_holder(const struct preemptions *all,
					   const struct spinner *spinner)
{
	const struct preemption *first = NULL;

	for (const struct preemption *each = all->items; each < all->items + PAST_PREEMPTIONS;
	     each++)
		if (each->thread.name && each->from_ns <= spinner->first_ns &&
		    each->to_ns + HOLD_NS >= spinner->last_ns &&
		    (!first || each->from_ns < first->from_ns))
			first = each;
	return first ? &first->thread : NULL;
}
