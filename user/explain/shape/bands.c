// SPDX-License-Identifier: BSD-2-Clause
/* From a distribution to its bands. */
#include "explain/shape/bands.h"

#include <math.h>

/* An instance with under this part of the usual extra time does not belong with the others. */
#define MINOR_EXTRA 8
#define RARE_FACTOR 10
#define RARE_EXTRA_NS NS_PER_MS
/* A majority may be a healthy mix of requests, and an outlier or two an accident. */
#define DOUBTFUL_WEIGHT 0.2
#define MAJORITY_GAP 2
#define MIN_FAST_PERCENT 5
/* An extra band's instances take this much more than typical ones, and twice as long. */
#define MIN_EXTRA_NS (250 * NS_PER_US)
/* Those with more of the tail's median extra time are only the rest of the tail. */
#define LIKE_THE_TAIL 0.7

uint64_t min_slow_count(uint64_t count)
{
	return min_u64(max_u64(count / 200, 3), 25);
}

uint64_t scale_ns(uint64_t ns, double factor)
{
	return (uint64_t)fmin((double)ns * factor, 0x1p63);
}

uint64_t least_of_slowest(const struct histogram *wall, uint64_t count)
{
	return histogram_value_at(wall, wall->count + 1 - min_u64(count, wall->count));
}

uint64_t typical_quantile(const struct histogram *wall, const struct band *band, double share)
{
	return wall->count ? histogram_value_at(wall, histogram_rank(band->nr_typical, share))
			   : TRACER_UNKNOWN;
}

uint64_t like_the_tail_ns(const struct histogram *wall, const struct band *band)
{
	uint64_t p50 = histogram_quantile(wall, 0.5);

	if (!wall->count || band->threshold_ns <= p50)
		return band->threshold_ns;
	return min_u64(max_u64(p50 + (band->threshold_ns - p50) / 3, band->fence_ns),
		       band->threshold_ns);
}

struct excess {
	uint64_t count;
	double ns;
};

/* Of the instances above @threshold_ns and up to @ceiling_ns, over @usual_ns. */
static struct excess excess_between(const struct histogram *wall, uint64_t usual_ns,
				    uint64_t threshold_ns, uint64_t ceiling_ns)
{
	struct excess excess = { 0 };

	for (uint32_t i = 0; i < wall->size; i++) {
		struct histogram_bucket bucket = histogram_bucket(wall, i);

		if (bucket.max > threshold_ns && bucket.max <= ceiling_ns) {
			excess.count += bucket.count;
			excess.ns +=
				(double)bucket.count * (double)sub_or_zero(bucket.max, usual_ns);
		}
	}
	return excess;
}

bool band_stands_apart(const struct histogram *wall, const struct band *band)
{
	uint64_t p50, third_ns;

	if (!wall->count)
		return false;
	p50 = histogram_quantile(wall, 0.5);
	third_ns = sub_or_zero(band->threshold_ns, p50) / 3;
	return excess_between(wall, 0, p50 + third_ns, p50 + 2 * third_ns).count <
	       excess_between(wall, 0, p50 + 2 * third_ns, band->ceiling_ns).count / 2;
}

/* It takes the spread from below the median, where no tail can widen it. */
static uint64_t find_fence(const struct histogram *wall)
{
	uint64_t p25 = histogram_quantile(wall, 0.25), p50 = histogram_quantile(wall, 0.5);

	return scale_ns(p50, fmax(1.5, 5 - 4.0 * (double)p25 / (double)(p50 ?: 1)));
}

/*
 * Slow instances are beyond the fence and among the slowest 1%, or the slowest ten if that is more.
 * Those with under a tenth of the extra time of the others would only crowd them out of the
 * selection.
 */
