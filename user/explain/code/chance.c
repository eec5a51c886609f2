// SPDX-License-Identifier: BSD-2-Clause
/* Fisher's exact test and the binomial test. */
#include "explain/code/chance.h"

#include <math.h>

#include "base/util.h"

static double log_choose(double n, double k)
{
	int sign;

	return lgamma_r(n + 1, &sign) - lgamma_r(k + 1, &sign) - lgamma_r(n - k + 1, &sign);
}

double chance_of_split(uint32_t slow_hits, uint32_t slow_total, uint32_t typical_hits,
		       uint32_t typical_total)
{
	uint32_t hits = slow_hits + typical_hits;
	double chance = 0;

	for (uint32_t k = slow_hits; k <= min_u64(hits, slow_total); k++)
		chance += exp(log_choose(slow_total, k) + log_choose(typical_total, hits - k) -
			      log_choose(slow_total + typical_total, hits));
	return chance;
}

double chance_of_hits(uint32_t hits, uint32_t tries, double rate)
{
	double chance = 0;

	if (!hits || rate >= 1)
		return 1;
	for (uint32_t k = hits; k <= tries && rate > 0; k++)
		chance += exp(log_choose(tries, k) + k * log(rate) + (tries - k) * log1p(-rate));
	return chance;
}
