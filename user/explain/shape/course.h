/* SPDX-License-Identifier: BSD-2-Clause */
/* Latency over time, in a fixed number of bins that widen as the trace goes on. */
#ifndef EXPLAIN_SHAPE_COURSE_H
#define EXPLAIN_SHAPE_COURSE_H

#include "stats/histogram.h"

#define COURSE_BINS 128

struct course_bin {
	uint64_t count;
	uint64_t log_sum; /* of histogram_bucket_number(), which is a logarithm */
	uint64_t max_ns;
};

/* Zeroed is empty. Times count from the start of the trace. */
struct course {
	struct course_bin bins[COURSE_BINS];
	uint32_t bin_bits; /* a bin is 1 << this many ns wide */
	uint64_t count;
	uint64_t log_squares;
	uint64_t first_ns; /* from the start of the first instance to the end of the last */
	uint64_t last_ns;
};

/* Halves the number of bins in use. */
void course_widen(struct course *course);

static inline void course_add(struct course *course, uint64_t start_ns, uint64_t dur_ns)
{
	uint32_t log = histogram_bucket_number(dur_ns);
	struct course_bin *bin;

	while (start_ns >> course->bin_bits >= COURSE_BINS)
		course_widen(course);
	bin = &course->bins[start_ns >> course->bin_bits];
	bin->count++;
	bin->log_sum += log;
	bin->max_ns = max_u64(bin->max_ns, dur_ns);
	course->log_squares += (uint64_t)log * log;
	course->first_ns = course->count++ ? min_u64(course->first_ns, start_ns) : start_ns;
	course->last_ns = max_u64(course->last_ns, start_ns + dur_ns);
}

/* The geometric mean, which outliers hardly move. The bin is not empty. */
uint64_t course_bin_mean_ns(const struct course_bin *bin);
/* If a good part of the run is slower than the rest, a duration between the two; or else 0. */
uint64_t course_find_shift(const struct course *course);

#endif /* EXPLAIN_SHAPE_COURSE_H */
