// SPDX-License-Identifier: BSD-2-Clause
/* Growing a histogram, and reading it. */
#include "stats/histogram.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <tracer/common.h>

#define STEPS (1U << HISTOGRAM_STEP_BITS)

/* Extends the buckets to the power of two that holds bucket @number. */
static int cover(struct histogram *histogram, uint32_t number)
{
	uint32_t first = number & ~(STEPS - 1), end = first + STEPS;
	uint64_t *high = NULL;
	uint16_t *low;

	if (histogram->size) {
		first = (uint32_t)min_u64(first, histogram->first);
		end = (uint32_t)max_u64(end, histogram->first + histogram->size);
	}
	low = calloc(end - first, sizeof(*low));
	if (histogram->high)
		high = calloc(end - first, sizeof(*high));
	if (!low || (histogram->high && !high)) {
		free(low);
		free(high);
		return -ENOMEM;
	}
	for (uint32_t i = 0; i < histogram->size; i++) {
		low[histogram->first - first + i] = histogram->low[i];
		if (high)
			high[histogram->first - first + i] = histogram->high[i];
	}
	free(histogram->low);
	free(histogram->high);
	histogram->low = low;
	histogram->high = high;
	histogram->first = first;
	histogram->size = end - first;
	return 0;
}

int histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count)
{
	uint32_t number = histogram_bucket_number(value), i;

	if (!count)
		return 0;
	if (count > UINT64_MAX - histogram->count)
		return -EOVERFLOW;
	if (number - histogram->first >= histogram->size && cover(histogram, number))
		return -ENOMEM;
	i = number - histogram->first;
	if (count + histogram->low[i] > UINT16_MAX) {
		if (!histogram->high)
			histogram->high = calloc(histogram->size, sizeof(*histogram->high));
		if (!histogram->high)
			return -ENOMEM;
		histogram->high[i] += histogram->low[i] + count;
		histogram->low[i] = 0;
	} else {
		histogram->low[i] += (uint16_t)count;
	}
	histogram->min = histogram->count ? min_u64(histogram->min, value) : value;
	histogram->max = max_u64(histogram->max, value);
	histogram->count += count;
	histogram->total += value * count;
	return 0;
}

static uint32_t bucket_shift(uint32_t number)
{
	return number < STEPS ? 0 : number / STEPS - 1;
}

uint64_t histogram_bucket_min(uint32_t number)
{
	return (uint64_t)(number - bucket_shift(number) * STEPS) << bucket_shift(number);
}

static uint64_t bucket_count(const struct histogram *histogram, uint32_t i)
{
	return histogram->low[i] + (histogram->high ? histogram->high[i] : 0);
}

struct histogram_bucket histogram_bucket(const struct histogram *histogram, uint32_t i)
{
	uint32_t number = histogram->first + i;
	uint64_t min = histogram_bucket_min(number);

	return (struct histogram_bucket){ min, min + ((1ULL << bucket_shift(number)) - 1),
					  bucket_count(histogram, i) };
}

uint64_t histogram_count_above(const struct histogram *histogram, uint64_t value)
{
	uint64_t count = 0;

	for (uint32_t i = 0; value < histogram->max && i < histogram->size; i++) {
		struct histogram_bucket bucket = histogram_bucket(histogram, i);

		if (bucket.min + (bucket.max - bucket.min) / 2 > value)
			count += bucket.count;
	}
	return count;
}

uint64_t histogram_value_at(const struct histogram *histogram, uint64_t rank)
{
	struct histogram_bucket bucket;
	uint32_t i = 0;

	if (rank >= histogram->count)
		return histogram->max;
	if (rank <= 1)
		return histogram->min;
	for (uint64_t seen = bucket_count(histogram, 0); seen < rank;)
		seen += bucket_count(histogram, ++i);
	bucket = histogram_bucket(histogram, i);
	return min_u64(max_u64(bucket.min + (bucket.max - bucket.min) / 2, histogram->min),
		       histogram->max);
}

uint64_t histogram_rank(uint64_t count, double share)
{
	/* Rounding must not turn 0.07 × 100 into a little over 7. */
	double rank = ceil(share * (double)count * (1 - 1e-15));

	return rank < 1 ? 1 : rank >= (double)count ? count : (uint64_t)rank;
}

uint64_t histogram_quantile(const struct histogram *histogram, double share)
{
	if (!histogram->count)
		return TRACER_UNKNOWN;
	return histogram_value_at(histogram, histogram_rank(histogram->count, share));
}

static void *duplicate(const void *data, size_t size)
{
	void *copy = data ? malloc(size) : NULL;

	return copy ? memcpy(copy, data, size) : NULL;
}

int histogram_copy(struct histogram *copy, const struct histogram *histogram)
{
	*copy = *histogram;
	copy->low = duplicate(histogram->low, histogram->size * sizeof(*copy->low));
	copy->high = duplicate(histogram->high, histogram->size * sizeof(*copy->high));
	if (!copy->low == !histogram->low && !copy->high == !histogram->high)
		return 0;
	histogram_release(copy);
	return -ENOMEM;
}

int histogram_merge(struct histogram *histogram, const struct histogram *more)
{
	uint64_t total = histogram->total + more->total;
	int err = 0;

	for (uint32_t i = 0; i < more->size && !err; i++)
		if (bucket_count(more, i))
			err = histogram_add_many(
				histogram,
				max_u64(histogram_bucket_min(more->first + i), more->min),
				bucket_count(more, i));
	histogram->max = max_u64(histogram->max, more->max);
	histogram->total = total;
	return err;
}

void histogram_release(struct histogram *histogram)
{
	free(histogram->low);
	free(histogram->high);
	*histogram = (struct histogram){ 0 };
}
