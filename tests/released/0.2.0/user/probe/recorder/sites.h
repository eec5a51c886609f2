/* SPDX-License-Identifier: BSD-2-Clause */
/* A recorder's table from site ids to descriptors, and the mappings that it grows in. */
#ifndef PROBE_RECORDER_SITES_H
#define PROBE_RECORDER_SITES_H

#include "probe/producer.h"

/* A mapping that grows, and may move when it does. Zeroed is empty. */
struct region {
	void *data;
	size_t bytes;
};

struct known_site {
	uint64_t id;	 /* 0 in a free slot */
	uint64_t chunk;	 /* 1 + the number of the last chunk that defined it */
	uint64_t offset; /* of its descriptor in site_table.texts */
	uint32_t size;
	uint32_t number; /* 0 until its first event */
};

/* It has copies of the descriptors, since events outlast an object that is unloaded. */
struct site_table {
	struct region slots;
	struct region texts;
	size_t capacity; /* 0 or a power of two */
	size_t size;
	size_t text_bytes;
	uint32_t nr_numbered;
};

/* New bytes are zero. Returns 0 or -ENOMEM. */
int region_reserve(struct region *region, size_t bytes);
void region_release(struct region *region);
int site_table_add_object(struct site_table *table, const struct object *object);
void site_table_release(struct site_table *table);

/* The slot that has @id, or the free one where it would go. The table has a capacity. */
static inline struct known_site *site_table_slot(const struct site_table *table, uint64_t id)
{
	struct known_site *slots = table->slots.data;
	size_t i = id & (table->capacity - 1);

	while (slots[i].id && slots[i].id != id)
		i = (i + 1) & (table->capacity - 1);
	return &slots[i];
}

#endif /* PROBE_RECORDER_SITES_H */
