/* SPDX-License-Identifier: BSD-2-Clause */
/* One-sided exact tests: how likely luck alone is to give so many hits, or more. */
#ifndef EXPLAIN_CODE_CHANCE_H
#define EXPLAIN_CODE_CHANCE_H

#include <stdint.h>

/* A finding's chance is under this, even when multiplied by the number of candidates tried. */
#define SIGNIFICANCE 0.001

/* Fisher's test: that so many of all the hits would fall on the slow side. */
double chance_of_split(uint32_t slow_hits, uint32_t slow_total, uint32_t typical_hits,
		       uint32_t typical_total);
/* The binomial test, for tries that each hit at @rate. */
double chance_of_hits(uint32_t hits, uint32_t tries, double rate);

#endif /* EXPLAIN_CODE_CHANCE_H */