static uint64_t find_threshold(const struct histogram *wall, uint64_t fence_ns)
{
	uint64_t p99 = least_of_slowest(wall, max_u64(wall->count / 100, 10));
	uint64_t threshold_ns = max_u64(scale_ns(p99, 1 / HISTOGRAM_SLACK), fence_ns);
	uint64_t p50 = histogram_quantile(wall, 0.5);
	uint64_t recurring = least_of_slowest(wall, max_u64(min_slow_count(wall->count), 10));
	struct excess excess = excess_between(wall, p50, threshold_ns, TRACER_UNKNOWN);
	double usual_ns =
		fmin(excess.ns / (double)(excess.count ?: 1), (double)sub_or_zero(recurring, p50));

	return max_u64(threshold_ns, p50 + (uint64_t)(usual_ns / 10));
}

/* A duration in the widest gap that has most instances above it, or 0. */
static uint64_t find_majority(const struct histogram *wall)
{
	double widest = MAJORITY_GAP;
	uint64_t line_ns = 0;

	for (int percent = MIN_FAST_PERCENT; percent < 50; percent++) {
		double fast = percent / 100.0;
		double below_ns = (double)histogram_quantile(wall, 0.9 * fast) + 1;
		double above_ns = (double)histogram_quantile(wall, fast + 0.1 * (1 - fast));
		double middle_ns = sqrt(below_ns * above_ns);
		double quarter = sqrt(sqrt(above_ns / below_ns));
		uint64_t in_gap = excess_between(wall, 0, (uint64_t)(middle_ns / quarter),
						 (uint64_t)(middle_ns * quarter))
					  .count;

		if (fast * (double)wall->count < TAIL_MIN_INSTANCES || in_gap > wall->count / 50 ||
		    above_ns / below_ns <= widest)
			continue;
		widest = above_ns / below_ns;
		line_ns = (uint64_t)middle_ns;
	}
	return line_ns;
}

/* A second level, which typical instances are not at. Its threshold is 0 if there is none. */
static struct band find_level(const struct band_source *source)
{
	struct band level = { .shape = TAIL_SHAPE_SHIFT };

	if (!source->course)
		return level;
	level.threshold_ns = course_find_shift(source->course);
	if (!level.threshold_ns)
		level = (struct band){ .shape = TAIL_SHAPE_MAJORITY,
				       .threshold_ns = find_majority(source->wall) };
	level.fence_ns = level.threshold_ns;
	level.count = histogram_count_above(source->wall, level.threshold_ns);
	level.nr_typical = source->wall->count - level.count;
	if (!level.count || !level.nr_typical)
		level.threshold_ns = 0;
	return level;
}

/* The line below the instances that have most of a band's extra time, and those like them. */
static uint64_t below_most(const struct histogram *wall, const struct band *band)
{
	uint64_t p50 = histogram_quantile(wall, 0.5), line_ns = 0;
	double half_ns = excess_between(wall, p50, band->threshold_ns, band->ceiling_ns).ns / 2;

	for (uint32_t i = wall->size; i-- && half_ns > 0;) {
		struct histogram_bucket bucket = histogram_bucket(wall, i);

		if (bucket.max > band->ceiling_ns)
			continue;
		half_ns -= (double)bucket.count * (double)sub_or_zero(bucket.max, p50);
		line_ns = p50 + sub_or_zero(bucket.max, p50) / MINOR_EXTRA;
	}
	return line_ns;
}

/*
 * Where most of a band's extra time is in a few of its instances, the line below those; or else 0.
 * The causes would be theirs, and the band's median that of the others.
 */
static uint64_t find_cut(const struct histogram *wall, const struct band *band)
{
	uint64_t cut_ns = below_most(wall, band);
	uint64_t nr_all = excess_between(wall, 0, band->threshold_ns, band->ceiling_ns).count;
	uint64_t nr_above = excess_between(wall, 0, cut_ns, band->ceiling_ns).count;

	if (nr_above >= nr_all || (nr_above > nr_all / 2 && nr_all >= min_slow_count(wall->count)))
		return 0;
	return cut_ns;
}

static uint64_t least_extra_threshold(const struct histogram *wall)
{
	uint64_t p50 = histogram_quantile(wall, 0.5);

	return max_u64(find_fence(wall), p50 + max_u64(p50, MIN_EXTRA_NS));
}

