// SPDX-License-Identifier: BSD-2-Clause
/* A recorder's table from site ids to descriptors, and the mappings that it grows in. */
#include "probe/recorder/sites.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "probe/site.h"

#define REGION_FIRST_BYTES (16 * KIB)
#define FIRST_SLOTS 256

int region_reserve(struct region *region, size_t bytes)
{
	size_t grown = max_u64(region->bytes, REGION_FIRST_BYTES);
	void *data;

	if (bytes <= region->bytes)
		return 0;
	while (grown < bytes)
		grown *= 2;
	if (region->data)
		data = mremap(region->data, region->bytes, grown, MREMAP_MAYMOVE);
	else
		data = mmap(NULL, grown, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			    0);
	if (data == MAP_FAILED)
		return -ENOMEM;
	*region = (struct region){ data, grown };
	return 0;
}

void region_release(struct region *region)
{
	if (region->data)
		munmap(region->data, region->bytes);
	*region = (struct region){ 0 };
}

static int make_room(struct site_table *table, size_t nr_more)
{
	struct site_table grown = { .capacity = max_u64(table->capacity, FIRST_SLOTS) };
	const struct known_site *slots = table->slots.data;

	while (grown.capacity < 2 * (table->size + nr_more))
		grown.capacity *= 2;
	if (grown.capacity == table->capacity)
		return 0;
	if (region_reserve(&grown.slots, grown.capacity * sizeof(*slots)))
		return -ENOMEM;
	for (size_t i = 0; i < table->capacity; i++)
		if (slots[i].id)
			*site_table_slot(&grown, slots[i].id) = slots[i];
	region_release(&table->slots);
	table->slots = grown.slots;
	table->capacity = grown.capacity;
	return 0;
}

int site_table_add_object(struct site_table *table, const struct object *object)
{
	if (make_room(table, object->nr_sites))
		return -ENOMEM;
	for (size_t i = 0; i < object->nr_sites; i++) {
		const char *text = site_text(&object->sites[i]);
		size_t size = site_text_size(text, SITE_MAX_TEXT_BYTES);
		uint64_t id = site_id(text, size);
		struct known_site *slot = site_table_slot(table, id);

		if (slot->id || !size)
			continue;
		if (region_reserve(&table->texts, table->text_bytes + size))
			return -ENOMEM;
		memcpy((char *)table->texts.data + table->text_bytes, text, size);
		*slot = (struct known_site){ .id = id, .offset = table->text_bytes, .size = size };
		table->text_bytes += size;
		table->size++;
	}
	return 0;
}

void site_table_release(struct site_table *table)
{
	region_release(&table->slots);
	region_release(&table->texts);
}
