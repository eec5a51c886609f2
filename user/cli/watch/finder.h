/* SPDX-License-Identifier: BSD-2-Clause */
/* Looking for the processes that are to be watched, as they come and go. */
#ifndef CLI_WATCH_FINDER_H
#define CLI_WATCH_FINDER_H

#include "base/map.h"
#include "target/selector.h"

/* Set the members up to @follow, and zero the rest. */
struct finder {
	struct tracer_cursor *cursor;
	struct selector selector;
	bool follow; /* the cursor traces children by itself */

	struct map processes; /* by pid */
	size_t nr_targets;    /* not counting children that are followed */
	uint64_t round;
	uint64_t now_ns;
	uint64_t due_ns;
	bool settled;  /* every process has been asked once */
	bool attached; /* in this round */
	bool orphans_due;
	bool said_waiting;
};

/* Notes a process that the cursor was attached to. Returns 0 or -ENOMEM. */
int finder_adopt(struct finder *finder, pid_t pid);
bool finder_has_target(const struct finder *finder, pid_t pid);
void finder_set_selector(struct finder *finder, const struct selector *selector);
/* Attaches to new targets, and tells the user of them and of exits, if @due_ns has come. */
void finder_tick(struct finder *finder, uint64_t now_ns);
void finder_release(struct finder *finder);

#endif /* CLI_WATCH_FINDER_H */
