/* SPDX-License-Identifier: BSD-2-Clause */
/* An instance that is compared: its critical path, where its time went, and its features. */
#ifndef EXPLAIN_INSTANCE_H
#define EXPLAIN_INSTANCE_H

#include "explain/code/sample_log.h"
#include "explain/flows/segment.h"

#define MAX_CHARGES 96	/* past this, an instance's time keeps only its category */
#define MAX_FEATURES 32 /* of each kind */
#define MAX_SAMPLES 256 /* past this, they are thinned */

/* Time of an instance that is charged to one category, place and culprit. */
struct charge {
	enum time_category category;
	pid_t tid; /* of the culprit */
	const char *culprit;
	const struct tail_path *culprit_span;
	const struct tail_path *path;
	struct tail_stack stack;
	/* These are as in struct tail_cause. The request may not be filled in yet. */
	const struct tail_request *request;
	const char *process;
	enum tail_purpose purpose;
	struct tail_block culprit_block;
	struct tail_file file;
	enum tail_ahead ahead;
	enum time_category meanwhile;
	bool inferred;
	bool unread;
	bool forked;
	uint8_t kind; /* see shape/kinds.h */
	/* The longest wait for another thread that it holds. */
	pid_t waiter;
	uint64_t wait_from_ns, wait_to_ns;
	uint64_t ns;
	uint64_t samples; /* of the thread or else of the culprit, whether kept or not */
};

struct instance_sample {
	const struct sampled_stack *stack;
	uint32_t number; /* the same in every instance that has it */
	uint32_t charge; /* its index */
};

/* Each step of @thinning keeps half of the samples, evenly spread, and the same ones everywhere. */
static inline bool sample_survives(uint32_t number, uint32_t thinning)
{
	return (uint32_t)__builtin_clzll(number * 0x9e3779b97f4a7c15ULL | 1) >= thinning;
}

/* What is true of an instance, and may be a clue. The members up to @value identify it. */
struct feature {
	enum tail_clue_kind kind;
	const char *name;
	const char *owner;
	const struct tail_path *path; /* of a counter, or of calls */
	bool is_shape;		      /* after the values themselves, which win a tie as clues */
	const char *value;
	bool quoted;
	pid_t tid;
	double number;
};

struct instance {
	uint64_t ordinal;		 /* as in the log */
	const struct instance *original; /* see copies.h; or NULL */
	uint64_t start_ns;
	uint64_t dur_ns;
	pid_t pid;
	pid_t tid;
	const char *thread;
	uint64_t async;			    /* its tracked_span.serial, or 0 */
	const struct tail_request *request; /* itself, if it is async or has fields */
	struct segment *segments;
	size_t nr_segments;
	struct charge *charges;
	size_t nr_charges, charges_capacity;
	struct feature *features;
	size_t nr_features, features_capacity;
	struct instance_sample *samples;
	size_t nr_samples, samples_capacity;
	uint32_t thinning;
	struct tail_spin_holder spin_holder;
	bool sched_missing;		/* scheduler events are missing from part of it */
	uint64_t last_event;		/* so that an event in two of its segments counts once */
	struct tail_timeline *timeline; /* to fill in, or NULL */
};

void instance_take_segments(struct store *store, struct instance *instance,
			    const struct segment_builder *builder);
void instance_release(struct instance *instance);
/* Gives the charge that holds it, until the next call; or NULL when out of memory. */
struct charge *instance_add_time(struct store *store, struct instance *instance,
				 struct charge charge);
/* Moves up to @ns to @charge from those like it that have no culprit. It may take their stack. */
void instance_take_unblamed(struct instance *instance, struct charge *charge, uint64_t ns);
void instance_add_sample(struct store *store, struct instance *instance, struct charge *charge,
			 const struct logged_sample *sample);
/* Counts and times add up. Of a field's numbers the greatest is kept. */
void instance_add_feature(struct store *store, struct instance *instance, struct feature feature);
void instance_add_fields(struct store *store, struct instance *instance, const char *owner,
			 const struct tracer_event *event);
void instance_add_bar(struct store *store, struct instance *instance, struct tail_bar bar);
int feature_compare(const struct feature *a, const struct feature *b);

/* Whether that gives 0. */
static inline bool feature_equals(const struct feature *a, const struct feature *b)
{
	return a->name == b->name && a->kind == b->kind && a->value == b->value &&
	       a->path == b->path && a->is_shape == b->is_shape &&
	       (a->kind == TAIL_CLUE_OVERLAP || a->owner == b->owner);
}

#endif /* EXPLAIN_INSTANCE_H */
