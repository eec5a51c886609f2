/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Draining the buffers of threads that neither switch nor flush. A timer has the consumer run a BPF
 * program on each CPU that has had a traced thread, by an IPI through BPF_PROG_TEST_RUN. Unlike a
 * timer on each CPU, that leaves the others alone, and its end is known.
 */
#ifndef CAPTURE_DRAIN_H
#define CAPTURE_DRAIN_H

#include "capture/programs.h"

struct drain {
	int timer_fd;  /* -1 until it is started */
	bool may_rest; /* the rounds may be fewer while no process or code is new */
	uint64_t period_ns;
	uint64_t changed_ns;
	uint64_t nr_rounds;
	uint64_t drained_ns; /* all that was written before this is in the ring */
};

/* The timer makes @epoll_fd readable. Returns 0 or -errno. */
int drain_start(struct drain *drain, const struct programs *programs, int epoll_fd);
/* Whether the timer has run out since the last call. */
bool drain_is_due(const struct drain *drain);
/* Now and then a round should go @everywhere, in case a thread got to a CPU unseen. */
bool drain_next_is_full(const struct drain *drain);
/* Returns false if some buffer could not be drained. */
bool drain_round(struct drain *drain, const struct programs *programs, bool everywhere);
/* What is new may not last, and its stacks are read only after a round. */
void drain_see_lifecycle(struct drain *drain, const struct ring_header *record);
/* Makes the timer run out now, and each millisecond. */
void drain_hurry(struct drain *drain);
void drain_release(struct drain *drain);

#endif /* CAPTURE_DRAIN_H */
