/* SPDX-License-Identifier: BSD-2-Clause */
/* A hash map from 64-bit keys to pointers. Lookups are inline: there is one for each event. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

#define MAP_GOLDEN_RATIO 0x9e3779b97f4a7c15ULL /* its fraction, times 2^64 */

struct map_slot {
	uint64_t key;
	void *value; /* NULL in a free slot */
};

/* Zeroed is empty. */
struct map {
	struct map_slot *slots;
	size_t capacity; /* 0 or a power of two */
	size_t size;
};

/* Fibonacci hashing. Only the product's top bits keep ids that count up apart, in a table of any
 * size. */
static inline size_t map_home(const struct map *map, uint64_t key)
{
	return (key * MAP_GOLDEN_RATIO >> 32) * map->capacity >> 32;
}

/* The slot that holds @key, or the free one where it would go. The map has a capacity. */
static inline struct map_slot *map_slot(const struct map *map, uint64_t key)
{
	size_t i = map_home(map, key);

	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & (map->capacity - 1);
	return &map->slots[i];
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	return map->size ? map_slot(map, key)->value : NULL;
}

/*
 * For keys that count up, in a table too large for the cache: starts to load one that is due soon.
 * GCC drops the call of a function that does nothing else, unless it is inlined early.
 */
__attribute__((always_inline)) static inline void map_prefetch_after(const struct map *map,
								     uint64_t key)
{
	if (map->size)
		__builtin_prefetch(&map->slots[map_home(map, key + 4)]);
}

/* Adds or replaces. @value is not NULL. Returns 0 or -ENOMEM. */
int map_put(struct map *map, uint64_t key, void *value);
/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *map, uint64_t key);
/* Frees the map's own memory, not the values, and leaves it empty. */
void map_release(struct map *map);

/* The used slot that follows @slot, or the first for NULL. NULL after the last. */
struct map_slot *map_next(const struct map *map, const struct map_slot *slot);

/* The body must not add or remove. */
#define map_for_each(map, slot) \
	for (struct map_slot *slot = map_next(map, NULL); slot; slot = map_next(map, slot))

uint64_t hash_bytes(const void *data, size_t size);

#endif /* BASE_MAP_H */
