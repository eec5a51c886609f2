// SPDX-License-Identifier: BSD-2-Clause
/* Welch's test on batch means, and the test of two proportions. */
#include "diff/significance.h"

#include <math.h>

/*
 * Drift tends to be as strong on every time scale. Twenty batches show about four octaves of it,
 * and the mean of the whole run is left with about one octave's worth.
 */
#define DRIFT_OCTAVES 4

void series_end_batch(struct series *series)
{
	double count = (double)series->batch_count, offset, mean, distance;

	if (!series->batch_count)
		return;
	offset = series->batch_sum / count;
	mean = series->batch_first + offset;
	distance = mean - series->mean;
	series->mean += distance / ++series->batches;
	series->squares += distance * (mean - series->mean);
	if (count > 1)
		series->within += (series->batch_squares / count - offset * offset) / (count - 1);
	series->sum += series->batch_first * count + series->batch_sum;
	series->count += series->batch_count;
	series->batch_sum = series->batch_squares = 0;
	series->batch_count = 0;
}

/* With whole degrees of freedom the distribution is a finite sum of powers of a cosine. */
double student_tails(double t, uint32_t freedom)
{
	double angle = atan(fabs(t) / sqrt(freedom)), cosine = cos(angle);
	double term = freedom % 2 ? cosine : 1, sum = 0, within;

	for (uint32_t power = freedom % 2; power + 2 <= freedom; power += 2) {
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	within = freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
	return fmax(1 - within, 0);
}

static double variance_of_mean(const struct series *series)
{
	double between = series->squares / (series->batches - 1);
	/* What the scatter within batches alone gives, and two standard errors of that. */
	double expected =
		series->within / series->batches * (1 + 2 * sqrt(2.0 / (series->batches - 1)));
	/* Batches of one value cannot tell drift from that scatter. */
	double drift = series->count < 2ULL * series->batches ? 0 : fmax(between - expected, 0);

	return (between - drift) / series->batches + drift / fmin(series->batches, DRIFT_OCTAVES);
}

double series_p_value(const struct series *a, const struct series *b)
{
	double of_a, of_b, freedom;

	if (a->batches < 2 || b->batches < 2)
		return NAN;
	of_a = variance_of_mean(a);
	of_b = variance_of_mean(b);
	if (of_a + of_b <= 0)
		return a->mean == b->mean;
	freedom = (of_a + of_b) * (of_a + of_b) /
		  (of_a * of_a / (a->batches - 1) + of_b * of_b / (b->batches - 1));
	return student_tails((b->mean - a->mean) / sqrt(of_a + of_b),
			     (uint32_t)fmax(freedom + 1e-9, 1));
}

double proportions_p_value(double hits_a, uint64_t count_a, double hits_b, uint64_t count_b)
{
	double pooled = (hits_a + hits_b) / ((double)count_a + (double)count_b);
	double steps = 1 / (double)count_a + 1 / (double)count_b;
	/* Less half a step, since counts are whole. */
	double distance = fabs(hits_b / (double)count_b - hits_a / (double)count_a) - steps / 2;

	return distance <= 0 ? 1 : erfc(distance / sqrt(2 * pooled * (1 - pooled) * steps));
}

double series_share_p_value(const struct series *a, const struct series *b)
{
	double p_value = series_p_value(a, b);

	if (isnan(p_value))
		return NAN;
	return fmax(p_value, proportions_p_value(a->sum, a->count, b->sum, b->count));
}
