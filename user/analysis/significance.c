// SPDX-License-Identifier: BSD-2-Clause
/* Welch's test on batch means, and the test of two proportions. */
#include "analysis/significance.h"

#include <math.h>

void series_end_batch(struct series *series)
{
	double mean, distance;

	if (!series->batch_count)
		return;
	mean = series->batch_sum / (double)series->batch_count;
	distance = mean - series->mean;
	series->mean += distance / ++series->batches;
	series->squares += distance * (mean - series->mean);
	series->sum += series->batch_sum;
	series->count += series->batch_count;
	series->batch_sum = 0;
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
	return series->squares / (series->batches - 1) / series->batches;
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

double series_share_p_value(const struct series *a, const struct series *b)
{
	double p_value = series_p_value(a, b), pooled, steps, distance;

	if (isnan(p_value))
		return NAN;
	pooled = (a->sum + b->sum) / (double)(a->count + b->count);
	steps = 1 / (double)a->count + 1 / (double)b->count;
	/* Less half a step, since counts are whole. */
	distance = fabs(b->sum / (double)b->count - a->sum / (double)a->count) - steps / 2;
	if (distance <= 0)
		return 1;
	return fmax(p_value, erfc(distance / sqrt(2 * pooled * (1 - pooled) * steps)));
}
