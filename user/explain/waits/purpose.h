/* SPDX-License-Identifier: BSD-2-Clause */
/* What a block was for, which its system call does not tell. */
#ifndef EXPLAIN_WAITS_PURPOSE_H
#define EXPLAIN_WAITS_PURPOSE_H

#include "explain/tail.h"

/* @span is the innermost that the thread was in, or NULL. */
enum tail_purpose purpose_of_block(const struct tracer_sched *sched, const struct tail_path *span);
/* Whether a span's name says that all of it is a wait for a lock, as "lock-wait" does. */
bool names_lock_wait(const char *name);
/* By the name of the thread, of its span or of one around that. */
bool collects_garbage(const char *thread, const struct tail_path *span);

/* The category that a picture has a wait in, where the system call's would mislead. */
static inline enum time_category drawn_category(enum time_category category,
						enum tail_purpose purpose)
{
	if (category == TIME_IO && purpose == TAIL_FOR_LOCK)
		return TIME_FUTEX;
	return time_category_root(category) == TIME_BLOCKED && purpose == TAIL_FOR_TIMER
		       ? TIME_SLEEP
		       : category;
}

#endif /* EXPLAIN_WAITS_PURPOSE_H */
