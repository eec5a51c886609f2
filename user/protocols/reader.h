/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Takes lines and frames from the piece that is being fed. What lies within one piece is not
 * copied. The bytes that these return last until the next is asked for, or the step ends.
 */
#ifndef PROTOCOLS_READER_H
#define PROTOCOLS_READER_H

#include "protocols/parser.h"

enum read {
	READ_DONE,
	READ_MORE,   /* the piece is used up */
	READ_FAILED, /* the bytes were not copied, or there is no room to hold them */
};

/* A message that starts with its length. Each callback returns STEP_OK to go on. */
struct framing {
	size_t header_bytes;
	/* Optional, and before the first byte is taken. */
	enum step (*on_start)(struct conversation *conv, uint8_t first);
	/* Calls frame_expect(). */
	enum step (*on_header)(struct conversation *conv, const uint8_t *header);
	/* Optional. With the bytes that were wanted, or those that were copied and @body.bad. */
	enum step (*on_body)(struct conversation *conv, struct bytes body);
	enum step (*on_end)(struct conversation *conv);
};

static inline enum step step_of(enum read read)
{
	return read == READ_FAILED ? STEP_LOST : STEP_OK;
}

static inline void reader_take(struct conversation *conv, size_t bytes)
{
	if (conv->piece.data)
		conv->piece.data += bytes;
	conv->piece.size -= bytes;
	side_of(conv)->uncounted += bytes;
}

/* Passes over the side's @left bytes, copied or not. Returns whether that was all of them. */
static inline bool reader_skip(struct conversation *conv)
{
	struct side *side = side_of(conv);
	size_t bytes = min_u64(side->left, conv->piece.size);

	reader_take(conv, bytes);
	side->left -= bytes;
	return !side->left;
}

/* Adds what fits in @capacity of the piece's first @bytes to those held, and takes nothing. */
bool reader_hold(struct conversation *conv, size_t bytes, size_t capacity);
void reader_release(struct conversation *conv, struct side *side);

enum read read_cut_bytes(struct conversation *conv, size_t size, struct bytes *out);

static inline enum read read_bytes(struct conversation *conv, size_t size, struct bytes *out)
{
	if (size && (size > conv->piece.size || !conv->piece.data || side_of(conv)->held_bytes))
		return read_cut_bytes(conv, size, out);
	*out = bytes_of(size ? (const void *)conv->piece.data : "", size);
	reader_take(conv, size);
	return READ_DONE;
}

/* Gives a line without its end; of one over @max bytes only those, and then @line->bad. */
enum read read_line(struct conversation *conv, size_t max, struct bytes *line);

/* Takes the next word of @line, between spaces. It is empty after the last. */
struct bytes next_word(struct bytes *line);
/* Whether @digits is a decimal number below 10^18. */
static inline bool parse_decimal(struct bytes digits, uint64_t *value)
{
	*value = 0;
	if (digits.pos == digits.end || size_of(digits) > 18)
		return false;
	for (const uint8_t *digit = digits.pos; digit < digits.end; digit++) {
		if (*digit < '0' || *digit > '9')
			return false;
		*value = *value * 10 + (*digit - '0');
	}
	return true;
}

enum step read_frame(struct conversation *conv, const struct framing *framing);

static inline void frame_expect(struct conversation *conv, uint64_t body_bytes, uint16_t wanted)
{
	struct side *side = side_of(conv);

	side->wanted = (uint16_t)min_u64(wanted, body_bytes);
	side->left = body_bytes;
}

static inline uint32_t big_endian(const uint8_t *data, size_t size)
{
	uint32_t value = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < size; i++)
		value = value << 8 | data[i];
	return value;
}

static inline uint32_t little_endian(const uint8_t *data, size_t size)
{
	uint32_t value = 0;

	while (size--)
		value = value << 8 | data[size];
	return value;
}

#endif /* PROTOCOLS_READER_H */
