/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Draws the lines between typical and slow. A span can be slow in several ways at once, and each is
 * a band of durations with an explanation of its own, so that one figure describes its instances.
 *
 *	typical | a shift, a majority, or lesser trouble | the tail | far beyond the rest of the
 *tail
 */
#ifndef EXPLAIN_SHAPE_BANDS_H
#define EXPLAIN_SHAPE_BANDS_H

#include "explain/tail.h"
#include "stats/histogram.h"

#define MAX_BANDS 4
/* The histogram's percentiles are within this factor. */
#define HISTOGRAM_SLACK 1.01

struct band {
	enum tail_shape shape;
	uint64_t threshold_ns; /* its instances take longer than this */
	uint64_t ceiling_ns;   /* and at most this, or TRACER_UNKNOWN */
	uint64_t fence_ns;     /* above this an instance differs from typical ones */
	uint64_t nr_typical;   /* the fastest so many give the typical quartiles */
	uint64_t count;
	bool extra;	  /* it is told only if it has a cause that the others lack */
	double weight_ns; /* for ranking: about its time beyond typical; 0 if it is nothing */
};

struct band_source {
	const struct histogram *wall; /* of the whole run; not empty */
	const struct histogram *held; /* of the instances that the recording has */
	const struct course *course;  /* NULL unless those are a fair sample */
	uint64_t slower_than_ns;      /* the user's own line, or 0 */
	bool net;		      /* the durations leave out waits for a CPU */
};

/* Returns how many it found. The first is the slowest, and is a tail or rare. */
size_t find_bands(const struct band_source *source, struct band bands[MAX_BANDS]);
/* How many slow instances make a tail. */
uint64_t min_slow_count(uint64_t count);
/* What the @count slowest instances take at least. */
uint64_t least_of_slowest(const struct histogram *wall, uint64_t count);
/* A quantile of the instances that @band is set against. */
uint64_t typical_quantile(const struct histogram *wall, const struct band *band, double share);
/* The slowest 1% may be only a part of those with their trouble. This line is below the others. */
uint64_t like_the_tail_ns(const struct histogram *wall, const struct band *band);
/* Whether it is a hump of its own, and not just the end of a smooth tail. */
bool band_stands_apart(const struct histogram *wall, const struct band *band);
uint64_t scale_ns(uint64_t ns, double factor);

#endif /* EXPLAIN_SHAPE_BANDS_H */
