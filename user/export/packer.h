/* SPDX-License-Identifier: BSD-2-Clause */
/* Appending to a binary export. Running out of memory sets @failed, to be checked once. */
#ifndef EXPORT_PACKER_H
#define EXPORT_PACKER_H

#include <endian.h>

#include "abi/varint.h"
#include "base/array.h"

struct packer {
	struct buffer *out;
	bool failed;
};

static inline uint8_t *pack_room(struct packer *packer, size_t bytes)
{
	uint8_t *pos = buffer_room(packer->out, bytes);

	packer->failed |= !pos;
	return pos;
}

static inline void pack_bytes(struct packer *packer, const void *data, size_t size)
{
	uint8_t *pos = pack_room(packer, size);

	if (!pos || !size)
		return;
	memcpy(pos, data, size);
	packer->out->size += size;
}

/* The low @bytes of @value, little-endian. */
static inline void pack_le(struct packer *packer, uint64_t value, size_t bytes)
{
	value = htole64(value);
	pack_bytes(packer, &value, bytes);
}

static inline void pack_double(struct packer *packer, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	pack_le(packer, bits, sizeof(bits));
}

static inline void pack_varint(struct packer *packer, uint64_t value)
{
	uint8_t *pos = pack_room(packer, VARINT_MAX_BYTES);

	if (pos)
		packer->out->size += (size_t)(varint_put(pos, value) - pos);
}

/* As valid UTF-8 with no NUL: such a byte, or an invalid one, becomes U+FFFD. */
void pack_utf8(struct packer *packer, const char *text, size_t size);
/* Two hex digits for each byte. */
void pack_hex(struct packer *packer, const void *data, size_t size);

/* Protocol buffers' wire format. */

enum proto_wire {
	PROTO_VARINT = 0,
	PROTO_FIXED64 = 1,
	PROTO_COUNTED = 2,
	PROTO_FIXED32 = 5,
};

static inline void proto_tag(struct packer *packer, uint32_t field, enum proto_wire wire)
{
	pack_varint(packer, field << 3 | wire);
}

static inline void proto_uint(struct packer *packer, uint32_t field, uint64_t value)
{
	proto_tag(packer, field, PROTO_VARINT);
	pack_varint(packer, value);
}

/* Starts a message or a string. Give what this returns to proto_end(). */
static inline size_t proto_begin(struct packer *packer, uint32_t field)
{
	proto_tag(packer, field, PROTO_COUNTED);
	pack_varint(packer, 0);
	return packer->out->size;
}

void proto_end(struct packer *packer, size_t start);
void proto_string(struct packer *packer, uint32_t field, const char *text);

#endif /* EXPORT_PACKER_H */
