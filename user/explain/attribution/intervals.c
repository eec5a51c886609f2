// SPDX-License-Identifier: BSD-2-Clause
/* Finds the selected segments, or instances, that overlap a stretch of time. */
#include "explain/attribution/intervals.h"

#include <stdlib.h>

#include "base/search.h"

static int by_thread_and_start(const void *a, const void *b)
{
	const struct interval *left = a, *right = b;

	if (left->thread != right->thread)
		return left->thread < right->thread ? -1 : 1;
	return (left->from_ns > right->from_ns) - (left->from_ns < right->from_ns);
}

static void add_instance(struct store *store, struct interval_index *all, size_t *capacity,
			 struct instance *instance)
{
	struct interval *interval = store_push(store, all->items, all->size, *capacity);

	if (interval)
		*interval = (struct interval){ .thread = WHOLE_INSTANCES,
					       .from_ns = instance->start_ns,
					       .to_ns = instance->start_ns + instance->dur_ns,
					       .instance = instance };
	for (const struct segment *segment = instance->segments;
	     segment < instance->segments + instance->nr_segments; segment++) {
		bool queued = segment->queue && !segment->path && !instance->timeline;

		if (segment->thread == NO_THREAD)
			continue;
		interval = store_push(store, all->items, all->size, *capacity);
		if (interval)
			*interval =
				(struct interval){ .thread = queued ? QUEUED_FOR(segment->thread)
								    : segment->thread,
						   .from_ns = segment->from_ns,
						   .to_ns = segment->to_ns,
						   .instance = instance,
						   .segment = segment };
	}
}

struct interval_index intervals_build(struct analysis *analysis)
{
	struct interval_index all = { 0 };
	struct instance *instance;
	size_t capacity = 0;

	for (size_t i = 0; i < analysis->nr_subjects; i++)
		for (size_t j = 0; (instance = subject_instance(analysis->subjects[i], j)); j++)
			add_instance(&analysis->store, &all, &capacity, instance);
	if (all.size)
		qsort(all.items, all.size, sizeof(*all.items), by_thread_and_start);
	for (size_t i = 0; i < all.size; i++) {
		struct interval *interval = &all.items[i];

		interval->reach_ns = interval->to_ns;
		if (i && interval[-1].thread == interval->thread)
			interval->reach_ns = max_u64(interval->to_ns, interval[-1].reach_ns);
	}
	return all;
}

/* How many of the intervals come before one of @thread that starts at @from_ns. */
static size_t count_before(struct interval_index intervals, uint64_t thread, uint64_t from_ns)
{
	const struct interval key = { .thread = thread, .from_ns = from_ns };

	return partition_point(intervals.size, at,
			       by_thread_and_start(&intervals.items[at], &key) < 0);
}

struct interval_index intervals_of_thread(struct interval_index all, uint64_t thread)
{
	size_t first = count_before(all, thread, 0);
	size_t size = count_before(all, thread + 1, 0) - first;

	return (struct interval_index){ size ? all.items + first : NULL, size };
}

const struct interval *intervals_next(struct interval_index intervals, const struct interval *after,
				      uint64_t from_ns, uint64_t to_ns)
{
	size_t i;

	if (!intervals.size)
		return NULL;
	i = after ? (size_t)(after - intervals.items)
		  : count_before(intervals, intervals.items->thread, to_ns);
	while (i-- && intervals.items[i].reach_ns > from_ns)
		if (intervals.items[i].to_ns > from_ns)
			return &intervals.items[i];
	return NULL;
}

struct interval_window intervals_window_at(struct interval_index intervals, uint64_t ts_ns)
{
	size_t next =
		intervals.size ? count_before(intervals, intervals.items->thread, ts_ns + 1) : 0;
	struct interval_window window = {
		.from_ns = ts_ns,
		.to_ns = next < intervals.size ? intervals.items[next].from_ns : UINT64_MAX,
		.shortest_ns = UINT64_MAX,
	};

	for_each_interval(interval, intervals, ts_ns, ts_ns + 1) {
		window.count++;
		window.to_ns = min_u64(window.to_ns, interval->to_ns);
		window.shortest_ns =
			min_u64(window.shortest_ns, interval->to_ns - interval->from_ns);
	}
	return window;
}
