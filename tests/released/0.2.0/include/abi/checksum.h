/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A recording's checksum: the low 32 bits of XXH64 with seed 0, as in zstd's frames. It is spelt
 * out here because the producer, which needs only libc, writes recordings too.
 */
#ifndef ABI_CHECKSUM_H
#define ABI_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define XXH_P1 0x9e3779b185ebca87ULL
#define XXH_P2 0xc2b2ae3d27d4eb4fULL
#define XXH_P3 0x165667b19e3779f9ULL
#define XXH_P4 0x85ebca77c2b2ae63ULL
#define XXH_P5 0x27d4eb2f165667c5ULL

static inline uint64_t xxh_load(const uint8_t *data, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, data, size);
	return value;
}

static inline uint64_t xxh_rotate(uint64_t value, unsigned int bits)
{
	return value << bits | value >> (64 - bits);
}

static inline uint64_t xxh_round(uint64_t lane, uint64_t input)
{
	return xxh_rotate(lane + input * XXH_P2, 31) * XXH_P1;
}

static inline uint64_t xxh_stripes(const uint8_t *data, size_t nr_stripes)
{
	uint64_t lanes[4] = { XXH_P1 + XXH_P2, XXH_P2, 0, -XXH_P1 }, hash;

	for (; nr_stripes; nr_stripes--, data += 32) {
		lanes[0] = xxh_round(lanes[0], xxh_load(data, 8));
		lanes[1] = xxh_round(lanes[1], xxh_load(data + 8, 8));
		lanes[2] = xxh_round(lanes[2], xxh_load(data + 16, 8));
		lanes[3] = xxh_round(lanes[3], xxh_load(data + 24, 8));
	}
	hash = xxh_rotate(lanes[0], 1) + xxh_rotate(lanes[1], 7) + xxh_rotate(lanes[2], 12) +
	       xxh_rotate(lanes[3], 18);
	for (int i = 0; i < 4; i++)
		hash = (hash ^ xxh_round(0, lanes[i])) * XXH_P1 + XXH_P4;
	return hash;
}

static inline uint32_t file_checksum(const void *bytes, size_t size)
{
	const uint8_t *data = bytes;
	uint64_t hash = (size < 32 ? XXH_P5 : xxh_stripes(data, size / 32)) + size;
	size_t i = size - size % 32;

	for (; size - i >= 8; i += 8)
		hash = xxh_rotate(hash ^ xxh_round(0, xxh_load(data + i, 8)), 27) * XXH_P1 + XXH_P4;
	for (; size - i >= 4; i += 4)
		hash = xxh_rotate(hash ^ xxh_load(data + i, 4) * XXH_P1, 23) * XXH_P2 + XXH_P3;
	for (; i < size; i++)
		hash = xxh_rotate(hash ^ data[i] * XXH_P5, 11) * XXH_P1;
	hash = (hash ^ hash >> 33) * XXH_P2;
	hash = (hash ^ hash >> 29) * XXH_P3;
	return (uint32_t)(hash ^ hash >> 32);
}

#endif /* ABI_CHECKSUM_H */
