// SPDX-License-Identifier: BSD-2-Clause
/* Interned strings. One whose hash is taken goes under the next free key. */
#include "base/intern.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* Leaves in @key where the string is, or where it would go. */
static struct interned *lookup(const struct intern_set *set, const void *text, size_t size,
			       uint64_t *key)
{
	for (*key = hash_bytes(text, size);; ++*key) {
		struct interned *entry = map_get(&set->by_hash, *key);

		if (!entry || (entry->size == size && (!size || !memcmp(entry->text, text, size))))
			return entry;
	}
}

const struct interned *intern_find(const struct intern_set *set, const void *text, size_t size)
{
	uint64_t key;

	return lookup(set, text, size, &key);
}

const struct interned *intern_add(struct intern_set *set, const void *text, size_t size)
{
	uint64_t key;
	struct interned *entry = lookup(set, text, size, &key);

	if (entry)
		return entry;
	if (array_reserve(set->by_id, set->capacity, set->size + 1))
		return NULL;
	entry = calloc(1, sizeof(*entry) + size + 1);
	if (!entry || map_put(&set->by_hash, key, entry)) {
		free(entry);
		return NULL;
	}
	while (set->first_free < set->size && set->by_id[set->first_free])
		set->first_free++;
	entry->id = (uint32_t)set->first_free;
	entry->size = (uint32_t)size;
	if (size)
		memcpy(entry->text, text, size);
	set->by_id[entry->id] = entry;
	set->size += entry->id == set->size;
	return entry;
}

/* The map is filled again, since a string may be under a later key than its hash. */
void intern_remove_if(struct intern_set *set, bool (*goes)(uint32_t id, void *ctx), void *ctx)
{
	uint64_t key;

	for (size_t i = 0; i < set->by_hash.capacity; i++)
		set->by_hash.slots[i].value = NULL;
	set->by_hash.size = set->first_free = 0;
	for (uint32_t id = 0; id < set->size; id++) {
		struct interned *entry = set->by_id[id];

		if (entry && goes(id, ctx)) {
			free(entry);
			set->by_id[id] = NULL;
		} else if (entry && !lookup(set, entry->text, entry->size, &key)) {
			map_put(&set->by_hash, key, entry);
		}
	}
}

void intern_release(struct intern_set *set)
{
	for (size_t i = 0; i < set->size; i++)
		free(set->by_id[i]);
	free(set->by_id);
	map_release(&set->by_hash);
	*set = (struct intern_set){ 0 };
}
