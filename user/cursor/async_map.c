// SPDX-License-Identifier: BSD-2-Clause
/* Entries by their span's serial number, since its id may go to another. */
#include "cursor/async_map.h"

#include <stdlib.h>

#include "cursor/cursor.h"
#include "cursor/decode.h"

#define MIN_SWEPT 256

/* 0 if no such span is open. */
static uint64_t serial_of(const struct async_map *map, pid_t pid, uint64_t id)
{
	const struct async_span *async =
		async_find(&cursor_decoder(map->cursor)->spans.async, pid, id);

	return async ? async->serial : 0;
}

static void free_entry(struct async_map *map, void *entry)
{
	map->release(map, entry);
	free(entry);
}

static void sweep(struct async_map *map)
{
	struct map kept = { 0 };

	map_for_each(&map->by_serial, slot) {
		struct async_entry *entry = slot->value;

		if (serial_of(map, entry->pid, entry->id) != entry->serial ||
		    map_put(&kept, entry->serial, entry))
			free_entry(map, entry);
	}
	map_release(&map->by_serial);
	map->by_serial = kept;
	map->size_after_sweep = kept.size;
}

void *async_map_find(const struct async_map *map, pid_t pid, uint64_t id)
{
	return map->by_serial.size ? map_get(&map->by_serial, serial_of(map, pid, id)) : NULL;
}

void *async_map_add(struct async_map *map, pid_t pid, uint64_t id)
{
	uint64_t serial = serial_of(map, pid, id);
	struct async_entry *entry = map_get(&map->by_serial, serial);

	if (entry || !serial)
		return entry;
	if (map->by_serial.size >= 2 * map->size_after_sweep + MIN_SWEPT)
		sweep(map);
	entry = calloc(1, map->entry_bytes);
	if (!entry || map_put(&map->by_serial, serial, entry)) {
		free(entry);
		return NULL;
	}
	*entry = (struct async_entry){ pid, id, serial };
	return entry;
}

void async_map_remove(struct async_map *map, void *entry)
{
	map_remove(&map->by_serial, ((struct async_entry *)entry)->serial);
	free_entry(map, entry);
}

void async_map_release(struct async_map *map)
{
	map_for_each(&map->by_serial, slot)
		free_entry(map, slot->value);
	map_release(&map->by_serial);
}
