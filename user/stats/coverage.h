/* SPDX-License-Identifier: BSD-2-Clause */
/* For how long the overhead budget had each name off, or got it in another way: TRACER_COVERAGE. */
#ifndef STATS_COVERAGE_H
#define STATS_COVERAGE_H

#include <tracer/event.h>

#include "base/intern.h"

#define NR_COVERAGES (TRACER_COVERAGE_NO_EVIDENCE + 1)
#define COVERAGE_MAX_NAMES 4096
/* More than the seconds that count as recent can have. */
#define COVERAGE_LAST_GAPS 16

/* Times are from the start of the trace. */
struct trace_range {
	uint64_t from_ns;
	uint64_t to_ns;
};

struct name_coverage {
	const char *name;
	uint64_t ns[NR_COVERAGES]; /* of all but TRACER_COVERAGE_FULL */
	enum tracer_coverage state;
	uint64_t counted_ns; /* @ns is up to then */
	struct trace_range last_gaps[COVERAGE_LAST_GAPS];
	uint8_t latest_gap;
};

/* Zeroed is empty. */
struct coverage {
	struct trace_range range; /* that counts; a @to_ns of 0 has no end */
	struct intern_set names;
	struct name_coverage *items; /* by the names' ids */
	size_t capacity;
};

#define for_each_coverage(coverage, each)                    \
	for (struct name_coverage *each = (coverage)->items; \
	     each && each < (coverage)->items + (coverage)->names.size; each++)

/* Takes any lifecycle event of a trace that began at @start_ns. Returns 0 or -ENOMEM. */
int coverage_take(struct coverage *coverage, const struct tracer_event *event, uint64_t start_ns);
/* Counts the time up to @now_ns. */
void coverage_advance(struct coverage *coverage, uint64_t now_ns);
/* NULL if there is no room. */
struct name_coverage *coverage_add(struct coverage *coverage, const char *name);
/* NULL if the budget has left it alone. */
const struct name_coverage *coverage_find(const struct coverage *coverage, const char *name);
/* For how much of the last @length_ns it was off. @each may be NULL. */
uint64_t coverage_recently_off_ns(const struct name_coverage *each, uint64_t length_ns);
void coverage_release(struct coverage *coverage);

static inline uint64_t coverage_off_ns(const struct name_coverage *each)
{
	return each ? each->ns[TRACER_COVERAGE_OFF] : 0;
}

static inline bool coverage_is_reduced(const struct name_coverage *each)
{
	for (size_t i = 0; i < NR_COVERAGES; i++)
		if (each->ns[i])
			return true;
	return false;
}

#endif /* STATS_COVERAGE_H */
