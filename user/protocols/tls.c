// SPDX-License-Identifier: BSD-2-Clause
/*
 * TLS, timed by the turns of its application data. TLS 1.3 disguises the end of its handshake,
 * session tickets and alerts as such data, so these are told by their place and their size.
 */
#include "protocols/reader.h"
#include "protocols/requests.h"

#define HEADER_BYTES 5
#define MAX_RECORD_BYTES (16 * KIB + 2048)
#define HELLO_BYTES 4096
/* What TLS 1.3 adds to a record's content: its true type, and a tag. */
#define SEALED(bytes) ((bytes) + 17)
#define ALERT_BYTES SEALED(2)
#define JAVA_PADDING 16
#define EMPTY_CERTIFICATE_BYTES 8
#define MAX_TICKET_BYTES 2048
#define H2_PREFACE_BYTES SEALED(24)
#define H2_FRAME_BYTES 9
#define H2_SETTING_BYTES 6
#define H2_WINDOW_UPDATE_BYTES 13
#define H2_MAX_GREETING_BYTES 56 /* OpenSSL's shortest ticket has 57 */
#define H2_SETTINGS_ACK_BYTES SEALED(H2_FRAME_BYTES)
#define H2_FIRST_RECORDS 6

#define AES_256_GCM_SHA384 0x1302
#define EXTENSION_ALPN 16
#define EXTENSION_VERSIONS 43

enum type {
	CHANGE_CIPHER_SPEC = 20,
	ALERT,
	HANDSHAKE,
	APPLICATION_DATA,
};

enum phase {
	JOINED_MIDWAY,
	AFTER_CLIENT_HELLO,
	BEFORE_FINISHED, /* the client's, in TLS 1.3 */
	ESTABLISHED,
};

struct tls {
	enum phase phase;
	bool is_lost[2];
	bool is_hello[2];
	uint8_t hash_bytes, client_padding, nr_handshake_records;
	bool may_be_h2, server_has_spoken;
	uint8_t nr_client_records;
	uint8_t nr_possible_tickets;
	uint16_t ticket_bytes; /* the size of the one that may just have come */
};

DEFINE_PARSER_STATE(struct tls)

struct hello {
	bool has_h2, has_http1, has_versions;
	uint32_t cipher;
};

static enum match match_header(struct bytes start)
{
	const uint8_t *header = start.pos;

	if (*header < CHANGE_CIPHER_SPEC || *header > APPLICATION_DATA)
		return MATCH_NO;
	if (size_of(start) < HEADER_BYTES)
		return MATCH_MAYBE;
	if (header[1] != 3 || header[2] > 3 || !big_endian(header + 3, 2))
		return MATCH_NO;
	return big_endian(header + 3, 2) <= MAX_RECORD_BYTES ? MATCH_YES : MATCH_NO;
}

static enum match recognise(const struct conversation *conv, struct bytes start)
{
	(void)conv;
	return match_header(start);
}

static struct bytes take(struct bytes *in, size_t size)
{
	struct bytes taken = bytes_of(in->pos, min_u64(size, size_of(*in)));

	in->pos = taken.end;
	return taken;
}

static uint32_t take_number(struct bytes *in, size_t size)
{
	struct bytes number = take(in, size);

	return big_endian(number.pos, size_of(number));
}

static struct bytes take_vector(struct bytes *in, size_t length_bytes)
{
	return take(in, take_number(in, length_bytes));
}

static struct hello parse_hello(struct bytes in, enum sender sender)
{
	struct hello hello = { 0 };

	/* The message's header, a version, a random number and a session id. */
	take(&in, 4 + 2 + 32);
	take_vector(&in, 1);
	/* Ciphers, and methods of compression. */
	if (sender == FROM_CLIENT)
		take_vector(&in, 2);
	else
		hello.cipher = take_number(&in, 2);
	take(&in, sender == FROM_CLIENT ? take_number(&in, 1) : 1);
	for (in = take_vector(&in, 2); size_of(in);) {
		uint32_t type = take_number(&in, 2);
		struct bytes data = take_vector(&in, 2);

		hello.has_versions |= type == EXTENSION_VERSIONS;
		for (data = take_vector(&data, 2); type == EXTENSION_ALPN && size_of(data);) {
			struct bytes name = take_vector(&data, 1);

			hello.has_h2 |= is_text(name, "h2");
			hello.has_http1 |= is_text(name, "http/1.1");
		}
	}
	return hello;
}

