/* SPDX-License-Identifier: BSD-2-Clause */
/* LEB128 integers and counted strings, as payloads and recordings hold them. Needs only libc. */
#ifndef ABI_VARINT_H
#define ABI_VARINT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define VARINT_MAX_BYTES 10

/* The put functions return the end of what they wrote. The caller has made room. */
static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)value | 0x80;
	*out++ = (uint8_t)value;
	return out;
}

static inline uint8_t *blob_put(uint8_t *out, const void *data, size_t size)
{
	out = varint_put(out, size);
	if (size)
		memcpy(out, data, size);
	return out + size;
}

static inline uint64_t zigzag_encode(int64_t value)
{
	return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t zigzag_decode(uint64_t value)
{
	return (int64_t)((value >> 1) ^ -(value & 1));
}

/*
 * Untrusted bytes being read. Reading past the end gives zeros and sets @bad, so that a parser can
 * read a whole record and check once.
 */
struct bytes {
	const uint8_t *pos;
	const uint8_t *end;
	bool bad;
};

static inline struct bytes bytes_of(const void *data, size_t size)
{
	const uint8_t *pos = data;

	return (struct bytes){ .pos = pos, .end = size ? pos + size : pos };
}

static inline size_t bytes_left(const struct bytes *in)
{
	return (size_t)(in->end - in->pos);
}

static inline uint64_t varint_get(struct bytes *in)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; in->pos < in->end && shift < 64; shift += 7) {
		uint8_t byte = *in->pos++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	in->bad = true;
	return 0;
}

static inline struct bytes bytes_take(struct bytes *in, uint64_t size)
{
	if (size > bytes_left(in)) {
		in->bad = true;
		size = 0;
	}

	struct bytes part = bytes_of(in->pos, size);

	in->pos = part.end;
	return part;
}

static inline struct bytes blob_get(struct bytes *in)
{
	return bytes_take(in, varint_get(in));
}

#endif /* ABI_VARINT_H */
