// SPDX-License-Identifier: BSD-2-Clause
/* Binning instances by their start, and finding a change of level among the bins. */
#include "explain/shape/course.h"

#include <math.h>

/* log2(1.5), in the histogram's buckets. */
#define MIN_STEP (0.585 * (1 << HISTOGRAM_STEP_BITS))
#define MIN_SIDE 20
/* A warm-up or a burst is shorter, and is left to the tail. */
#define MIN_TIME_SHARE 0.1
#define MIN_COUNT_SHARE 0.02
/* With a smaller step, no one duration would tell the two levels apart. */
#define MIN_DEVIATIONS 2
#define MIN_STANDARD_ERRORS 6

void course_widen(struct course *course)
{
	struct course_bin *bins = course->bins;

	for (size_t i = 0; i < COURSE_BINS / 2; i++)
		bins[i] =
			(struct course_bin){ bins[2 * i].count + bins[2 * i + 1].count,
					     bins[2 * i].log_sum + bins[2 * i + 1].log_sum,
					     max_u64(bins[2 * i].max_ns, bins[2 * i + 1].max_ns) };
	for (size_t i = COURSE_BINS / 2; i < COURSE_BINS; i++)
		bins[i] = (struct course_bin){ 0 };
	course->bin_bits++;
}

uint64_t course_bin_mean_ns(const struct course_bin *bin)
{
	return histogram_bucket_min((uint32_t)((bin->log_sum + bin->count / 2) / bin->count));
}

/* Some bins against the others. */
struct contrast {
	double inside, outside; /* their mean logarithms */
	double squares;		/* how much of the sum of squares that difference accounts for */
	double share;		/* of the instances, inside */
	uint64_t ns;
};

static struct contrast sharpest_contrast(const struct course *course, double log_sum)
{
	double count = (double)course->count;
	struct contrast best = { 0 };

	for (size_t from = 0; from < COURSE_BINS; from++) {
		double inside = 0, sum = 0;

		for (size_t to = from; course->bins[from].count && to < COURSE_BINS; to++) {
			struct contrast each = { .ns = (uint64_t)(to - from + 1)
						       << course->bin_bits };

			inside += (double)course->bins[to].count;
			sum += (double)course->bins[to].log_sum;
			if (inside < MIN_SIDE || count - inside < MIN_SIDE)
				continue;
			each.inside = sum / inside;
			each.outside = (log_sum - sum) / (count - inside);
			each.share = inside / count;
			each.squares = inside * (1 - each.share) * (each.inside - each.outside) *
				       (each.inside - each.outside);
			if (each.inside > each.outside && each.squares > best.squares)
				best = each;
		}
	}
	return best;
}

uint64_t course_find_shift(const struct course *course)
{
	double count = (double)course->count, log_sum = 0, variance, step;
	struct contrast best;

	if (course->count < 2UL * MIN_SIDE)
		return 0;
	for (size_t i = 0; i < COURSE_BINS; i++)
		log_sum += (double)course->bins[i].log_sum;
	best = sharpest_contrast(course, log_sum);
	step = best.inside - best.outside;
	variance = fmax((double)course->log_squares - log_sum * log_sum / count - best.squares, 0) /
		   count;
	if (step < MIN_STEP || step < MIN_DEVIATIONS * sqrt(variance) ||
	    best.share < MIN_COUNT_SHARE ||
	    best.squares < MIN_STANDARD_ERRORS * MIN_STANDARD_ERRORS * variance ||
	    (double)best.ns < MIN_TIME_SHARE * (double)(course->last_ns - course->first_ns))
		return 0;
	return histogram_bucket_min((uint32_t)((best.inside + best.outside) / 2));
}
