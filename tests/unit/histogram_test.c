// SPDX-License-Identifier: BSD-2-Clause
/* Histograms against a sort of the same values. */
#include <math.h>
#include <stdlib.h>

#include <tracer/common.h>

#include "lib/test.h"
#include "stats/histogram.h"

#define MAX_VALUES 5000

static int compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static uint64_t draw(unsigned short seed[3], unsigned int shape)
{
	double x = erand48(seed);

	switch (shape % 5) {
	case 0:
		return (uint64_t)(x * 200);
	case 1:
		return (uint64_t)exp2(x * 63.9);
	case 2:
		return (uint64_t)(1000 / (x + 1e-9));
	case 3:
		return x < 0.99 ? 210000 : 4100000;
	default:
		return (1ULL << (int)(x * 64)) - (uint64_t)(nrand48(seed) % 2);
	}
}

static void percentiles_are_within_one_percent_of_a_sort(void **state)
{
	static const unsigned int thousandths[] = { 0, 1, 70, 500, 900, 990, 999, 1000 };
	uint64_t *values = test_defer(free, calloc(MAX_VALUES, sizeof(*values)));

	for (unsigned short round = 0; round < 300; round++) {
		unsigned short seed[3] = { round, 1, 2 };
		size_t count = 1 + (size_t)nrand48(seed) % (round % 2 ? MAX_VALUES : 100);
		struct histogram histogram = { 0 };
		uint64_t total = 0;

		for (size_t i = 0; i < count; i++) {
			total += values[i] = draw(seed, round);
			assert_int_equal(histogram_add(&histogram, values[i]), 0);
		}
		qsort(values, count, sizeof(*values), compare);
		assert_int_equal(histogram.count, count);
		assert_int_equal(histogram.total, total);
		assert_int_equal(histogram_quantile(&histogram, 0), values[0]);
		assert_int_equal(histogram_quantile(&histogram, 1), values[count - 1]);
		for (size_t i = 0; i < ARRAY_SIZE(thousandths); i++) {
			uint64_t exact =
				values[max_u64((count * thousandths[i] + 999) / 1000, 1) - 1];
			uint64_t got = histogram_quantile(&histogram, thousandths[i] / 1000.0);

			assert_in_range(got, exact - exact / 100, exact + exact / 100);
		}
		histogram_release(&histogram);
	}
}

static void buckets_tile_all_values(void **state)
{
	struct histogram histogram = { 0 };
	uint64_t next = 0;

	assert_int_equal(histogram_quantile(&histogram, 0.5), TRACER_UNKNOWN);
	histogram_add(&histogram, 0);
	histogram_add(&histogram, UINT64_MAX);
	for (uint32_t i = 0; i < histogram.size; i++) {
		struct histogram_bucket bucket = histogram_bucket(&histogram, i);

		assert_int_equal(bucket.min, next);
		assert_int_equal(histogram_bucket_number(bucket.min), i);
		assert_int_equal(histogram_bucket_number(bucket.max), i);
		next = bucket.max + 1;
	}
	assert_int_equal(next, 0);
	histogram_release(&histogram);
}

static void large_counts_survive_growing_and_copying(void **state)
{
	struct histogram histogram = { 0 }, copy;

	for (int i = 0; i < 200000; i++)
		histogram_add(&histogram, 100);
	histogram_add(&histogram, 1);
	for (int i = 0; i < 70000; i++)
		histogram_add(&histogram, 120);
	histogram_add(&histogram, 1000000);
	assert_int_equal(histogram_copy(&copy, &histogram), 0);
	histogram_release(&histogram);
	assert_int_equal(histogram_value_at(&copy, 2), 100);
	assert_int_equal(histogram_value_at(&copy, 200001), 100);
	assert_int_equal(histogram_value_at(&copy, 200002), 120);
	assert_int_equal(histogram_value_at(&copy, 270001), 120);
	assert_int_equal(histogram_value_at(&copy, 270002), 1000000);
	histogram_release(&copy);
}

static void memory_follows_the_range_and_not_the_count(void **state)
{
	struct histogram histogram = { 0 };

	for (uint64_t ns = 1024; ns < 1 << 20; ns++)
		histogram_add(&histogram, ns);
	assert_int_equal(histogram.size * sizeof(*histogram.low), 10 * 128);
	assert_null(histogram.high);
	histogram_release(&histogram);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(percentiles_are_within_one_percent_of_a_sort),
		TEST(buckets_tile_all_values),
		TEST(large_counts_survive_growing_and_copying),
		TEST(memory_follows_the_range_and_not_the_count),
	};

	return RUN_TESTS(tests);
}
