// SPDX-License-Identifier: BSD-2-Clause
/* From descriptors to sites. */
#include "capture/site_table.h"

#include <stdlib.h>

#include "abi/async.h"
#include "base/array.h"
#include "format/batch.h"

static uint32_t bytes_before_fields(enum site_kind kind)
{
	/* These payloads are the event itself, or a collector's, which leaves fields out. */
	if (kind == SITE_NAMED_BEGIN || kind == SITE_COUNTER || kind == SITE_FLOW_BEGIN ||
	    kind == SITE_FLOW_END || kind == SITE_ALLOC_FLUSH || kind == SITE_ASYNC_STEPS)
		return UINT32_MAX;
	return site_is_async(kind) ? ASYNC_OWN_ID_BYTES : 0;
}

int site_table_update(struct site_table *sites)
{
	if (array_reserve(sites->by_index, sites->capacity, sites->descriptors.size))
		return -ENOMEM;
	while (sites->size < sites->descriptors.size) {
		const struct interned *descriptor = sites->descriptors.by_id[sites->size];
		struct known_site *site = calloc(1, sizeof(*site));
		enum site_kind kind = (uint8_t)descriptor->text[0];

		if (!site)
			return -ENOMEM;
		site->descriptor = descriptor;
		site->max_payload_bytes = sites->no_fields ? bytes_before_fields(kind) : UINT32_MAX;
		sites->by_index[sites->size++] = site;
		if (map_put(&sites->by_id, site_id(descriptor->text, descriptor->size), site))
			return -ENOMEM;
	}
	return 0;
}

/* A site enters the stream with its first event, so that idle ones cost a recording nothing. */
int site_number(struct known_site *site, struct record_sink *sink)
{
	int number = (int)site->number;

	if (!number)
		number = record_put_site(sink, site->descriptor->text, site->descriptor->size);
	if (number > 0)
		site->number = (uint32_t)number;
	return number;
}

void site_table_release(struct site_table *sites)
{
	for (size_t i = 0; i < sites->size; i++)
		free(sites->by_index[i]);
	free(sites->by_index);
	map_release(&sites->by_id);
	intern_release(&sites->descriptors);
}
