// SPDX-License-Identifier: BSD-2-Clause
/* Growing arrays and byte buffers. */
#include "base/array.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

int array_grow(void *items_ptr, size_t *capacity, size_t needed, size_t item_bytes)
{
	size_t grown = max_u64(max_u64(needed, *capacity * 2), 4);
	char *items;

	memcpy(&items, items_ptr, sizeof(items));
	items = reallocarray(items, grown, item_bytes);
	if (!items)
		return -ENOMEM;
	memset(items + *capacity * item_bytes, 0, (grown - *capacity) * item_bytes);
	memcpy(items_ptr, &items, sizeof(items));
	*capacity = grown;
	return 0;
}

int buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	uint8_t *room = buffer_room(buffer, size);

	if (!room)
		return -ENOMEM;
	if (size)
		memcpy(room, data, size);
	buffer->size += size;
	return 0;
}

void buffer_release(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}
