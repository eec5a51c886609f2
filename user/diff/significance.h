/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Whether two series differ by more than noise. A run's spans are not independent: a busy
 * neighbour slows hundreds in a row, and a test that counts each as evidence finds a change in any
 * two long runs. So a series is cut into a few consecutive batches, whose means are compared.
 *
 * Where the batches differ more than their own values explain, the machine is drifting, and what
 * drifts within a run drifts between runs too. That part of the noise shrinks only a little with
 * the number of batches.
 */
#ifndef DIFF_SIGNIFICANCE_H
#define DIFF_SIGNIFICANCE_H

#include <stdint.h>

/* Zeroed is empty. */
struct series {
	double batch_first; /* sums are of the distances from this, which keeps them precise */
	double batch_sum;
	double batch_squares;
	uint64_t batch_count;
	double sum; /* this and the rest are of the batches that have ended */
	uint64_t count;
	uint32_t batches;
	double mean;	/* of their means */
	double squares; /* of their means' distances from that */
	double within;	/* the sum of the variances that their means would have without drift */
};

static inline void series_add(struct series *series, double value)
{
	if (!series->batch_count++)
		series->batch_first = value;
	value -= series->batch_first;
	series->batch_sum += value;
	series->batch_squares += value * value;
}

void series_end_batch(struct series *series);

/*
 * These give the chance that noise alone makes two series differ as much, in either direction, or
 * NaN if one has fewer than two batches.
 */
/* Welch's test on the batches' means. */
double series_p_value(const struct series *a, const struct series *b);
/* For series of 0 and 1, which have the noise of counting even where all batches agree. */
double series_share_p_value(const struct series *a, const struct series *b);

/* The same for two counts of independent trials. */
double proportions_p_value(double hits_a, uint64_t count_a, double hits_b, uint64_t count_b);

/* The chance that Student's t with @freedom >= 1 is further from 0 than @t. */
double student_tails(double t, uint32_t freedom);

#endif /* DIFF_SIGNIFICANCE_H */
