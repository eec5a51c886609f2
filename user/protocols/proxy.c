// SPDX-License-Identifier: BSD-2-Clause
/* Passes over the PROXY header that a load balancer may put before a connection's own bytes. */
#include "protocols/reader.h"

#define V1_START "PROXY TCP"
#define V1_MAX_LINE 107
#define V2_START "\r\n\r\n\0\r\nQUIT\n"
#define V2_HEADER_BYTES 16

struct proxy {
	uint8_t first;
};

DEFINE_PARSER_STATE(struct proxy)

static enum match recognise(const struct conversation *conv, struct bytes start)
{
	(void)conv;
	return match_either(match_prefix(start, V1_START, sizeof(V1_START) - 1),
			    match_prefix(start, V2_START, sizeof(V2_START) - 1));
}

static enum step on_header(struct conversation *conv, const uint8_t *header)
{
	frame_expect(conv, big_endian(header + V2_HEADER_BYTES - 2, 2), 0);
	return STEP_OK;
}

static enum step hand_over(struct conversation *conv)
{
	(void)conv;
	return STEP_HAND_OVER;
}

static enum step client_step(struct conversation *conv)
{
	static const struct framing framing = { V2_HEADER_BYTES, NULL, on_header, NULL, hand_over };
	struct proxy *proxy = state_of(conv);
	struct bytes line;
	enum read read;

	if (!proxy->first)
		proxy->first = *conv->piece.data;
	if (proxy->first == *V2_START)
		return read_frame(conv, &framing);
	read = read_line(conv, V1_MAX_LINE, &line);
	return read == READ_DONE ? STEP_HAND_OVER : step_of(read);
}

const struct protocol proxy_protocol = {
	.recognise = recognise,
	.step = { client_step, hand_over },
};
