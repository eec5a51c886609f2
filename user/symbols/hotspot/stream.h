/* SPDX-License-Identifier: BSD-2-Clause */
/* HotSpot's CompressedReadStream, in which it keeps line numbers and debug information. */
#ifndef SYMBOLS_HOTSPOT_STREAM_H
#define SYMBOLS_HOTSPOT_STREAM_H

#include <stdbool.h>
#include <stdint.h>

struct compressed_stream {
	const uint8_t *next;
	const uint8_t *end;
	bool overrun; /* it gives zeros from then on */
};

static inline uint32_t compressed_byte(struct compressed_stream *stream)
{
	stream->overrun |= stream->next == stream->end;
	return stream->overrun ? 0 : *stream->next++;
}

/* Pack200's UNSIGNED5: up to five digits in base 64, of which one below 192 is the last. */
static inline uint32_t compressed_unsigned(struct compressed_stream *stream)
{
	uint32_t sum = 0;

	for (int shift = 0; shift <= 24; shift += 6) {
		uint32_t digit = compressed_byte(stream);

		sum += digit << shift;
		if (digit < 192)
			break;
	}
	return sum;
}

/* In two's complement. */
static inline uint32_t compressed_signed(struct compressed_stream *stream)
{
	uint32_t zigzag = compressed_unsigned(stream);

	return zigzag >> 1 ^ -(zigzag & 1);
}

#endif /* SYMBOLS_HOTSPOT_STREAM_H */
