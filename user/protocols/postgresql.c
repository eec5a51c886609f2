// SPDX-License-Identifier: BSD-2-Clause
/*
 * PostgreSQL's protocol 3. An exchange is a Query, or the messages up to and including an Execute.
 * The last before a Sync lasts until ReadyForQuery, so that its commit is part of it.
 */
#include "base/map.h"
#include "protocols/reader.h"
#include "protocols/requests.h"
#include "protocols/statements.h"

#define MAX_MESSAGE_BYTES (1U << 30)
#define MAX_STARTUP_BYTES 10000
#define NAMES_BYTES 256
#define ERROR_BYTES 128

#define STARTUP_MAJOR 3
#define CANCEL_REQUEST 80877102
#define SSL_REQUEST 80877103
#define GSSENC_REQUEST 80877104

/* A request's kind. Its tag counts the messages that the server has yet to acknowledge. */
enum {
	PARSED = 1 << 0,
	EXECUTED = 1 << 1,
	FLUSHED = 1 << 2,
	SYNCED = 1 << 3,
	ASKS_FOR_ENCRYPTION = 1 << 4,
};

struct postgresql {
	uint8_t types[2]; /* of the message that each side is sending; 0 for a startup packet */
	uint8_t major_high;
};

DEFINE_PARSER_STATE(struct postgresql)

/* Takes a string and its NUL. The string is bad if it has none. */
static struct bytes take_string(struct bytes *in)
{
	const uint8_t *nul = memchr(in->pos, 0, size_of(*in));
	struct bytes string = { in->pos, nul ? nul : in->end, !nul };

	in->pos = nul ? nul + 1 : in->end;
	return string;
}

static enum match recognise_startup(struct bytes start)
{
	uint32_t size, code;

	if (size_of(start) < 8)
		return MATCH_MAYBE;
	size = big_endian(start.pos, 4);
	code = big_endian(start.pos + 4, 4);
	if (code >= CANCEL_REQUEST && code <= GSSENC_REQUEST)
		return size <= MAX_STARTUP_BYTES ? MATCH_YES : MATCH_NO;
	if (code >> 8 != STARTUP_MAJOR << 8 || size <= 8 || size > MAX_STARTUP_BYTES)
		return MATCH_NO;
	/* Parameters follow, and that one is always among them. */
	if (memmem(start.pos, size_of(start), "user", sizeof("user")))
		return MATCH_YES;
	return size_of(start) < size ? MATCH_MAYBE : MATCH_NO;
}

static enum match recognise_bind(struct bytes body)
{
	struct bytes portal = take_string(&body), statement = take_string(&body);

	if (portal.bad || statement.bad || size_of(body) < 2)
		return MATCH_MAYBE;
	for (const uint8_t *c = portal.pos; c < statement.end; c++) {
		if (c != portal.end && (*c <= ' ' || *c > '~'))
			return MATCH_NO;
	}
	return *body.pos ? MATCH_NO : MATCH_YES;
}

static enum match recognise(const struct conversation *conv, struct bytes start)
{
	static const char standby_status[] = "d\0\0\0\x26r";
	uint8_t type = *start.pos;
	struct bytes body = start;
	uint32_t size;

	if (!type)
		return recognise_startup(start);
	if (type == 'd')
		return match_prefix(start, standby_status, sizeof(standby_status) - 1);
	if (!strchr(conv->is_confirmed ? "QPBDECSX" : "QPB", type))
		return MATCH_NO;
	if (size_of(start) < 5)
		return MATCH_MAYBE;
	size = big_endian(start.pos + 1, 4);
	if (size < 4 || size >= 16 * MIB)
		return MATCH_NO;
	if (conv->is_confirmed)
		return MATCH_YES;
	body.pos += 5;
	if (type == 'B')
		return recognise_bind(body);
	if (type == 'P')
		take_string(&body);
	return match_sql(body, size_of(start) > size);
}

static uint64_t key_of(struct bytes name)
{
	return hash_bytes(name.pos, size_of(name));
}

static enum step on_client_start(struct conversation *conv, uint8_t type)
{
	struct request *newest = request_newest(conv);
	uint8_t closed;

