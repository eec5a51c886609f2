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

bool waits_for_gil(const struct tracer_sched *sched);
/* Whether it is that of a wait on a condition with a time limit. It may be NULL. */
bool stack_has_timeout(const char *user_stack);
/* Whether the span of @event is a request or a call that is meant to wait until there is work. */
bool waits_for_work(const struct tracer_event *event);

#endif /* EXPLAIN_WAITS_PURPOSE_H */
