// SPDX-License-Identifier: BSD-2-Clause
/* memcached's binary protocol. A request's kind is its opcode, and its tag the opaque number. */
#include <stdio.h>

#include "protocols/reader.h"
#include "protocols/requests.h"

#define HEADER_BYTES 24
#define REQUEST_MAGIC 0x80
#define REPLY_MAGIC 0x81
#define MAX_KEY 250
#define MAX_EXTRAS 20

enum role {
	PLAIN,
	RETRIEVAL,
	QUIET_GET,  /* answered only if it hits */
	UNANSWERED, /* unless it fails */
	STATS,
	HANDSHAKE,
};

static const struct command {
	const char *name;
	enum role role;
} commands[] = {
	[0x00] = { "get", RETRIEVAL },	     [0x01] = { "set", PLAIN },
	[0x02] = { "add", PLAIN },	     [0x03] = { "replace", PLAIN },
	[0x04] = { "delete", PLAIN },	     [0x05] = { "incr", PLAIN },
	[0x06] = { "decr", PLAIN },	     [0x07] = { "quit", HANDSHAKE },
	[0x08] = { "flush", PLAIN },	     [0x09] = { "getq", QUIET_GET },
	[0x0a] = { "noop", PLAIN },	     [0x0b] = { "version", PLAIN },
	[0x0c] = { "getk", RETRIEVAL },	     [0x0d] = { "getkq", QUIET_GET },
	[0x0e] = { "append", PLAIN },	     [0x0f] = { "prepend", PLAIN },
	[0x10] = { "stat", STATS },	     [0x11] = { "setq", UNANSWERED },
	[0x12] = { "addq", UNANSWERED },     [0x13] = { "replaceq", UNANSWERED },
	[0x14] = { "deleteq", UNANSWERED },  [0x15] = { "incrq", UNANSWERED },
	[0x16] = { "decrq", UNANSWERED },    [0x17] = { "quitq", HANDSHAKE },
	[0x18] = { "flushq", UNANSWERED },   [0x19] = { "appendq", UNANSWERED },
	[0x1a] = { "prependq", UNANSWERED }, [0x1b] = { "verbosity", PLAIN },
	[0x1c] = { "touch", PLAIN },	     [0x1d] = { "gat", RETRIEVAL },
	[0x1e] = { "gatq", QUIET_GET },	     [0x20] = { "sasl list", HANDSHAKE },
	[0x21] = { "sasl auth", HANDSHAKE }, [0x22] = { "sasl step", HANDSHAKE },
	[0x23] = { "gatk", RETRIEVAL },	     [0x24] = { "gatkq", QUIET_GET },
};

static const char *const statuses[] = {
	"OK", "NOT_FOUND", "EXISTS", "TOO_LARGE", "INVALID", "NOT_STORED", "NOT_NUMERIC",
};

struct header {
	uint8_t opcode;
	uint32_t key_bytes, status, body_bytes, opaque;
};

struct binary {
	bool ends_reply;
};

DEFINE_PARSER_STATE(struct binary)

static bool parse_header(const uint8_t *data, uint8_t magic, struct header *header)
{
	*header = (struct header){
		.opcode = data[1],
		.key_bytes = big_endian(data + 2, 2),
		.status = big_endian(data + 6, 2),
		.body_bytes = big_endian(data + 8, 4),
		.opaque = big_endian(data + 12, 4),
	};
	return *data == magic && header->opcode < ARRAY_SIZE(commands) &&
	       commands[header->opcode].name && header->key_bytes <= MAX_KEY &&
	       data[4] <= MAX_EXTRAS && !data[5] &&
	       header->body_bytes >= header->key_bytes + data[4];
}

static enum match recognise(const struct conversation *conv, struct bytes start)
{
	struct header header;

	(void)conv;
	if (*start.pos != REQUEST_MAGIC)
		return MATCH_NO;
	if (size_of(start) < HEADER_BYTES)
		return MATCH_MAYBE;
	return parse_header(start.pos, REQUEST_MAGIC, &header) ? MATCH_YES : MATCH_NO;
}

static enum step on_request_start(struct conversation *conv, uint8_t first)
{
	return request_open(conv) && first == REQUEST_MAGIC ? STEP_OK : STEP_LOST;
}

static enum step on_request_header(struct conversation *conv, const uint8_t *data)
{
	struct request *request = side_of(conv)->current;
	struct header header;

	if (!request || !parse_header(data, REQUEST_MAGIC, &header))
		return STEP_LOST;
	request->kind = header.opcode;
	request->tag = header.opaque;
	request_name(conv, request, commands[header.opcode].name);
	if (header.key_bytes && !header.status)
		requests_confirm(conv);
	if (commands[header.opcode].role == HANDSHAKE && conv->is_confirmed)
		request_hide(conv, request);
	frame_expect(conv, header.body_bytes, 0);
	return STEP_OK;
}

static enum step on_request_end(struct conversation *conv)
{
	struct request *request = side_of(conv)->current;

	request_sent(conv);
	if (request && commands[request->kind].role == UNANSWERED)
		request_end(conv, request, EXCHANGE_ENDED);
	return STEP_OK;
}

static bool answers(const struct header *header, const struct request *request)
{
	return request->kind == header->opcode && request->tag == header->opaque;
}

static void set_status(struct request *request, uint32_t status)
{
	enum role role = commands[request->kind].role;
	char number[16];

	if ((role == RETRIEVAL || role == QUIET_GET) && status <= 1) {
		request_name_status(request, status ? "MISS" : "HIT");
	} else if (status < ARRAY_SIZE(statuses)) {
		request_name_status(request, statuses[status]);
	} else {
		snprintf(number, sizeof(number), "%#x", status);
		request_set_status(request, number, strlen(number));
	}
}

static enum step on_reply_header(struct conversation *conv, const uint8_t *data)
{
	struct request *request;
	struct header header;

	if (!parse_header(data, REPLY_MAGIC, &header))
		return STEP_LOST;
	requests_confirm(conv);
	frame_expect(conv, header.body_bytes, 0);
	side_of(conv)->current = NULL;
	TAILQ_FOREACH(request, &conv->requests, link) {
		if (answers(&header, request) || commands[request->kind].role != QUIET_GET)
			break;
	}
	if (!request || !answers(&header, request))
		return STEP_OK;
	while (request_oldest(conv) != request) {
		request_name_status(request_oldest(conv), "MISS");
		request_end(conv, request_oldest(conv), EXCHANGE_ENDED);
	}
	set_status(request_answer(conv), header.status);
	state_of(conv)->ends_reply = commands[header.opcode].role != STATS || !header.key_bytes;
	return STEP_OK;
}

static enum step on_reply_end(struct conversation *conv)
{
	if (state_of(conv)->ends_reply)
		request_end(conv, side_of(conv)->current, EXCHANGE_ENDED);
	return STEP_OK;
}

static enum step step(struct conversation *conv)
{
	static const struct framing framings[] = {
		{ HEADER_BYTES, on_request_start, on_request_header, NULL, on_request_end },
		{ HEADER_BYTES, NULL, on_reply_header, NULL, on_reply_end },
	};

	return read_frame(conv, &framings[conv->sender]);
}

const struct protocol memcached_binary_protocol = {
	.name = "memcached",
	.recognise = recognise,
	.step = { step, step },
};