	switch (type) {
	case 'P':
	case 'B':
	case 'D':
	case 'E':
		closed = EXECUTED | FLUSHED | SYNCED;
		break;
	case 'C':
		closed = FLUSHED | SYNCED;
		break;
	case 'H':
	case 'S':
		closed = SYNCED;
		break;
	case 'd':
	case 'c':
	case 'f':
		side_of(conv)->current = conv->is_adopting ? NULL : newest;
		return STEP_OK;
	case 'p':
	case 'X':
		return STEP_OK;
	default:
		newest = NULL;
	}
	if (newest && !conv->is_adopting && !(newest->kind & closed))
		side_of(conv)->current = newest;
	else if (!request_open(conv))
		return STEP_LOST;
	return STEP_OK;
}

static enum step on_client_header(struct conversation *conv, const uint8_t *header)
{
	uint8_t type = *header;
	uint32_t size = big_endian(header + !!type, 4);

	state_of(conv)->types[FROM_CLIENT] = type;
	if (size < (type ? 4 : 8) || size > MAX_MESSAGE_BYTES || !strchr("QPBDECHSFdcfpX", type))
		return STEP_LOST;
	if (type == 'd' && !conv->is_confirmed)
		return unfollowed(conv, "PostgreSQL replication");
	/* It has no type, so the header holds the first byte of its version. */
	if (!type) {
		state_of(conv)->major_high = header[4];
		frame_expect(conv, size - 5, 3);
	} else if (type == 'Q' || type == 'P') {
		frame_expect(conv, size - 4, STATEMENT_TEXT_BYTES);
	} else {
		frame_expect(conv, size - 4, type == 'B' || type == 'C' ? NAMES_BYTES : 0);
	}
	return STEP_OK;
}

static enum step on_startup(struct conversation *conv, struct request *request, struct bytes body)
{
	uint32_t code = (uint32_t)state_of(conv)->major_high << 24;

	if (size_of(body) < 3 || !request)
		return STEP_LOST;
	code |= big_endian(body.pos, 3);
	request_hide(conv, request);
	request->kind = SYNCED;
	if (code == SSL_REQUEST || code == GSSENC_REQUEST)
		request->kind |= ASKS_FOR_ENCRYPTION;
	requests_confirm(conv);
	return STEP_OK;
}

static void on_parse(struct conversation *conv, struct request *request, struct bytes body)
{
	struct bytes name = take_string(&body);

	statement_name_prepare(conv, request, take_string(&body), SQL_POSTGRESQL);
	statement_remember(conv, key_of(name), request);
	/* The op is only right if no Bind follows. */
	request->exchange.op = bytes_of("", 0);
	request->kind |= PARSED;
}

static enum step on_client_body(struct conversation *conv, struct bytes body)
{
	struct request *request = side_of(conv)->current;
	uint8_t type = state_of(conv)->types[FROM_CLIENT];
	struct bytes name;

	if (!type)
		return on_startup(conv, request, body);
	if (!request)
		return type == 'P' ? STEP_LOST : STEP_OK;
	if (type == 'Q' || type == 'P' || type == 'E')
		requests_confirm(conv);
	if (type == 'Q') {
		statement_name(conv, request, take_string(&body), SQL_POSTGRESQL);
	} else if (type == 'P') {
		if (!memchr(body.pos, 0, size_of(body)))
			return STEP_LOST;
		on_parse(conv, request, body);
	} else if (type == 'B') {
		take_string(&body);
		name = take_string(&body);
		statement_name_execute(conv, request, name.bad ? UINT64_MAX : key_of(name));
	} else if (type == 'C' && size_of(body) && *body.pos++ == 'S') {
		statement_forget(conv, key_of(take_string(&body)));
	}
	return STEP_OK;
}

/* A Flush or a Sync. Closing a statement, or a Sync by itself, is no request. */
static void await_reply(struct conversation *conv, struct request *request, uint8_t how)
{
	if (request->kind & (PARSED | EXECUTED))
		request_keep_op(conv, request, request->op_bytes);
	else
		request_hide(conv, request);
	request->kind |= how;
}

static enum step on_client_end(struct conversation *conv)
{
	struct request *request = side_of(conv)->current;
	uint8_t type = state_of(conv)->types[FROM_CLIENT];

	if (!request)
		return STEP_OK;
	switch (type) {
	case 'F':
		request_name(conv, request, "function call");
		/* fallthrough */
	case 'Q':
		request->kind = SYNCED;
		break;
	case 'E':
		if (!request->op_bytes)
			request_name(conv, request, EXECUTE);
		request->kind |= EXECUTED;
		request->tag++;
		break;
	case 'H':
		await_reply(conv, request, FLUSHED);
		if (request->is_hidden && !request->tag)
			request_end(conv, request, EXCHANGE_WITHDRAWN);
		break;
	case 'S':
		await_reply(conv, request, SYNCED);
		break;
	case 'P':
	case 'B':
	case 'D':
	case 'C':
		request->tag++;
		if (!(request->kind & EXECUTED))
			return STEP_OK;
	}
	request_sent(conv);
	return STEP_OK;
}