/* Where the slowest 1% have one cause, another may delay more of them by less. */
static struct band find_lesser(const struct histogram *wall, const struct band *tail)
{
	uint64_t p50 = histogram_quantile(wall, 0.5);
	uint64_t tail_ns = least_of_slowest(
		wall, max_u64(histogram_count_above(wall, tail->ceiling_ns) +
				      excess_between(wall, 0, tail->threshold_ns, tail->ceiling_ns)
						      .count /
					      2,
			      1));
	struct band lesser = *tail;

	lesser.extra = true;
	lesser.ceiling_ns = min_u64(tail->threshold_ns,
				    p50 + scale_ns(sub_or_zero(tail_ns, p50), LIKE_THE_TAIL));
	lesser.threshold_ns = least_extra_threshold(wall);
	lesser.threshold_ns = max_u64(lesser.threshold_ns, below_most(wall, &lesser));
	return lesser;
}

/* The whole run says what is slow, but only what the recording holds of that can be explained. */
static void weigh(const struct band_source *source, struct band *band)
{
	uint64_t usual_ns = typical_quantile(source->wall, band, 0.5);
	struct excess excess =
		excess_between(source->held, usual_ns, band->threshold_ns, band->ceiling_ns);
	double least_ns = fmax((RARE_FACTOR - 1) * (double)usual_ns, RARE_EXTRA_NS);

	band->count = excess.count;
	band->weight_ns = source->wall->count >= TAIL_MIN_INSTANCES ? excess.ns : 0;
	if (band->shape == TAIL_SHAPE_MAJORITY)
		band->weight_ns *= DOUBTFUL_WEIGHT;
	if (band->shape != TAIL_SHAPE_TAIL || source->slower_than_ns ||
	    excess.count >= min_slow_count(source->held->count))
		return;
	if (!excess.count || (band->extra && !source->net) ||
	    excess.ns < least_ns * (double)excess.count) {
		band->weight_ns = 0;
		return;
	}
	band->shape = TAIL_SHAPE_RARE;
	band->weight_ns *= excess.count < 3 ? DOUBTFUL_WEIGHT : 1;
}

static size_t draw_bands(const struct band_source *source, struct band *bands)
{
	const struct histogram *wall = source->wall;
	struct band level = find_level(source), tail = bands[0];
	size_t count = 0;
	uint64_t cut_ns, level_ns;

	tail.fence_ns = find_fence(wall);
	level_ns = level.threshold_ns ? least_of_slowest(wall, (level.count + 1) / 2) : 0;
	tail.threshold_ns = find_threshold(wall, max_u64(tail.fence_ns, scale_ns(level_ns, 2)));
	if (source->net)
		tail.threshold_ns = max_u64(tail.threshold_ns, least_extra_threshold(wall));
	/* Excerpts may lack the instances that the whole run's figures would set apart. */
	while (count < MAX_BANDS - 2 && wall == source->held && (cut_ns = find_cut(wall, &tail))) {
		bands[count] = tail;
		bands[count++].threshold_ns = tail.ceiling_ns = cut_ns;
	}
	bands[count++] = tail;
	level.ceiling_ns = tail.threshold_ns;
	if (level.threshold_ns)
		bands[count++] = level;
	else if (wall == source->held)
		bands[count++] = find_lesser(wall, &tail);
	return count;
}

size_t find_bands(const struct band_source *source, struct band bands[MAX_BANDS])
{
	size_t count = 1;

	bands[0] = (struct band){ .threshold_ns = source->slower_than_ns,
				  .ceiling_ns = TRACER_UNKNOWN,
				  .fence_ns = source->slower_than_ns,
				  .nr_typical = source->wall->count,
				  .extra = source->net };
	if (!source->slower_than_ns)
		count = draw_bands(source, bands);
	for (size_t i = 0; i < count; i++)
		weigh(source, &bands[i]);
	return count;
}
