// SPDX-License-Identifier: BSD-2-Clause
/* Sums by key in a map. Keys may be addresses, so nothing goes by their order. */
#include "explain/compare/grouping.h"

#include <stdlib.h>
#include <string.h>

struct key_sum {
	uint64_t key;
	double weight;
	size_t size;
	uint32_t order; /* the least */
};

struct key_sums {
	struct map by_key; /* to an index, plus 1 */
	struct key_sum *items;
	size_t size, capacity;
};

static struct key_sum *sum_of(struct store *store, struct key_sums *sums, uint64_t key)
{
	uintptr_t place = (uintptr_t)map_get(&sums->by_key, key);
	struct key_sum *sum;

	if (place)
		return &sums->items[place - 1];
	sum = store_push(store, sums->items, sums->size, sums->capacity);
	if (!sum)
		return NULL;
	*sum = (struct key_sum){ .key = key, .order = UINT32_MAX };
	store->out_of_memory |= map_put(&sums->by_key, key, (void *)(uintptr_t)sums->size) != 0;
	return sum;
}

static void add_up(struct entry_group whole, key_fn key, struct key_args args,
		   struct key_sums *sums)
{
	struct key_sum *sum = NULL;

	for (struct entry *entry = whole.entries; entry < whole.entries + whole.size; entry++) {
		entry->key = key(entry->charge, args);
		if (!sum || sum->key != entry->key)
			sum = sum_of(whole.store, sums, entry->key);
		if (!sum)
			continue;
		sum->weight += entry->weight;
		sum->size++;
		sum->order = (uint32_t)min_u64(sum->order, entry->order);
	}
}

/* Takes it out of @sums, which has at least one. */
static struct key_sum take_heaviest(struct key_sums *sums)
{
	struct key_sum *best = sums->items, taken;

	for (struct key_sum *sum = best + 1; sum < sums->items + sums->size; sum++)
		if (sum->weight != best->weight ? sum->weight > best->weight
						: sum->order < best->order)
			best = sum;
	taken = *best;
	*best = sums->items[--sums->size];
	return taken;
}

static void swap(struct entry *a, struct entry *b)
{
	const struct entry kept = *a;

	*a = *b;
	*b = kept;
}

/* Moves the entries of @sum to the front of @rest, and takes them out of that. */
static struct entry_group gather(struct entry_group *rest, struct key_sum sum)
{
	struct entry_group group = { rest->store, rest->entries, 0, sum.weight };

	for (struct entry *entry = rest->entries; group.size < sum.size; entry++) {
		if (entry->key != sum.key)
			continue;
		if (entry != &group.entries[group.size])
			swap(entry, &group.entries[group.size]);
		if (group.entries[group.size].order == sum.order)
			swap(group.entries, &group.entries[group.size]);
		group.size++;
	}
	rest->entries += group.size;
	rest->size -= group.size;
	return group;
}

struct split_totals split(struct entry_group whole, key_fn key, struct key_args args,
			  struct entry_group *top, size_t max)
{
	struct split_totals totals = { 0 };
	struct key_sums sums = { 0 };

	add_up(whole, key, args, &sums);
	for (size_t i = 0; i < sums.size; i++) {
		totals.weight += sums.items[i].weight > 0 ? sums.items[i].weight : 0;
		totals.count += sums.items[i].weight > 0;
	}
	/* With no memory, callers still get a first entry to look at. */
	for (size_t i = 0; i < max; i++)
		top[i] = sums.size ? gather(&whole, take_heaviest(&sums))
				   : (struct entry_group){ whole.store, i ? NULL : whole.entries, 0,
							   0 };
	map_release(&sums.by_key);
	free(sums.items);
	return totals;
}