static enum step on_server_header(struct conversation *conv, const uint8_t *header)
{
	uint8_t type = *header;
	uint32_t size = big_endian(header + 1, 4);

	state_of(conv)->types[FROM_SERVER] = type;
	/* A notification answers nothing. */
	if (type != 'A')
		request_answer(conv);
	if (!type || !strchr("DTCZ123AcdEGHIKnNRsStvVW", type) || size < 4 ||
	    size > MAX_MESSAGE_BYTES)
		return STEP_LOST;
	requests_confirm(conv);
	if (type == 'W') {
		request_hide(conv, side_of(conv)->current);
		return unfollowed(conv, "PostgreSQL replication");
	}
	frame_expect(conv, size - 4, type == 'E' ? ERROR_BYTES : 0);
	return STEP_OK;
}

static bool is_sqlstate(struct bytes code)
{
	for (const uint8_t *c = code.pos; c < code.end; c++) {
		if ((*c < '0' || *c > '9') && (*c < 'A' || *c > 'Z'))
			return false;
	}
	return size_of(code) == 5 && !code.bad;
}

static enum step on_server_body(struct conversation *conv, struct bytes body)
{
	struct request *request = side_of(conv)->current;

	if (state_of(conv)->types[FROM_SERVER] != 'E' || !request)
		return STEP_OK;
	request_name_status(request, "ERROR");
	while (size_of(body)) {
		uint8_t field = *body.pos++;
		struct bytes value = take_string(&body);

		if (field == 'C' && is_sqlstate(value))
			request_set_status(request, value.pos, size_of(value));
	}
	/* After a fatal one the server only closes. */
	request->exchange.may_be_over = request->expects_more = true;
	return STEP_OK;
}

static void end_with(struct conversation *conv, struct request *request, const char *status)
{
	if (!size_of(request->exchange.status))
		request_name_status(request, status);
	request_end(conv, request, EXCHANGE_ENDED);
}

/* After an error the server passes over all messages up to the next Sync. */
static void on_ready(struct conversation *conv, struct request *request)
{
	bool is_last = false;

	for (; request && !is_last; request = request_oldest(conv)) {
		bool was_skipped = request->tag;

		is_last = request->kind & SYNCED;
		end_with(conv, request, was_skipped ? "skipped" : "OK");
	}
}

static enum step on_server_end(struct conversation *conv)
{
	struct request *request = side_of(conv)->current;
	uint8_t type = state_of(conv)->types[FROM_SERVER];

	requests_count(conv);
	side_of(conv)->current = NULL;
	if (!request)
		return STEP_OK;
	switch (type) {
	case 'Z':
		on_ready(conv, request);
		break;
	case 'G':
		/* While it copies, the server ignores the Sync that came with an Execute. */
		if (request->kind & EXECUTED)
			request->kind &= ~SYNCED;
		break;
	case 'E':
		if (!(request->kind & SYNCED))
			request_end(conv, request, EXCHANGE_ENDED);
		break;
	case '1':
	case '2':
	case '3':
	case 'T':
	case 'n':
	case 'C':
	case 's':
	case 'I':
		request->tag -= !!request->tag;
		if (!request->tag && (request->kind & (EXECUTED | FLUSHED)) &&
		    !(request->kind & SYNCED))
			end_with(conv, request, "OK");
	}
	return STEP_OK;
}

static enum step client_step(struct conversation *conv)
{
	static const struct framing framing = { 5, on_client_start, on_client_header,
						on_client_body, on_client_end };

	return read_frame(conv, &framing);
}

static enum step server_step(struct conversation *conv)
{
	static const struct framing framing = { 5, NULL, on_server_header, on_server_body,
						on_server_end };
	struct request *oldest = request_oldest(conv);
	bool is_refused;

	if (!oldest || !(oldest->kind & ASKS_FOR_ENCRYPTION))
		return read_frame(conv, &framing);
	/* The answer to that is one byte. */
	is_refused = conv->piece.data && *conv->piece.data == 'N';
	reader_take(conv, 1);
	request_end(conv, oldest, EXCHANGE_ENDED);
	return is_refused ? STEP_OK : STEP_HAND_OVER;
}

const struct protocol postgresql_protocol = {
	.name = "postgresql",
	.recognise = recognise,
	.step = { client_step, server_step },
};
