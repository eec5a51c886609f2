// SPDX-License-Identifier: BSD-2-Clause
/* Open addressing with linear probing, at most half full. */
#include "base/map.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int map_grow(struct map *map)
{
	struct map grown = { .capacity = map->capacity ? map->capacity * 2 : 16,
			     .size = map->size };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return -ENOMEM;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].value)
			*map_slot(&grown, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = grown;
	return 0;
}

int map_put(struct map *map, uint64_t key, void *value)
{
	struct map_slot *slot;

	if (map->size >= map->capacity / 2 && map_grow(map))
		return -ENOMEM;
	slot = map_slot(map, key);
	map->size += !slot->value;
	*slot = (struct map_slot){ key, value };
	return 0;
}

void *map_remove(struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	void *value = map_get(map, key);
	size_t hole;

	if (!value)
		return NULL;
	/* Move back each entry that the hole would cut off from its home. */
	hole = (size_t)(map_slot(map, key) - map->slots);
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = NULL;
	map->size--;
	return value;
}

void map_release(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

/*
 * Neighbours in one table are neighbours in any. So it leaps about, or a map that is filled from
 * this one would get them all in one cluster while it is small. An odd leap reaches every slot.
 */
struct map_slot *map_next(const struct map *map, const struct map_slot *slot)
{
	size_t leap = map_home(map, 1) | 1, i = slot ? (size_t)(slot - map->slots) : 0;

	if (!map->size)
		return NULL;
	if (!slot && map->slots->value)
		return map->slots;
	while ((i = (i + leap) & (map->capacity - 1)))
		if (map->slots[i].value)
			return &map->slots[i];
	return NULL;
}

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * MAP_GOLDEN_RATIO;
	return hash ^ hash >> 29;
}

/* Every copy has a fixed size, since a call of memcpy() would take longer than all the rest. */
uint64_t hash_bytes(const void *data, size_t size)
{
	const uint8_t *bytes = data;
	size_t rest = size % 8;
	uint64_t hash = size, word = 0;

	for (size_t i = 0; i < size - rest; i += 8) {
		memcpy(&word, bytes + i, sizeof(word));
		hash = hash_word(hash, word);
	}
	if (!rest)
		return hash;
	if (size > 8) {
		memcpy(&word, bytes + size - 8, sizeof(word));
		return hash_word(hash, word >> (64 - 8 * rest));
	}
	while (rest--)
		word = word << 8 | bytes[rest];
	return hash_word(hash, word);
}
