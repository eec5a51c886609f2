/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Numbers in the log of instances. The low three bits say how many bytes follow the first, so that
 * unlike a varint, a number of any length is one word to write or read, and no branch to
 * mispredict. There must be room for PACKED_MAX_BYTES, even after the last.
 */
#ifndef EXPLAIN_FLOWS_PACKED_H
#define EXPLAIN_FLOWS_PACKED_H

#include <endian.h>
#include <string.h>

#include "base/util.h"

#define PACKED_MAX_BYTES 9
#define PACKED_WHOLE 7 /* the value is the word that follows */

static inline uint8_t *packed_put(uint8_t *out, uint64_t value)
{
	unsigned int more = (unsigned int)(66 - __builtin_clzll(value | 1)) / 8;
	uint64_t word = htole64(value << 3 | more);

	if (unlikely(more >= PACKED_WHOLE)) {
		*out++ = PACKED_WHOLE;
		return mempcpy(out, &value, sizeof(value));
	}
	memcpy(out, &word, sizeof(word));
	return out + 1 + more;
}

static inline uint64_t packed_get(const uint8_t **in)
{
	unsigned int more = **in & 7;
	uint64_t word;

	if (unlikely(more == PACKED_WHOLE)) {
		memcpy(&word, *in + 1, sizeof(word));
		*in += PACKED_MAX_BYTES;
		return word;
	}
	memcpy(&word, *in, sizeof(word));
	*in += 1 + more;
	return le64toh(word) << (56 - 8 * more) >> (59 - 8 * more);
}

#endif /* EXPLAIN_FLOWS_PACKED_H */
