/* SPDX-License-Identifier: BSD-2-Clause */
/* What a block was for, which its system call does not tell. */
#ifndef EXPLAIN_WAITS_PURPOSE_H
#define EXPLAIN_WAITS_PURPOSE_H

#include "explain/tail.h"

#define PAST_DISK_WAITS 16

/* A thread's latest waits for a disk. */
struct disk_waits {
	struct {
		uint64_t from_ns;
		uint64_t to_ns;
	} items[PAST_DISK_WAITS];
	uint8_t next;
};

/* @span is the innermost that the thread was in, or NULL. */
enum tail_purpose purpose_of_block(const struct tracer_sched *sched, const struct tail_path *span);
/* Whether a span's name says that all of it is a wait for a lock, as "lock-wait" does. */
bool names_lock_wait(const char *name);
/* Whether it, or a span around it, is a garbage collection by its name. */
bool span_collects_garbage(const struct tail_path *span);

/* Takes the thread's TRACER_SCHED_RESUMED events. */
void disk_waits_note(struct disk_waits *waits, const struct tracer_event *event);
bool disk_waits_cover_most(const struct disk_waits *waits, uint64_t from_ns, uint64_t to_ns);

#endif /* EXPLAIN_WAITS_PURPOSE_H */
