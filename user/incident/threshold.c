// SPDX-License-Identifier: BSD-2-Clause
/* Learning a span's threshold, and forgetting what is old. */
#include "incident/threshold.h"

#include <string.h>

#define PERIOD_NS (3600 * NS_PER_S)
#define P99_FACTOR 4
#define MOMENT_GAP_NS (2 * NS_PER_S)
/* Outliers that go on for this long are the way things now are. */
#define NEW_NORMAL_NS (60 * NS_PER_S)
#define MAX_INSTANCES_BETWEEN_UPDATES 4096

static uint64_t p99_of(const struct histogram *durations)
{
	return durations->count < THRESHOLD_MIN_INSTANCES ? 0 : histogram_quantile(durations, 0.99);
}

static void update(struct threshold *threshold)
{
	const struct threshold_period *current = &threshold->current,
				      *previous = &threshold->previous;
	uint64_t count = current->durations.count;
	uint64_t p99_ns = max_u64(p99_of(&current->durations), p99_of(&previous->durations));
	uint64_t usual_ns = max_u64(current->worst_ns[THRESHOLD_USUAL_MOMENTS - 1],
				    previous->worst_ns[THRESHOLD_USUAL_MOMENTS - 1]);

	threshold->next_count =
		max_u64(count + 1 + min_u64(count / 8, MAX_INSTANCES_BETWEEN_UPDATES),
			THRESHOLD_MIN_INSTANCES);
	if (max_u64(count, previous->durations.count) < THRESHOLD_MIN_INSTANCES)
		return;
	threshold->outlier_ns = max_u64(P99_FACTOR * p99_ns, THRESHOLD_FLOOR_NS);
	threshold->ns = max_u64(threshold->outlier_ns, usual_ns + usual_ns / 2);
}

static void end_moment(struct threshold *threshold)
{
	uint64_t *worst_ns = threshold->current.worst_ns, ns = threshold->moment_worst_ns;

	for (size_t i = 0; i < THRESHOLD_USUAL_MOMENTS; i++) {
		uint64_t shorter_ns = min_u64(ns, worst_ns[i]);

		worst_ns[i] = max_u64(ns, worst_ns[i]);
		ns = shorter_ns;
	}
	threshold->moment_worst_ns = 0;
	update(threshold);
}

/* A period goes on until it has enough, so that a rare span keeps its history. */
static bool period_is_over(const struct threshold *threshold, uint64_t now_ns)
{
	return now_ns >= threshold->period_start_ns + PERIOD_NS &&
	       threshold->current.durations.count >= THRESHOLD_MIN_INSTANCES;
}

static void start_period(struct threshold *threshold, uint64_t now_ns)
{
	histogram_release(&threshold->previous.durations);
	threshold->previous = threshold->current;
	memset(&threshold->current, 0, sizeof(threshold->current));
	threshold->period_start_ns = now_ns;
	update(threshold);
}

/* Returns whether it is part of a passing moment, which says nothing of what is usual. */
static bool note_outlier(struct threshold *threshold, uint64_t dur_ns, uint64_t now_ns)
{
	if (!threshold->moment_worst_ns)
		threshold->moment_start_ns = now_ns;
	threshold->moment_last_ns = now_ns;
	threshold->moment_worst_ns = max_u64(threshold->moment_worst_ns, dur_ns);
	return now_ns < threshold->moment_start_ns + NEW_NORMAL_NS;
}

int threshold_add(struct threshold *threshold, uint64_t dur_ns, uint64_t now_ns)
{
	if (unlikely(!threshold->period_start_ns))
		threshold->period_start_ns = now_ns;
	if (unlikely(threshold->moment_worst_ns) &&
	    now_ns - min_u64(dur_ns, now_ns) > threshold->moment_last_ns + MOMENT_GAP_NS)
		end_moment(threshold);
	if (unlikely(period_is_over(threshold, now_ns)))
		start_period(threshold, now_ns);
	if (unlikely(threshold->current.durations.count >= threshold->next_count))
		update(threshold);
	if (unlikely(dur_ns > threshold->outlier_ns) && threshold->ns &&
	    note_outlier(threshold, dur_ns, now_ns))
		return 0;
	return histogram_add(&threshold->current.durations, dur_ns);
}

void threshold_release(struct threshold *threshold)
{
	histogram_release(&threshold->current.durations);
	histogram_release(&threshold->previous.durations);
	memset(threshold, 0, sizeof(*threshold));
}
