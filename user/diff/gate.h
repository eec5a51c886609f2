/* SPDX-License-Identifier: BSD-2-Clause */
/* Limits on how much a figure may rise between two recordings, for CI. */
#ifndef DIFF_GATE_H
#define DIFF_GATE_H

#include "base/error.h"
#include "diff/diff.h"

struct gate {
	const char *span;   /* a name or a glob */
	const char *figure; /* a counter's name may leave out its modifiers */
	double limit;	    /* as diff_figure.change */
};

/* One gate applied to one span. */
struct gate_check {
	const struct diff_span *span;
	const struct diff_figure *figure;
	double limit;
	bool above;  /* the figure rose by more than the limit */
	bool failed; /* and that was not shown to be noise */
};

/* Zeroed is empty. The caller frees @items. */
struct gate_checks {
	struct gate_check *items;
	size_t size;
	size_t capacity;
	bool failed; /* any of them */
};

/* The kind of figure with this name, or FIGURE_COUNTER. */
enum figure_kind gate_figure_kind(const char *name);
/* Adds a check for each span that @gate concerns. It is an error if there is none. */
int gate_apply(const struct gate *gate, const struct diff *diff, struct gate_checks *checks,
	       struct tracer_error *error);

#endif /* DIFF_GATE_H */
