/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a consumer keeps for some of a cursor's open async spans. A filter may hide their ends, so
 * the entries of those that have ended are swept out now and then.
 */
#ifndef CURSOR_ASYNC_MAP_H
#define CURSOR_ASYNC_MAP_H

#include <tracer/consumer.h>

#include "base/map.h"

/* The first member of each entry. */
struct async_entry {
	pid_t pid;
	uint64_t id;
	uint64_t serial;
};

/* Set the members up to @release, and zero the rest. */
struct async_map {
	const struct tracer_cursor *cursor;
	size_t entry_bytes;
	/* Frees what an entry points to. */
	void (*release)(struct async_map *map, void *entry);
	struct map by_serial;
	size_t size_after_sweep;
};

/* These are for spans that are open, or whose end is being delivered. */

/* Its entry, which is zeroed if it is new. NULL if there is no such span, or no memory. */
void *async_map_add(struct async_map *map, pid_t pid, uint64_t id);
void *async_map_find(const struct async_map *map, pid_t pid, uint64_t id);
void async_map_remove(struct async_map *map, void *entry);
void async_map_release(struct async_map *map);

#endif /* CURSOR_ASYNC_MAP_H */
