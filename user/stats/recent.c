// SPDX-License-Identifier: BSD-2-Clause
/* A ring of seconds. An instance belongs to the one in which it ended, whenever it is delivered. */
#include "stats/recent.h"

#include <errno.h>
#include <stdlib.h>

/* Returns the one that has to leave the list, which may be @instance, or NULL. */
static struct kept_instance *insert(struct slowest *list, struct kept_instance *instance)
{
	for (size_t i = 0; i < NR_SLOWEST && instance; i++) {
		struct kept_instance *here = list->items[i];

		if (!here || here->dur_ns < instance->dur_ns) {
			list->items[i] = instance;
			instance = here;
		}
	}
	if (list->items[NR_SLOWEST - 1])
		list->from_ns = list->items[NR_SLOWEST - 1]->dur_ns + 1;
	return instance;
}

static void offer(struct slowest *list, struct ending *ending, size_t max_bytes)
{
	if (ending->event->span->dur_ns < list->from_ns)
		return;
	/* In a full list it takes another's room. */
	if (!ending->kept && (list->from_ns || ending->instances->used_bytes < max_bytes))
		ending->kept = instance_keep(ending->instances, ending->event);
	if (!ending->kept) {
		list->incomplete = true;
		return;
	}
	ending->kept->refs++;
	instance_put(insert(list, ending->kept));
}

static void put_all(struct slowest *list)
{
	for (size_t i = 0; i < NR_SLOWEST; i++)
		instance_put(list->items[i]);
}

static void get_all(struct slowest *list)
{
	for (size_t i = 0; i < NR_SLOWEST && list->items[i]; i++)
		list->items[i]->refs++;
}

static void start_second(struct recent_second *second, uint64_t from_ns)
{
	histogram_release(&second->wall_ns);
	put_all(&second->slowest);
	*second = (struct recent_second){ .from_ns = from_ns };
}

/* Gives the latest second its ordinary instances. */
static int settle(struct recent *recent, const struct histogram *whole)
{
	struct histogram *settled = &recent->settled;

	for (uint32_t i = 0; i < whole->size && settled->count < whole->count; i++) {
		struct histogram_bucket bucket = histogram_bucket(whole, i);
		uint64_t ns = max_u64(bucket.min, whole->min);
		uint32_t same = whole->first + i - settled->first;

		if (same < settled->size)
			bucket.count -= histogram_bucket(settled, same).count;
		if (bucket.count && (histogram_add_many(&recent->seconds[recent->latest].wall_ns,
							ns, bucket.count) ||
				     histogram_add_many(settled, ns, bucket.count)))
			return -ENOMEM;
	}
	return 0;
}

int recent_add(struct span_figures *figures, struct ending *ending, size_t max_bytes)
{
	const struct tracer_span *span = ending->event->span;
	uint64_t start_ns = tracer_cursor_info(ending->instances->cursor)->start_ns;
	uint64_t number = sub_or_zero(span->start_ns + span->dur_ns, start_ns) / NS_PER_S;
	uint64_t from_ns = start_ns + number * NS_PER_S;
	struct recent *recent = figures->last ?: calloc(1, sizeof(*recent));
	struct recent_second *second;

	figures->last = recent;
	if (!recent)
		return -ENOMEM;
	if (from_ns > recent->latest_from_ns) {
		if (settle(recent, &figures->wall_ns))
			return -ENOMEM;
		recent->latest = number % RECENT_SECONDS;
		recent->latest_from_ns = from_ns;
	}
	offer(&recent->ever, ending, max_bytes);
	second = &recent->seconds[number % RECENT_SECONDS];
	if (second->from_ns < from_ns)
		start_second(second, from_ns);
	if (second->from_ns == from_ns) {
		offer(&second->slowest, ending, max_bytes);
		if (histogram_add(&second->wall_ns, span->dur_ns))
			return -ENOMEM;
	}
	recent->ordinary_below_ns = recent->seconds[recent->latest].slowest.from_ns;
	return histogram_add(&recent->settled, span->dur_ns);
}

int recent_update(struct span_figures *figures, uint64_t from_ns)
{
	struct recent *recent = figures->last;

	if (!recent)
		return 0;
	if (settle(recent, &figures->wall_ns))
		return -ENOMEM;
	for (size_t i = 0; i < RECENT_SECONDS; i++)
		if (recent->seconds[i].from_ns < from_ns && recent->seconds[i].wall_ns.count)
			start_second(&recent->seconds[i], 0);
	recent->ordinary_below_ns = recent->seconds[recent->latest].slowest.from_ns;
	return 0;
}

void recent_free(struct recent *recent)
{
	if (!recent)
		return;
	for (size_t i = 0; i < RECENT_SECONDS; i++)
		start_second(&recent->seconds[i], 0);
	put_all(&recent->ever);
	histogram_release(&recent->settled);
	free(recent);
}

int recent_copy(struct recent **copy, const struct recent *recent)
{
	int err;

	*copy = recent ? malloc(sizeof(**copy)) : NULL;
	if (!*copy)
		return recent ? -ENOMEM : 0;
	**copy = *recent;
	err = histogram_copy(&(*copy)->settled, &recent->settled);
	get_all(&(*copy)->ever);
	for (size_t i = 0; i < RECENT_SECONDS; i++) {
		get_all(&(*copy)->seconds[i].slowest);
		if (histogram_copy(&(*copy)->seconds[i].wall_ns, &recent->seconds[i].wall_ns))
			err = -ENOMEM;
	}
	return err;
}

int recent_durations(const struct recent *recent, struct histogram *sum)
{
	for (size_t i = 0; recent && i < RECENT_SECONDS; i++)
		if (histogram_merge(sum, &recent->seconds[i].wall_ns))
			return -ENOMEM;
	return 0;
}

struct slowest recent_slowest(const struct recent *recent)
{
	struct slowest all = { 0 };

	for (size_t i = 0; recent && i < RECENT_SECONDS; i++) {
		const struct slowest *list = &recent->seconds[i].slowest;

		for (size_t n = 0; n < NR_SLOWEST; n++)
			insert(&all, list->items[n]);
		all.incomplete |= list->incomplete;
	}
	return all;
}
