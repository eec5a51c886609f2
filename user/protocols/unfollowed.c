// SPDX-License-Identifier: BSD-2-Clause
/* Recognises HTTP/2 and WebSockets, whose turns are not requests, so as to leave them alone. */
#include "protocols/reader.h"

#define H2_PREFACE "PRI * HTTP/2.0\r\n"
#define H2_HEADER_BYTES 9
#define H2_MAX_FRAME_BYTES (16 * KIB)
#define H2_END_HEADERS 0x04
#define GRPC_PREFIX_BYTES 5

enum h2_type {
	H2_DATA,
	H2_HEADERS,
	H2_PRIORITY,
	H2_RST_STREAM,
	H2_SETTINGS,
	H2_PING = 6,
	H2_WINDOW_UPDATE = 8,
};

#define WEBSOCKET_FINAL 0x80
#define WEBSOCKET_MASKED 0x80
#define WEBSOCKET_MASK_BYTES 4
#define WEBSOCKET_LONG 126

enum websocket_type {
	WEBSOCKET_TEXT = 1,
	WEBSOCKET_BINARY,
	WEBSOCKET_PING = 9,
	WEBSOCKET_PONG,
};

/* Whether a client could send the frame at @start, and MATCH_YES if little else looks like it. */
static enum match match_frame(struct bytes start)
{
	const uint8_t *header = start.pos, *payload = header + H2_HEADER_BYTES;
	uint32_t size = big_endian(header, 3), stream = big_endian(header + 5, 4);
	bool is_clients = stream & 1 && !(stream >> 31), fits;
	uint8_t flags = header[4];

	switch (header[3]) {
	case H2_DATA:
		if (!is_clients || (flags & ~0x09) || size > H2_MAX_FRAME_BYTES)
			return MATCH_NO;
		fits = size_of(start) >= H2_HEADER_BYTES + GRPC_PREFIX_BYTES && *payload <= 1 &&
		       big_endian(payload + 1, 4) + GRPC_PREFIX_BYTES == size && size;
		return fits ? MATCH_YES : MATCH_MAYBE;
	case H2_HEADERS:
		fits = is_clients && (flags & ~0x29) == H2_END_HEADERS && size >= 3 &&
		       size <= H2_MAX_FRAME_BYTES;
		break;
	case H2_PRIORITY:
	case H2_RST_STREAM:
		return is_clients && !flags && size == 7U - header[3] ? MATCH_MAYBE : MATCH_NO;
	case H2_SETTINGS:
		return !stream && flags == 1 && !size ? MATCH_MAYBE : MATCH_NO;
	case H2_PING:
		fits = !stream && flags <= 1 && size == 8;
		break;
	case H2_WINDOW_UPDATE:
		fits = (!stream || is_clients) && !flags && size == 4;
		break;
	default:
		return MATCH_NO;
	}
	return fits ? MATCH_YES : MATCH_NO;
}

static enum match recognise_http2(const struct conversation *conv, struct bytes start)
{
	enum match match = match_prefix(start, H2_PREFACE, strlen(H2_PREFACE));

	if (match != MATCH_NO || conv->from_start || *start.pos)
		return match;
	/* Many a protocol starts with a length, but it is not followed by another frame. */
	for (match = MATCH_MAYBE; size_of(start) >= H2_HEADER_BYTES;) {
		enum match frame = match_frame(start);

		if (frame == MATCH_NO)
			return MATCH_NO;
		match = match_either(match, frame);
		start.pos += min_u64(H2_HEADER_BYTES + big_endian(start.pos, 3), size_of(start));
	}
	return match;
}

static enum step leave_http2(struct conversation *conv)
{
	return unfollowed(conv, "HTTP/2");
}

const struct protocol http2_protocol = {
	.recognise = recognise_http2,
	.step = { leave_http2, leave_http2 },
};

/* One masked frame, which fills the turn. One that starts with its handshake is HTTP. */
static enum match recognise_websocket(const struct conversation *conv, struct bytes start)
{
	uint8_t type = *start.pos ^ WEBSOCKET_FINAL;
	size_t size, header_bytes = 2;

	if (conv->from_start || (type != WEBSOCKET_TEXT && type != WEBSOCKET_BINARY &&
				 type != WEBSOCKET_PING && type != WEBSOCKET_PONG))
		return MATCH_NO;
	if (size_of(start) < header_bytes + WEBSOCKET_MASK_BYTES)
		return MATCH_MAYBE;
	size = start.pos[1] ^ WEBSOCKET_MASKED;
	if (size > WEBSOCKET_LONG)
		return MATCH_NO;
	if (size == WEBSOCKET_LONG) {
		size = big_endian(start.pos + header_bytes, 2);
		header_bytes += 2;
	}
	size += header_bytes + WEBSOCKET_MASK_BYTES;
	return size_of(start) < size ? MATCH_MAYBE : size_of(start) == size ? MATCH_YES : MATCH_NO;
}

static enum step leave_websocket(struct conversation *conv)
{
	return unfollowed(conv, "a WebSocket");
}

const struct protocol websocket_protocol = {
	.recognise = recognise_websocket,
	.step = { leave_websocket, leave_websocket },
};
