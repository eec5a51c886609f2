/* SPDX-License-Identifier: BSD-2-Clause */
/* Growing arrays and byte buffers. */
#ifndef BASE_ARRAY_H
#define BASE_ARRAY_H

#include <stddef.h>
#include <stdint.h>

int array_grow(void *items_ptr, size_t *capacity, size_t needed, size_t item_bytes);

/* Makes room for @needed items; new ones are zeroed. Gives 0 or -ENOMEM. */
#define array_reserve(items, capacity, needed) \
	((needed) <= (capacity) ? 0 : array_grow(&(items), &(capacity), needed, sizeof(*(items))))

/* Zeroed is empty. */
struct buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
};

/* Makes room for @bytes more, and returns where they go, or NULL. The caller advances the size. */
static inline uint8_t *buffer_room(struct buffer *buffer, size_t bytes)
{
	if (array_reserve(buffer->data, buffer->capacity, buffer->size + bytes + 1))
		return NULL;
	return buffer->data + buffer->size;
}

int buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_release(struct buffer *buffer);

#endif /* BASE_ARRAY_H */
