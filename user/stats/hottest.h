/* SPDX-License-Identifier: BSD-2-Clause */
/* A trace's CPU samples, and the hottest functions of each span. */
#ifndef STATS_HOTTEST_H
#define STATS_HOTTEST_H

#include "stacktree/stack_tree.h"

#define HOTTEST_FUNCTIONS 10
/* In place of a span, above the samples that were in none. */
#define NO_SPAN_NAME "[no span]"

/* The counts are of samples. */
struct hot_function {
	const char *name;
	const char *module; /* as frame_module() */
	const char
		*under; /* if it has only an address, a named caller of nearly all of it; or "" */
	uint64_t self;
	uint64_t total;
};

/* The samples that were taken while a span was open, in the spans inside it too. */
struct span_samples {
	uint64_t count;
	struct hot_function hottest[HOTTEST_FUNCTIONS]; /* the most self samples first */
	size_t nr_hottest;
	/* The span's nodes, but for those inside another of them. None in a stored summary. */
	const struct stack_node **tops;
	size_t nr_tops;
	size_t capacity;
};

struct summary;
struct tracer_cursor;

/* Adds it to @tree below a node for each of its spans. Returns 0 or -ENOMEM. */
int hottest_add_sample(struct stack_tree *tree, const struct tracer_cursor *cursor,
		       const struct tracer_sample *sample);
/* Gives the listed spans their samples. Returns 0 or -ENOMEM. */
int hottest_update(struct summary *summary);
void span_samples_free(struct span_samples *samples);

#endif /* STATS_HOTTEST_H */
