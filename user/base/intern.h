/* SPDX-License-Identifier: BSD-2-Clause */
/* A set of byte strings, each with a small dense id and an address that does not change. */
#ifndef BASE_INTERN_H
#define BASE_INTERN_H

#include <stdbool.h>

#include "base/map.h"

struct interned {
	uint32_t id;
	uint32_t size;
	char text[]; /* with a NUL after @size bytes */
};

/* Zeroed is empty. */
struct intern_set {
	struct map by_hash;
	struct interned **by_id;
	size_t size;
	size_t capacity;
	size_t first_free; /* no id before it is free */
};

const struct interned *intern_find(const struct intern_set *set, const void *text, size_t size);
/* Finds or adds. Returns NULL when out of memory. */
const struct interned *intern_add(struct intern_set *set, const void *text, size_t size);
/* Removes those that @goes for. Each leaves a NULL in @by_id, until a new string takes its id. */
void intern_remove_if(struct intern_set *set, bool (*goes)(uint32_t id, void *ctx), void *ctx);
void intern_release(struct intern_set *set);

#endif /* BASE_INTERN_H */
