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
	entry->id = (uint32_t)set->size;
	entry->size = (uint32_t)size;
	if (size)
		memcpy(entry->text, text, size);
	set->by_id[set->size++] = entry;
	return entry;
}

void intern_release(struct intern_set *set)
{
	for (size_t i = 0; i < set->size; i++)
		free(set->by_id[i]);
	free(set->by_id);
	map_release(&set->by_hash);
	*set = (struct intern_set){ 0 };
}
