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

int recent_add(struct recent **recent, struct ending *ending, size_t max_bytes)
{
	const struct tracer_span *span = ending->event->span;
	uint64_t start_ns = tracer_cursor_info(ending->instances->cursor)->start_ns;
	uint64_t number = sub_or_zero(span->start_ns + span->dur_ns, start_ns) / NS_PER_S;
	uint64_t from_ns = start_ns + number * NS_PER_S;
	struct recent_second *second;

	if (!*recent && !(*recent = calloc(1, sizeof(**recent))))
		return -ENOMEM;
	offer(&(*recent)->ever, ending, max_bytes);
	second = &(*recent)->seconds[number % RECENT_SECONDS];
	if (second->from_ns > from_ns)
		return 0;
	if (second->from_ns < from_ns)
		start_second(second, from_ns);
	(*recent)->latest = second;
	offer(&second->slowest, ending, max_bytes);
	return histogram_add(&second->wall_ns, span->dur_ns);
}

void recent_forget_before(struct recent *recent, uint64_t from_ns)
{
	for (size_t i = 0; recent && i < RECENT_SECONDS; i++)
		if (recent->seconds[i].from_ns < from_ns && recent->seconds[i].wall_ns.count)
			start_second(&recent->seconds[i], 0);
}

void recent_free(struct recent *recent)
{
	if (!recent)
		return;
	for (size_t i = 0; i < RECENT_SECONDS; i++)
		start_second(&recent->seconds[i], 0);
	put_all(&recent->ever);
	free(recent);
}

int recent_copy(struct recent **copy, const struct recent *recent)
{
	int err = 0;

	*copy = recent ? malloc(sizeof(**copy)) : NULL;
	if (!*copy)
		return recent ? -ENOMEM : 0;
	**copy = *recent;
	(*copy)->latest = NULL;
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
