/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The statistics of a whole trace, live or recorded, gathered from a cursor's events.
 *
 *	summary = summary_new(cursor, NULL);		subscribes to the cursor
 *	tracer_cursor_poll(cursor, NULL, 0) ...		until the cursor is done
 *	summary_update(summary);			fills in the lists, for a report to read
 *
 * No figure depends on the order between threads, so the cursor may be unordered. Names belong to
 * the cursor, which has to outlive the summary.
 */
#ifndef STATS_SUMMARY_H
#define STATS_SUMMARY_H

#include <tracer/consumer.h>

#include "stats/calltree.h"
#include "stats/coverage.h"
#include "stats/flows.h"
#include "stats/groups.h"
#include "stats/hottest.h"
#include "stats/thread_states.h"

#define SUMMARY_MAX_OPEN_SPANS 1000 /* that are listed */
#define SUMMARY_LOSS_CAUSES (TRACER_LOSS_NOT_KEPT + 1)

struct span_stats {
	struct call_node *last_node;
	struct span_figures figures;
	const char *name;
	const char *declared_as;      /* of a foreign span that names itself at run time; or NULL */
	bool partial;		      /* its probes were off for some of the run */
	uint64_t open;		      /* instances that have not ended */
	struct span_groups groups;    /* none if no instance had the field */
	struct span_samples *samples; /* NULL if it has none */
};

/* Of a mark, or of a TRACER_EVENT(). */
struct mark_stats {
	const char *name;
	bool partial;
	uint64_t count;
};

/* Of a TRACER_COUNTER(). */
struct track_stats {
	const char *name;
	bool partial;
	uint64_t count;
	int64_t min;
	int64_t max;
	int64_t last;
	uint64_t last_ns;
	__int128 sum;
};

struct alloc_stats {
	const char *name;
	bool partial;
	uint64_t count;
	uint64_t total_bytes;		     /* or TRACER_UNKNOWN */
	struct tracer_alloc_bucket *buckets; /* in order of size */
	size_t nr_buckets;
	size_t capacity;
};

struct open_span {
	const char *name;
	pid_t pid;
	pid_t tid;
	char thread[64];
	uint32_t depth;
	uint64_t age_ns;
};

struct loss_stats {
	uint64_t gaps;
	uint64_t uncounted_gaps; /* those of which it is not known how many events they hid */
	uint64_t ocaml_gaps;	 /* those in the rings of OCaml's runtime */
	uint64_t events;
	uint64_t sched_events;
};

struct summary_opts {
	const char *group_by; /* a field's name, or NULL */
	const struct tracer_filter
		*filter; /* the cursor's, so that rates are of its range of time */
	bool live;	 /* keep what stats/recent.h has, too */
};

/* What reports read. All but @loss is as of the last summary_update(). */
struct summary {
	const struct tracer_info *info;
	struct grouping grouping;
	uint64_t duration_ns;
	struct span_stats **spans; /* the most total time first */
	size_t nr_spans;
	struct mark_stats **marks; /* these lists are by name */
	size_t nr_marks;
	struct mark_stats **user_events;
	size_t nr_user_events;
	struct track_stats **tracks;
	size_t nr_tracks;
	struct flow_stats **flows;
	size_t nr_flows;
	struct alloc_stats **allocs;
	size_t nr_allocs;
	struct open_span *open_spans; /* the oldest first */
	size_t nr_open_spans;
	uint64_t open_spans_total;
	struct call_tree tree;
	struct stack_tree samples;	/* below their spans; of a stored summary only its @full */
	struct span_samples *unspanned; /* those in no span, or NULL */
	struct loss_stats loss[SUMMARY_LOSS_CAUSES]; /* by enum tracer_loss_cause */
	uint64_t threads;			     /* that ran; it is not stored */
	struct coverage coverage;
	struct thread_overview overview;
	uint64_t pauses;
	uint64_t flushes; /* of a program that recorded itself */
	uint64_t flush_ns;
	bool out_of_memory; /* it stopped the poll; the figures cannot be used */

	/* Of one that stats/stored/stored.h has loaded. */
	bool stored;
	bool percentiles_only; /* its histograms give a report's percentiles, and no others */
	uint64_t kept_events;  /* that the recording holds */
	struct intern_set stored_texts;
};

/* @opts may be NULL; what it points to outlives the summary. Returns NULL when out of memory. */
struct summary *summary_new(struct tracer_cursor *cursor, const struct summary_opts *opts);
void summary_free(struct summary *summary);
/* Not for use from a callback. More events may be added afterwards. Returns 0 or -ENOMEM. */
int summary_update(struct summary *summary);

/* Whether it is of the parts that --trigger or --max-size kept, which are not representative. */
static inline bool summary_is_of_excerpts(const struct summary *summary)
{
	return summary->loss[TRACER_LOSS_NOT_KEPT].gaps;
}

/* NULL if the overhead budget has left it alone. */
static inline const struct name_coverage *span_coverage(const struct summary *summary,
							const struct span_stats *span)
{
	return coverage_find(&summary->coverage, span->declared_as ?: span->name);
}

/* Whether anything at all is known to be missing. */
bool summary_has_gaps(const struct summary *summary);
/* Whether a gap hid an unknown number of events that the program emitted. */
bool summary_has_uncounted_loss(const struct summary *summary);
/*
 * Those that the program emitted and the trace lacks. It is TRACER_UNKNOWN, and never 0, if a gap
 * could not be counted, or may be in a part that was not kept.
 */
uint64_t summary_lost_events(const struct summary *summary);

#endif /* STATS_SUMMARY_H */
