/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A histogram whose percentiles are within 1%. Values below 128 have a bucket each; above, each
 * power of two has 64, so a bucket's middle is at most 1/128 from any value in it.
 *
 * Only the powers of two from the least value to the greatest take memory, 128 bytes each: counts
 * are 16 bits wide, and only a histogram that overflows one gets an array for the upper bits.
 */
#ifndef STATS_HISTOGRAM_H
#define STATS_HISTOGRAM_H

#include "base/util.h"

#define HISTOGRAM_STEP_BITS 6

/* Zeroed is empty. */
struct histogram {
	uint16_t *low;
	uint32_t first; /* the number of the bucket in low[0] */
	uint32_t size;
	uint64_t count;
	uint64_t total;
	uint64_t min; /* exact, as is @max; both are 0 while it is empty */
	uint64_t max;
	uint64_t *high; /* what to add to each of @low, or NULL */
};

struct histogram_bucket {
	uint64_t min;
	uint64_t max; /* inclusive */
	uint64_t count;
};

static inline uint32_t histogram_bucket_number(uint64_t value)
{
	uint32_t shift = 63 - HISTOGRAM_STEP_BITS -
			 (uint32_t)__builtin_clzll(value | 1U << HISTOGRAM_STEP_BITS);

	return (shift << HISTOGRAM_STEP_BITS) + (uint32_t)(value >> shift);
}

/* The least value in the bucket of that number. */
uint64_t histogram_bucket_min(uint32_t number);

/* Adds @value @count times. Returns 0, or -errno with nothing changed. */
int histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count);

/* Returns 0, or -ENOMEM with nothing changed. */
static inline int histogram_add(struct histogram *histogram, uint64_t value)
{
	uint32_t i = histogram_bucket_number(value) - histogram->first;

	if (unlikely(value < histogram->min || value > histogram->max || i >= histogram->size ||
		     histogram->low[i] == UINT16_MAX))
		return histogram_add_many(histogram, value, 1);
	histogram->low[i]++;
	histogram->count++;
	histogram->total += value;
	return 0;
}

/* The @rank-th least value, from 1 to the count. The first and the last are exact. */
uint64_t histogram_value_at(const struct histogram *histogram, uint64_t rank);
/* The rank of the quantile @share among @count values. */
uint64_t histogram_rank(uint64_t count, double share);
/* The least value that @share (0 to 1) of them do not exceed, or TRACER_UNKNOWN with none. */
uint64_t histogram_quantile(const struct histogram *histogram, double share);
/* How many values exceed @value, but for those that share its bucket. */
uint64_t histogram_count_above(const struct histogram *histogram, uint64_t value);
/* Bucket @i of histogram.size, in ascending order. It may be empty. */
struct histogram_bucket histogram_bucket(const struct histogram *histogram, uint32_t i);
/* Makes @copy, which is empty, the same as @histogram. Returns 0 or -ENOMEM. */
int histogram_copy(struct histogram *copy, const struct histogram *histogram);
/* Adds all the values of @more. Returns 0, or -errno with only some added. */
int histogram_merge(struct histogram *histogram, const struct histogram *more);
/* Frees the histogram's memory and leaves it empty. */
void histogram_release(struct histogram *histogram);

#endif /* STATS_HISTOGRAM_H */
