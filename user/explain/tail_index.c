// SPDX-License-Identifier: BSD-2-Clause
/* Finds the sampled legs, or instances, that overlap a stretch of time. */
#include "explain/tail_index.h"

#include <stdlib.h>

static int by_thread_and_start(const void *a, const void *b)
{
	const struct window *left = a, *right = b;

	if (left->thread != right->thread)
		return left->thread < right->thread ? -1 : 1;
	return (left->from_ns > right->from_ns) - (left->from_ns < right->from_ns);
}

static void add_sample(struct store *store, struct windows *all, size_t *capacity,
		       struct sample *sample)
{
	struct window *window = store_push(store, all->items, all->size, *capacity);

	if (window)
		*window = (struct window){ .thread = WHOLE_SAMPLES,
					   .from_ns = sample->start_ns,
					   .to_ns = sample->start_ns + sample->dur_ns,
					   .sample = sample };
	for (const struct leg *leg = sample->legs; leg < sample->legs + sample->nr_legs; leg++) {
		window = store_push(store, all->items, all->size, *capacity);
		if (window)
			*window = (struct window){ leg->thread, leg->from_ns, leg->to_ns,
						   0,		sample,	      leg };
	}
}

struct windows windows_build(struct inquiry *inquiry)
{
	struct windows all = { 0 };
	struct sample *sample;
	size_t capacity = 0;

	for (size_t i = 0; i < inquiry->nr_subjects; i++)
		for (size_t j = 0; (sample = subject_sample(inquiry->subjects[i], j)); j++)
			add_sample(&inquiry->store, &all, &capacity, sample);
	if (all.size)
		qsort(all.items, all.size, sizeof(*all.items), by_thread_and_start);
	for (size_t i = 0; i < all.size; i++) {
		struct window *window = &all.items[i];

		window->reach_ns = window->to_ns;
		if (i && window[-1].thread == window->thread)
			window->reach_ns = max_u64(window->to_ns, window[-1].reach_ns);
	}
	return all;
}

/* How many of the windows come before one of @thread that starts at @from_ns. */
static size_t count_before(struct windows windows, uint64_t thread, uint64_t from_ns)
{
	const struct window key = { .thread = thread, .from_ns = from_ns };
	size_t low = 0, high = windows.size;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (by_thread_and_start(&windows.items[middle], &key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct windows windows_of_thread(struct windows all, uint64_t thread)
{
	size_t first = count_before(all, thread, 0);
	size_t size = count_before(all, thread + 1, 0) - first;

	return (struct windows){ size ? all.items + first : NULL, size };
}

const struct window *windows_next(struct windows windows, const struct window *after,
				  uint64_t from_ns, uint64_t to_ns)
{
	size_t i;

	if (!windows.size)
		return NULL;
	i = after ? (size_t)(after - windows.items)
		  : count_before(windows, windows.items->thread, to_ns);
	while (i-- && windows.items[i].reach_ns > from_ns)
		if (windows.items[i].to_ns > from_ns)
			return &windows.items[i];
	return NULL;
}
