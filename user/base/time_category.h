/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The ways in which a span's time is spent, as one table that the statistics, the reports, the
 * exports and explain all walk.
 *
 * The categories form four trees, whose roots are the figures of struct tracer_span that add up to
 * its duration: on CPU, run queue, blocked and unknown. A category's time includes its children's.
 * So a new one is a part of one that exists, and changes the meaning of no released figure.
 *
 * To add one, give it a name below and a row in time_category.c. For a new enum tracer_wait, set
 * @slot to WAIT_SLOT(). For any other, explain/attribution/attribution.c says when time is charged
 * to it; and if each span has a figure for it, set @of_span, and @slot to the next OWN_SLOT().
 */
#ifndef BASE_TIME_CATEGORY_H
#define BASE_TIME_CATEGORY_H

#include <tracer/event.h>

/* In the order of columns and legends. The numbers are never stored. */
enum time_category {
	TIME_ON_CPU,
	TIME_RUN_QUEUE,
	TIME_THROTTLED,
	TIME_READY, /* an async span, for its executor */
	TIME_BLOCKED,
	TIME_IO,
	TIME_FUTEX,
	TIME_SLEEP,
	TIME_WAITING, /* an async span that is suspended */
	TIME_OTHER_WAIT,
	TIME_PROBE,	  /* blocked inside one of the tracer's uprobes */
	TIME_QUEUED,	  /* between the two ends of a flow */
	TIME_UPSTREAM,	  /* for the reply to a call */
	TIME_SLOW_READER, /* for the client to take the reply */
	TIME_SLOW_SENDER, /* for the rest of the request */
	TIME_FLUSH,	  /* a program that records itself was writing events out */
	TIME_UNKNOWN,
	NR_TIME_CATEGORIES,
};

/* Stored summaries know a category by its slot, so that never changes. */
#define WAIT_SLOT(wait) (1 + (wait))
#define OWN_SLOT(number) (1 + TRACER_MAX_WAITS + (number))

/* Which thread explain names for the time. */
enum time_culprit {
	CULPRIT_NONE,
	CULPRIT_CPU_HOLDER,
	CULPRIT_WAKER,
	CULPRIT_LOCK_HOLDER, /* the waker, or whoever that one was itself in line behind */
	CULPRIT_RECEIVER,    /* of the flow, if it was busy */
};

/* What makes two stretches of the time one cause. */
enum time_grouping {
	GROUP_BY_SPAN,
	GROUP_BY_CULPRIT_SPAN, /* its request, or its outermost span; or by span, if it was in none
				*/
	GROUP_BY_STATE,
	GROUP_AS_ONE, /* it strikes wherever the thread happens to be */
};

/* The stacks that the text of a cause shows. Its JSON has both or neither. */
enum time_stacks {
	STACKS_NONE,
	STACKS_USER,
	STACKS_USER_AND_KERNEL,
};

/* The counters that may say why there was more of it. */
enum time_counters {
	COUNTERS_NONE,
	COUNTERS_OF_WORK,
	COUNTERS_MAJOR_FAULTS,
};

struct time_category_info {
	const char *key;	   /* in JSON, and as a CSS class */
	const char *key_ns;	   /* the same, with the unit */
	enum time_category parent; /* itself, for a root */
	bool rest;		   /* what its siblings leave: exports and tables omit it */

	uint64_t (*of_span)(const struct tracer_span *span);
	unsigned int slot; /* or 0 */

	const char *words;	  /* in a sentence or a legend */
	const char *colour;	  /* in CSS; NULL if its children take all its time */
	const char *column;	  /* its title in the breakdown table, if spans measure it */
	unsigned int column_rank; /* as table_column.rank */
	const char *slice;	  /* on a thread's state track, if scheduler events tell it */

	enum time_culprit culprit;
	enum time_grouping grouping;
	enum time_stacks stacks;
	enum time_counters counters;
	bool busy;	    /* even outside a span, the thread holds up the work queued for it */
	const char *advice; /* a line under the cause, or NULL */
};

extern const struct time_category_info time_categories[NR_TIME_CATEGORIES];

/* TIME_OTHER_WAIT for a wait that has no row. */
enum time_category time_category_of_wait(enum tracer_wait wait);
/* NR_TIME_CATEGORIES if no row has @slot, which is not 0. */
enum time_category time_category_of_slot(unsigned int slot);
enum time_category time_category_root(enum time_category category);
/* The time of a complete span in a category; 0 in one that spans do not measure. */
uint64_t time_in_span(const struct tracer_span *span, enum time_category category);
/* Adds that to the sum of each category but TIME_ON_CPU. */
void time_add_off_cpu(uint64_t sums_ns[NR_TIME_CATEGORIES], const struct tracer_span *span);

static inline bool time_category_is_root(enum time_category category)
{
	return time_categories[category].parent == category;
}

/* Whether each span has a figure for it. */
static inline bool time_category_is_measured(enum time_category category)
{
	return time_categories[category].of_span || time_categories[category].slot;
}

#endif /* BASE_TIME_CATEGORY_H */
