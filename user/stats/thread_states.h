/* SPDX-License-Identifier: BSD-2-Clause */
/* Where each thread's time went, and the stacks in which it blocked, with no regard to spans. */
#ifndef STATS_THREAD_STATES_H
#define STATS_THREAD_STATES_H

#include "base/time_category.h"
#include "events/subscriber.h"
#include "stats/hot_stacks.h"

/* Past this many, the threads that exit share one row, whose tid is 0. */
#define MAX_THREAD_ROWS 4096

struct thread_row {
	pid_t pid;
	pid_t tid;
	char name[64];
	uint64_t wall_ns;		      /* for which it was there */
	uint64_t time_ns[NR_TIME_CATEGORIES]; /* each includes its children's */
};

/* What reports read. Zeroed is empty. */
struct thread_overview {
	bool known; /* not for a program with probes of its own, nor for a part of one's spans */
	struct thread_row *rows; /* the most time on a CPU first */
	size_t nr_rows;
	size_t capacity;
	struct hot_stacks on_cpu;
	struct hot_stacks off_cpu;
};

struct thread_states;

/* Subscribes to @cursor. @filter may be NULL. Returns NULL when out of memory. */
struct thread_states *thread_states_new(struct tracer_cursor *cursor,
					const struct tracer_filter *filter);
void thread_states_free(struct thread_states *states);
/* Fills in the rows and the stacks off the CPU, as of now. Returns 0 or -ENOMEM. */
int thread_states_list(struct thread_states *states, struct thread_overview *overview);

#endif /* STATS_THREAD_STATES_H */
