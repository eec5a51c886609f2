/* SPDX-License-Identifier: BSD-2-Clause */
/* What the live view keeps of a span or a group: its last seconds, and its slowest instances. */
#ifndef STATS_RECENT_H
#define STATS_RECENT_H

#include "stats/instances.h"

/* The second of the trace that is under way, and those before it. */
#define RECENT_SECONDS 5
#define NR_SLOWEST 5

struct slowest {
	uint64_t from_ns;			 /* a shorter instance has no place here */
	struct kept_instance *items[NR_SLOWEST]; /* the slowest first, then NULL */
	bool incomplete;			 /* there was no room for one that belongs */
};

/* The instances that ended in one second. */
struct recent_second {
	uint64_t from_ns;
	struct histogram wall_ns;
	struct slowest slowest;
};

/*
 * An ordinary instance ends in the latest second and is not among its slowest. It is counted only
 * in the whole run's histogram, from whose growth the second gets it later.
 */
struct recent {
	uint64_t latest_from_ns;
	uint64_t ordinary_below_ns;
	size_t latest;		  /* in @seconds */
	struct histogram settled; /* those of the whole run that need no second, or have one */
	struct slowest ever;
	struct recent_second seconds[RECENT_SECONDS];
};

/* A complete span on its way into its rows. Put @kept afterwards. */
struct ending {
	struct instances *instances;
	const struct tracer_event *event;
	struct kept_instance *kept; /* made by the first row that wants it */
};

/*
 * Takes an instance that is not ordinary, before figures->wall_ns does. It is not kept while those
 * that are take @max_bytes. Returns 0 or -ENOMEM.
 */
int recent_add(struct span_figures *figures, struct ending *ending, size_t max_bytes);
/* Completes the seconds, and forgets those before @from_ns. Returns 0 or -ENOMEM. */
int recent_update(struct span_figures *figures, uint64_t from_ns);

static inline bool recent_is_ordinary(const struct recent *recent, const struct tracer_span *span)
{
	return recent && span->dur_ns < recent->ordinary_below_ns &&
	       span->start_ns + span->dur_ns - recent->latest_from_ns < NS_PER_S;
}

/* These all accept a NULL @recent, which is empty. */
void recent_free(struct recent *recent);
/* Returns 0 or -ENOMEM. */
int recent_copy(struct recent **copy, const struct recent *recent);
/* Adds the durations of all its seconds to @sum. Returns 0 or -ENOMEM. */
int recent_durations(const struct recent *recent, struct histogram *sum);
/* The slowest of all its seconds. The list holds no references. */
struct slowest recent_slowest(const struct recent *recent);

/* How long the seconds that count as recent have lasted, when the trace has for @duration_ns. */
static inline uint64_t recent_length_ns(uint64_t duration_ns)
{
	return min_u64(duration_ns, (RECENT_SECONDS - 1) * NS_PER_S + duration_ns % NS_PER_S);
}

#endif /* STATS_RECENT_H */
