/* SPDX-License-Identifier: BSD-2-Clause */
/* The spans and flows that are being explained, and what the passes share. */
#ifndef EXPLAIN_ANALYSIS_H
#define EXPLAIN_ANALYSIS_H

#include "explain/flows/instance_log.h"
#include "explain/instance.h"
#include "explain/interval_index.h"
#include "explain/shape/period.h"
#include "explain/stuck/stuck.h"

#define MAX_COMPARED TAIL_MAX_COMPARED
#define MAX_FIRST_SUBJECTS 8
#define MAX_SUBJECTS 14
/* A tail that costs this many times less than the worst is explained only on request. */
#define MINOR_TAIL 20
/* A wait for a CPU that is shorter than this is two threads that woke at once. */
#define TIME_SLICE_NS NS_PER_MS
/* What a CPU sample may cost its thread. It is 10 to 15 µs in a virtual machine at rest. */
#define MAX_SAMPLE_COST_NS (60 * NS_PER_US)

struct reservoir {
	struct instance instances[MAX_COMPARED];
	uint32_t size;
	uint64_t seen;		  /* all the instances that qualified */
	uint64_t due;		  /* the next is kept once that exceeds this */
	double bound;		  /* the greatest random key of those that are kept */
	unsigned short random[3]; /* seeded alike each time: one file has one explanation */
};

/* A band of the instances of a span or a chain, which is being explained. */
struct subject {
	struct tail_explanation result;
	uint64_t typical_min_ns, typical_max_ns;
	uint64_t fence_ns; /* above this an instance differs from typical ones */
	double weight_ns;  /* as band.weight_ns */
	uint64_t total_ns; /* of all its instances */
	double slow_total_ns;
	uint64_t nr_late;  /* of all its instances, those that take two time slices more than the
			      median */
	uint64_t alike_ns; /* above this an instance counts as slow for the period */
	struct period_search period;
	uint64_t long_ns;  /* a shorter instance is not slow in any sense, nor among the worst */
	uint64_t min_slow; /* the fewest slow instances that make a tail */
	/* In the whole run, for a recording of excerpts; or TRACER_UNKNOWN. */
	uint64_t run_slow_count, run_slow_ns;
	bool is_main;		   /* its span is the one to describe if nothing is found */
	bool is_level;		   /* its band is that of a shift or a majority */
	bool stands_apart;	   /* few instances lie between the typical and the slow ones */
	bool is_extra;		   /* as band.extra */
	bool chosen_by_user;	   /* the threshold was */
	uint64_t sample_period_ns; /* or 0 */
	bool predates_samples;	   /* its recorder could not take any */
	bool slowed_by_sampling;
	struct reservoir slow, typical;
	/*
	 * Instances that have a CPU sample, and would be typical but for its cost. Few of @typical
	 * have one if they are short, and its cost may even keep every such instance out.
	 */
	struct reservoir sampled;
	struct instance worst[TAIL_MAX_WORST]; /* result.nr_worst of them, the slowest first */
};

struct analysis {
	struct tail tail;
	const struct tail_opts *opts;
	struct store store;
	struct sampled_stacks stacks;
	struct stuck stuck;
	struct summary *whole_run; /* stored in a recording of excerpts, or NULL */
	struct subject *subjects[MAX_SUBJECTS];
	size_t nr_subjects;
	uint64_t sample_period_ns;
	bool predates_samples;
	uint64_t nr_async_events;
	uint64_t long_turn_ns;	 /* as in async/tracker.h */
	struct instance_log log; /* until the instances are selected */
	struct interval_index selected;
	struct sieve *sieve; /* passes the async spans that overlap those; or NULL */
};

/* Whether the user's filter of times and threads lets an instance through. */
bool narrowing_filter_admits(const struct analysis *analysis, pid_t tid, uint64_t start_ns,
			     uint64_t dur_ns);

static inline bool filter_admits(const struct analysis *analysis, pid_t tid, uint64_t start_ns,
				 uint64_t dur_ns)
{
	const struct tracer_filter *filter = analysis->opts->filter;

	return !filter || !(filter->from_ns | filter->to_ns | filter->nr_tids) ||
	       narrowing_filter_admits(analysis, tid, start_ns, dur_ns);
}

static inline struct subject *subject_of(const struct tail_explanation *result)
{
	return container_of(result, struct subject, result);
}

static inline bool is_same_span(const struct tail_explanation *a, const struct tail_explanation *b)
{
	return a->name == b->name && a->from_flow == b->from_flow;
}

static inline bool is_cpu_wait(enum time_category category)
{
	return category == TIME_RUN_QUEUE || category == TIME_THROTTLED;
}

/* The subject's @i-th instance of any kind, or NULL past the last. */
struct instance *subject_instance(struct subject *subject, size_t i);

#endif /* EXPLAIN_ANALYSIS_H */