static enum step found_http2(struct conversation *conv)
{
	request_end(conv, request_oldest(conv), EXCHANGE_WITHDRAWN);
	return unfollowed(conv, "HTTP/2");
}

static enum step on_body(struct conversation *conv, struct bytes body)
{
	struct tls *tls = state_of(conv);
	struct hello hello;

	if (!tls->is_hello[conv->sender] || !size_of(body) || *body.pos != 1 + conv->sender)
		return STEP_OK;
	requests_confirm(conv);
	hello = parse_hello(body, conv->sender);
	if (hello.has_h2 && !hello.has_http1)
		return found_http2(conv);
	if (conv->sender == FROM_CLIENT) {
		tls->phase = AFTER_CLIENT_HELLO;
		tls->may_be_h2 = hello.has_h2;
	} else {
		/* In TLS 1.3 the server's choice is encrypted. */
		tls->phase = hello.has_versions ? BEFORE_FINISHED : ESTABLISHED;
		tls->hash_bytes = hello.cipher == AES_256_GCM_SHA384 ? 48 : 32;
		tls->may_be_h2 &= hello.has_versions;
	}
	return STEP_OK;
}

/* A CertificateVerify with RSA of 2 to 4 kbit, Ed25519, P-256 or P-384. */
static bool is_signature(uint32_t size)
{
	uint32_t bytes = size - SEALED(8);

	return bytes == 256 || bytes == 384 || bytes == 512 || bytes == 64 ||
	       (bytes >= 69 && bytes <= 72) || (bytes >= 101 && bytes <= 104);
}

/* The client ends it with a Finished, alone or after a certificate, in up to three records. */
static bool is_of_handshake(struct tls *tls, uint32_t size)
{
	uint32_t excess = size - SEALED(4 + tls->hash_bytes);
	bool is_finished = !(excess & ~(JAVA_PADDING | EMPTY_CERTIFICATE_BYTES));
	bool is_first = !tls->nr_handshake_records++;

	/* Without the server's hello, one record is the best guess. */
	if (tls->hash_bytes && !is_finished &&
	    (is_first || (tls->nr_handshake_records == 2 && is_signature(size))))
		return true;
	tls->phase = ESTABLISHED;
	tls->nr_possible_tickets = 2;
	tls->client_padding = is_finished ? excess & JAVA_PADDING : 0;
	return is_finished || is_first;
}

/* No HTTP/1 request is as short as the preface, and a client soon acknowledges the settings. */
static bool shows_http2(struct tls *tls, uint32_t size)
{
	if (!tls->may_be_h2)
		return false;
	tls->may_be_h2 = ++tls->nr_client_records < H2_FIRST_RECORDS;
	return tls->nr_client_records == 1
		       ? size == H2_PREFACE_BYTES
		       : size == H2_SETTINGS_ACK_BYTES && tls->server_has_spoken;
}

static enum step on_client_data(struct conversation *conv, uint32_t size)
{
	struct tls *tls = state_of(conv);
	struct request *request;

	if (tls->phase == BEFORE_FINISHED && is_of_handshake(tls, size))
		return STEP_OK;
	size -= tls->client_padding;
	if (tls->phase == AFTER_CLIENT_HELLO || size == ALERT_BYTES)
		return STEP_OK;
	if (shows_http2(tls, size))
		return found_http2(conv);
	request = turn_request(conv);
	if (request)
		request->exchange.request_whole = false;
	return STEP_OK;
}

/* OpenSSL sends two of one size. One alone cannot be told from a reply until more has come. */
static bool is_second_ticket(struct tls *tls, uint32_t size)
{
	uint32_t first = tls->ticket_bytes;

	tls->ticket_bytes = tls->nr_possible_tickets == 2 && size <= MAX_TICKET_BYTES ? size : 0;
	tls->nr_possible_tickets -= !!tls->nr_possible_tickets;
	return size == first;
}

