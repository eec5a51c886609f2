// SPDX-License-Identifier: BSD-2-Clause
/* Interns the names and span paths that outlive a pass. */
#include "explain/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/shape.h"
#include "base/util.h"
#include "explain/waits/purpose.h"

#define MAX_TEXT_BYTES (32 * MIB)
#define MAX_PATHS 65536
#define MAX_VALUE_BYTES 200

const char store_stand_in[] = "(other)";

const char *store_text(struct store *store, const char *text, size_t size)
{
	const struct interned *entry = intern_find(&store->texts, text, size);

	if (!entry && store->text_bytes < MAX_TEXT_BYTES) {
		entry = intern_add(&store->texts, text, size);
		store->text_bytes += size + 64;
		store->out_of_memory |= !entry;
	}
	return entry ? entry->text : store_stand_in;
}

const char *store_value(struct store *store, const struct tracer_field *field)
{
	char text[MAX_VALUE_BYTES + 4];
	size_t size = 0;

	if (field->type == TRACER_FIELD_I64) {
		size = snprintf(text, sizeof(text), "%" PRId64, field->i64);
	} else if (field->type == TRACER_FIELD_U64) {
		size = snprintf(text, sizeof(text), "%" PRIu64, field->u64);
	} else if (field->type == TRACER_FIELD_STR) {
		for (; size < min_u64(field->size, MAX_VALUE_BYTES); size++)
			text[size] = (char)(field->data[size] ?: ' ');
		if (field->cut || field->size > size)
			size += snprintf(text + size, sizeof(text) - size, "...");
	} else {
		return NULL;
	}
	return store_text(store, text, size);
}

const char *store_shape(struct store *store, const char *owner, const struct tracer_field *field)
{
	char text[MAX_VALUE_BYTES];
	size_t size;

	if (field->type != TRACER_FIELD_STR || span_has_shapes(owner))
		return NULL;
	size = shape_value(text, sizeof(text), field->data, field->size, field->cut);
	if (!size || (size == field->size && !memcmp(text, field->data, size)))
		return NULL;
	return store_text(store, text, size);
}

const struct tail_path *store_path(struct store *store, const struct tail_path *parent,
				   const char *name, bool flow)
{
	uint64_t key = (uintptr_t)parent * 0xff51afd7ed558ccdULL ^ (uintptr_t)name;
	struct tail_path *path;

	for (; (path = map_get(&store->paths, key)); key++)
		if (path->parent == parent && path->name == name && path->flow == flow)
			return path;
	if (store->paths.size >= MAX_PATHS)
		return parent;
	path = malloc(sizeof(*path));
	if (!path || map_put(&store->paths, key, path)) {
		free(path);
		store->out_of_memory = true;
		return parent;
	}
	*path = (struct tail_path){ parent,
				    name,
				    parent ? parent->depth + 1 : 0,
				    store->paths.size,
				    flow,
				    names_lock_wait(name) };
	return path;
}

void store_release(struct store *store)
{
	map_for_each(&store->paths, slot)
		free(slot->value);
	map_release(&store->paths);
	map_for_each(&store->requests, slot)
		free(slot->value);
	map_release(&store->requests);
	map_release(&store->purposes);
	intern_release(&store->texts);
}
