/* SPDX-License-Identifier: BSD-2-Clause */
/* The instances that are compared, and the steps that choose, account for and compare them. */
#ifndef EXPLAIN_TAIL_SAMPLE_H
#define EXPLAIN_TAIL_SAMPLE_H

#include "explain/tail_journey.h"

#define MAX_SAMPLES 256 /* of slow instances, and of typical ones */
#define MAX_CELLS 96	/* past this, an instance's time keeps only its state */
#define MAX_FEATURES 32 /* of each kind */
#define MAX_SUBJECTS 6

/* Time of an instance that was all spent the same way. */
struct cell {
	enum tail_state state;
	pid_t tid; /* of the culprit */
	const char *culprit;
	const struct tail_path *culprit_span;
	const struct tail_path *path;
	struct tail_stack stack;
	uint64_t ns;
};

/* What is true of an instance, and may be a clue. The members up to @value identify it. */
struct feature {
	enum tail_clue_kind kind;
	const char *name;
	const char *owner;
	const struct tail_path *path; /* of a counter, or of calls */
	const char *value;
	bool quoted;
	pid_t tid;
	double number;
};

struct sample {
	uint64_t start_ns;
	uint64_t dur_ns;
	pid_t pid;
	pid_t tid;
	const char *thread;
	struct leg *legs;
	size_t nr_legs;
	struct cell *cells;
	size_t nr_cells, cells_capacity;
	struct feature *features;
	size_t nr_features, features_capacity;
	bool blind;			/* scheduler events are missing from part of it */
	uint64_t last_event;		/* so that an event in two of its legs counts once */
	struct tail_timeline *timeline; /* to fill in, or NULL */
};

struct sample_set {
	struct sample samples[MAX_SAMPLES];
	uint32_t size;
	uint64_t seen; /* all the instances that qualified */
};

/* A span or a journey that is being explained. */
struct subject {
	struct tail_explanation result;
	uint64_t typical_min_ns, typical_max_ns;
	uint64_t fence_ns; /* above this an instance differs from typical ones */
	uint64_t quorum;   /* of slow instances in the recording */
	/* In the whole run, for a recording of excerpts; or TRACER_UNKNOWN. */
	uint64_t run_slow_count, run_slow_ns;
	bool chosen_by_user; /* the threshold was */
	struct sample_set slow, typical;
	struct sample worst[TAIL_MAX_WORST]; /* result.nr_worst of them, the slowest first */
};

struct inquiry {
	struct tail tail;
	const struct tail_opts *opts;
	struct store store;
	struct summary *whole_run; /* stored in a recording of excerpts, or NULL */
	struct subject *subjects[MAX_SUBJECTS];
	size_t nr_subjects;
};

/* The three readings. Each returns 0 or -errno. */
int take_census(struct inquiry *inquiry, struct tracer_error *error);
int draw_samples(struct inquiry *inquiry, struct tracer_error *error);
int keep_accounts(struct inquiry *inquiry, struct tracer_error *error);

/* Whether the user's filter of times and threads lets an instance through. */
bool sighting_passes(const struct inquiry *inquiry, const struct sighting *sighting);
/* How many slow instances make a tail and not a few accidents. */
uint64_t tail_quorum(uint64_t count);

/* The subject's @i-th sample of any kind, or NULL past the last. */
struct sample *subject_sample(struct subject *subject, size_t i);
void sample_release(struct sample *sample);
void sample_add_time(struct store *store, struct sample *sample, struct cell cell);
/* Counts and times add up. Of a field's numbers the greatest is kept. */
void sample_add_feature(struct store *store, struct sample *sample, struct feature feature);
void sample_add_fields(struct store *store, struct sample *sample, const char *owner,
		       const struct tracer_event *event);
void sample_add_bar(struct store *store, struct sample *sample, struct tail_bar bar);
int feature_compare(const struct feature *a, const struct feature *b);

/* Some slow instances, to be set against the subject's typical ones. */
struct comparison {
	struct store *store;
	const struct subject *subject;
	const struct sample *slow[MAX_SAMPLES];
	uint32_t nr_slow;
};

/* Returns how many causes it found, at most @max. */
uint32_t rank_causes(const struct comparison *comparison, struct tail_cause *causes, uint32_t max);
/* Likewise for clues. Only calls of @path are looked at. */
uint32_t find_clues(const struct comparison *comparison, const struct tail_path *path,
		    struct tail_clue clues[TAIL_MAX_CLUES]);
void compare_counters(const struct comparison *comparison, struct tail_cause *cause);

/* Sorts @values, of which there is at least one. */
double quantile_of(double *values, size_t count, double share);

#endif /* EXPLAIN_TAIL_SAMPLE_H */
