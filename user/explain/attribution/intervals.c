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

static void add_whole(struct store *store, struct interval_index *all, size_t *capacity,
		      struct instance *instance)
{
	struct interval *interval = store_push(store, all->items, all->size, *capacity);

	if (interval)
		*interval = (struct interval){ .from_ns = instance->start_ns,
					       .to_ns = instance->start_ns + instance->dur_ns,
					       .instance = instance };
}

static void add_segments(struct store *store, struct interval_index *all, size_t *capacity,
			 struct instance *instance)
{
	for (const struct segment *segment = instance->segments;
	     segment < instance->segments + instance->nr_segments; segment++) {
		bool queued = segment->queue && !segment->path && !instance->timeline;
		struct interval *interval;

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

static void link_back(struct interval *interval, const struct interval *first)
{
	size_t before = (size_t)(interval - first);

	interval->reach_ns = max_u64(interval->to_ns, before ? interval[-1].reach_ns : 0);
	for (interval->skip = 1;
	     interval->skip <= before && (interval - interval->skip)->to_ns <= interval->to_ns;)
		interval->skip += (interval - interval->skip)->skip;
}

static struct interval_index build(struct analysis *analysis,
				   void (*add)(struct store *store, struct interval_index *all,
					       size_t *capacity, struct instance *instance))
{
	struct interval_index all = { 0 };
	struct instance *instance;
	size_t capacity = 0;

	for (size_t i = 0; i < analysis->nr_subjects; i++)
		for (size_t j = 0; (instance = subject_instance(analysis->subjects[i], j)); j++)
			if (!instance->original)
				add(&analysis->store, &all, &capacity, instance);
	if (all.size)
		qsort(all.items, all.size, sizeof(*all.items), by_thread_and_start);
	for (size_t i = 0, first = 0; i < all.size; i++) {
		if (all.items[i].thread != all.items[first].thread)
			first = i;
		link_back(&all.items[i], &all.items[first]);
	}
	return all;
}

struct interval_index intervals_of_instances(struct analysis *analysis)
{
	return build(analysis, add_whole);
}

struct interval_index intervals_of_segments(struct analysis *analysis)
{
	return build(analysis, add_segments);
}

struct interval_index intervals_of_thread(struct interval_index all, uint64_t thread)
{
	size_t first = partition_point(all.size, at, all.items[at].thread < thread);
	size_t size = partition_point(all.size, at, all.items[at].thread <= thread) - first;

	return (struct interval_index){ size ? all.items + first : NULL, size };
}

static size_t count_before(struct interval_index intervals, uint64_t from_ns)
{
	return partition_point(intervals.size, at, intervals.items[at].from_ns < from_ns);
}

const struct interval *intervals_next(struct interval_index intervals, const struct interval *after,
				      uint64_t from_ns, uint64_t to_ns)
{
	size_t end = after ? (size_t)(after - intervals.items) : count_before(intervals, to_ns);

	for (; end && intervals.items[end - 1].reach_ns > from_ns;
	     end -= intervals.items[end - 1].skip)
		if (intervals.items[end - 1].to_ns > from_ns)
			return &intervals.items[end - 1];
	return NULL;
}

struct interval_window intervals_window_at(struct interval_index intervals, uint64_t ts_ns)
{
	size_t next = count_before(intervals, ts_ns + 1);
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
