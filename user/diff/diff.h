/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How each span changed between two recordings, with noise told from change.
 *
 * The summaries give the figures. The noise takes a second pass over each recording, because what
 * is counted in it depends on both summaries:
 *
 *	diff = diff_new(before, after);
 *	diff_begin_pass(diff, DIFF_BEFORE, cursor);
 *	tracer_cursor_poll(cursor, diff, 0) ...		until the cursor is done
 *	diff_begin_pass(diff, DIFF_AFTER, other);	and likewise
 *	diff_judge(diff);
 *
 * The events of a recording of excerpts tell nothing about the noise of its run. The passes are
 * then of no use, and the summaries decide alone.
 */
#ifndef DIFF_DIFF_H
#define DIFF_DIFF_H

#include "diff/functions.h"
#include "diff/significance.h"
#include "stats/summary.h"

#define DIFF_BATCHES 20
#define DIFF_MIN_INSTANCES 8
/* A change is real when noise alone would give it less often than this. */
#define DIFF_ALPHA 0.01
/* Times that differ by less are the same: each percentile may be off by nearly half of it. */
#define DIFF_MIN_TIME_CHANGE 0.02

enum diff_side {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_SIDES,
};

/* From FIGURE_MEAN on, each is a mean over the instances. */
enum figure_kind {
	FIGURE_COUNT,
	FIGURE_TOTAL,
	FIGURE_MAX,
	FIGURE_P50,
	FIGURE_P90,
	FIGURE_P99,
	FIGURE_P999,
	FIGURE_MEAN,
	FIGURE_SELF,
	FIGURE_ON_CPU,
	FIGURE_RUN_QUEUE,
	FIGURE_BLOCKED,
	FIGURE_RUNNING, /* these three are of async spans */
	FIGURE_READY,
	FIGURE_WAITING,
	FIGURE_COUNTER,
};

enum diff_verdict {
	DIFF_UNMEASURED, /* on one side or on both */
	DIFF_UNTESTED,	 /* too few instances, no events to test, or a figure that has no test */
	DIFF_NOISE,
	DIFF_UP,
	DIFF_DOWN,
};

struct diff_figure {
	const char *name;
	enum figure_kind kind;
	enum diff_verdict verdict;
	double values[DIFF_SIDES];    /* NaN where it was not measured */
	double change;		      /* after / before - 1; infinite for a rise from 0 */
	double p_value;		      /* or NaN */
	uint32_t counter[DIFF_SIDES]; /* its index in each side's counters */
	/* A percentile is tested by the shares above two cuts. A mean uses series 0. */
	double cuts_ns[2];
	struct series series[2][DIFF_SIDES];
};

struct diff_span {
	const char *name;
	const struct span_stats *stats[DIFF_SIDES]; /* NULL on a side with no complete instance */
	struct diff_figure *figures;		    /* by kind, then the counters; none unless */
	size_t nr_figures;			    /* the span is on both sides */
	uint64_t seen;				    /* in this pass */
	uint32_t batches;
	bool samples_compared; /* its time on the CPU changed, and both sides have samples of it */
	struct diff_functions functions;
};

struct diff {
	const struct summary *summaries[DIFF_SIDES];
	struct diff_span *spans; /* in the order of the later summary, then those that it lacks */
	size_t nr_spans;
	struct intern_set names; /* the ids index @spans */
	struct intern_set function_names;
	enum diff_side side;
	struct map by_name_id; /* of this pass's cursor */
	bool summaries_only;
	bool of_excerpts; /* a summary is, so nothing can be concluded */
	bool out_of_memory;
};

/* The summaries are up to date, and outlive the diff. Returns NULL when out of memory. */
struct diff *diff_new(const struct summary *before, const struct summary *after);
void diff_free(struct diff *diff);
/* Sets the callbacks of a new cursor with the same recording and filter. Returns 0 or -errno. */
int diff_begin_pass(struct diff *diff, enum diff_side side, struct tracer_cursor *cursor);
/* Returns 0 or -ENOMEM. */
int diff_judge(struct diff *diff);
/* Whether that side may lack instances of @span, or all of them. */
bool diff_span_has_gaps(const struct diff *diff, const struct diff_span *span, enum diff_side side);

/* The name of a kind before FIGURE_COUNTER. */
const char *figure_kind_name(enum figure_kind kind);
bool figure_is_time(enum figure_kind kind);

#endif /* DIFF_DIFF_H */