/* An HTTP/2 server starts with its settings, and perhaps an acknowledgement and a window's size. */
static bool is_http2_greeting(uint32_t size)
{
	if (size < SEALED(H2_FRAME_BYTES) || size > SEALED(H2_MAX_GREETING_BYTES))
		return false;
	size -= SEALED(H2_FRAME_BYTES);
	if (size % 3 && size >= H2_WINDOW_UPDATE_BYTES)
		size -= H2_WINDOW_UPDATE_BYTES;
	return size % H2_SETTING_BYTES == 0 ||
	       (size >= H2_FRAME_BYTES && (size - H2_FRAME_BYTES) % H2_SETTING_BYTES == 0);
}

static enum step on_server_data(struct conversation *conv, uint32_t size)
{
	struct request *request = request_oldest(conv);
	struct tls *tls = state_of(conv);

	if (tls->phase == BEFORE_FINISHED || size == ALERT_BYTES)
		return STEP_OK;
	if (tls->may_be_h2 && !tls->server_has_spoken && is_http2_greeting(size))
		return found_http2(conv);
	if (is_second_ticket(tls, size)) {
		if (request) {
			request->exchange.may_be_over = conv->has_reply = false;
			request->exchange.reply_bytes = 0;
		}
		tls->server_has_spoken = false;
		return STEP_OK;
	}
	tls->server_has_spoken = true;
	turn_reply(conv);
	if (request)
		request->expects_more = true;
	return STEP_OK;
}

static enum step on_header(struct conversation *conv, const uint8_t *header)
{
	uint32_t size = big_endian(header + 3, 2);
	struct tls *tls = state_of(conv);
	bool is_client = conv->sender == FROM_CLIENT;
	bool *is_hello = &tls->is_hello[conv->sender];

	if (match_header(bytes_of(header, HEADER_BYTES)) != MATCH_YES)
		return STEP_LOST;
	if (!is_client)
		requests_confirm(conv);
	*is_hello = *header == HANDSHAKE &&
		    tls->phase == (is_client ? JOINED_MIDWAY : AFTER_CLIENT_HELLO);
	frame_expect(conv, size, *is_hello ? HELLO_BYTES : 0);
	/* TLS 1.3 sends one before its Finished, and TLS 1.2's is a handshake record. */
	if (is_client && *header == CHANGE_CIPHER_SPEC && tls->phase == JOINED_MIDWAY)
		tls->phase = BEFORE_FINISHED;
	if (is_client && *header == HANDSHAKE && tls->phase == BEFORE_FINISHED && !tls->hash_bytes)
		tls->phase = ESTABLISHED;
	if (*header != APPLICATION_DATA)
		return STEP_OK;
	return is_client ? on_client_data(conv, size) : on_server_data(conv, size);
}

static enum step on_end(struct conversation *conv)
{
	struct side *side = side_of(conv);

	if (conv->sender == FROM_CLIENT) {
		request_sent(conv);
		return STEP_OK;
	}
	requests_count(conv);
	if (side->current)
		side->current->expects_more = state_of(conv)->ticket_bytes;
	side->current = NULL;
	return STEP_OK;
}

/* A side whose headers were not all copied sends data, until a transfer starts with one again. */
static enum step step(struct conversation *conv)
{
	static const struct framing framing = { HEADER_BYTES, NULL, on_header, on_body, on_end };
	bool *is_lost = &state_of(conv)->is_lost[conv->sender];
	const struct piece *piece = &conv->piece;

	if (*is_lost && conv->at_transfer_start && piece->data)
		*is_lost = match_header(bytes_of(piece->data, piece->size)) != MATCH_YES;
	if (!*is_lost) {
		enum step result = read_frame(conv, &framing);

		if (result != STEP_LOST || !conv->is_confirmed)
			return result;
		*is_lost = true;
		side_of(conv)->stage = side_of(conv)->held_bytes = 0;
	}
	if (conv->sender == FROM_CLIENT)
		turn_request(conv);
	else
		turn_reply(conv);
	state_of(conv)->ticket_bytes = 0;
	reader_take(conv, piece->size);
	return on_end(conv);
}

const struct protocol tls_protocol = {
	.name = "tls",
	.recognise = recognise,
	.step = { step, step },
	.is_opaque = true,
};
