// SPDX-License-Identifier: BSD-2-Clause
/*
 * FastCGI. Turns would mistime it: PHP reads a request's last record only after it has replied, and
 * that would start the next.
 */
#include <ctype.h>
#include <strings.h>

#include "base/shape.h"
#include "protocols/reader.h"
#include "protocols/requests.h"

#define HEADER_BYTES 8
#define VERSION 1
#define BEGIN_BYTES 8
/* How much is read of the first record of parameters, and of output. */
#define MAX_PARAMS 8192
#define MAX_HEADERS 2048
#define MAX_METHOD 16

enum record_type {
	BEGIN_REQUEST = 1,
	END_REQUEST = 3,
	PARAMS = 4,
	STDIN = 5,
	STDOUT = 6,
	LAST_TYPE = 11,
};

struct fastcgi {
	uint8_t types[2]; /* of the record that each side is sending */
	bool is_last;	  /* the client's completes its request */
	bool has_output;
	uint64_t stdin_left;
};

DEFINE_PARSER_STATE(struct fastcgi)

static uint32_t content_bytes(const uint8_t *header)
{
	return big_endian(header + 4, 2);
}

static enum match recognise(const struct conversation *conv, struct bytes start)
{
	const uint8_t *header = start.pos;

	(void)conv;
	if (*header != VERSION)
		return MATCH_NO;
	if (size_of(start) < HEADER_BYTES)
		return MATCH_MAYBE;
	if (header[6] || header[7])
		return MATCH_NO;
	return (header[1] == BEGIN_REQUEST && content_bytes(header) == BEGIN_BYTES) ||
			       (header[1] == STDIN && !content_bytes(header))
		       ? MATCH_YES
		       : MATCH_NO;
}

/* Gives @wanted bytes of the record's content to on_body. */
static enum step expect_record(struct conversation *conv, const uint8_t *header, uint32_t wanted)
{
	state_of(conv)->types[conv->sender] = header[1];
	frame_expect(conv, content_bytes(header) + header[6],
		     (uint16_t)min_u64(wanted, content_bytes(header)));
	return *header == VERSION && header[1] && header[1] <= LAST_TYPE ? STEP_OK : STEP_LOST;
}

static enum step on_client_header(struct conversation *conv, const uint8_t *header)
{
	struct fastcgi *fastcgi = state_of(conv);
	uint32_t size = content_bytes(header);
	bool starts_params = header[1] == PARAMS && fastcgi->types[FROM_CLIENT] == BEGIN_REQUEST;

	if (expect_record(conv, header, starts_params ? MAX_PARAMS : 0))
		return STEP_LOST;
	if (header[1] == BEGIN_REQUEST) {
		if (request_oldest(conv) && !conv->is_adopting)
			return conv->is_confirmed ? unfollowed(conv, "multiplexed FastCGI")
						  : STEP_LOST;
		fastcgi->stdin_left = fastcgi->has_output = 0;
		if (!request_open(conv))
			return STEP_LOST;
	} else if (header[1] == STDIN) {
		fastcgi->stdin_left = size ? sub_or_zero(fastcgi->stdin_left, size) : 0;
	}
	fastcgi->is_last =
		!fastcgi->stdin_left && (header[1] == STDIN || (header[1] == PARAMS && !size));
	return STEP_OK;
}

/* Of a name or a value: one byte, or four of which the first has its top bit set. */
static uint32_t length_get(struct bytes *in)
{
	struct bytes length = bytes_take(in, bytes_left(in) && *in->pos & 0x80 ? 4 : 1);

	return big_endian(length.pos, size_of(length)) & INT32_MAX;
}

static void name_request(struct conversation *conv, struct bytes method, struct bytes uri)
{
	size_t size = size_of(method);
	char op[EXCHANGE_MAX_OP];

	if (!size || size > MAX_METHOD)
		return;
	for (size_t i = 0; i < size; i++)
		if (!isupper(method.pos[i]))
			return;
	memcpy(op, method.pos, size);
	if (size_of(uri)) {
		op[size++] = ' ';
		size += shape_path(op + size, sizeof(op) - size, (const char *)uri.pos,
				   size_of(uri), false);
	}
	requests_confirm(conv);
	request_set_op(conv, side_of(conv)->current, op, size);
}

static enum step on_params(struct conversation *conv, struct bytes in)
{
	struct bytes method = { 0 }, uri = { 0 }, script = { 0 };
	uint64_t length;

	for (in.bad = false; bytes_left(&in);) {
		uint32_t name_bytes = length_get(&in), value_bytes = length_get(&in);
		struct bytes name = bytes_take(&in, name_bytes);
		struct bytes value = bytes_take(&in, value_bytes);

		if (in.bad)
			break;
		if (is_text(name, "REQUEST_METHOD"))
			method = value;
		else if (is_text(name, "REQUEST_URI"))
			uri = value;
		else if (is_text(name, "SCRIPT_NAME"))
			script = value;
		else if (is_text(name, "CONTENT_LENGTH") && parse_decimal(value, &length))
			state_of(conv)->stdin_left = length;
	}
	name_request(conv, method, size_of(uri) ? uri : script);
	return STEP_OK;
}

static enum step on_client_end(struct conversation *conv)
{
	if (state_of(conv)->is_last)
		request_sent(conv);
	return STEP_OK;
}

static enum step on_server_header(struct conversation *conv, const uint8_t *header)
{
	struct fastcgi *fastcgi = state_of(conv);
	bool starts_output = header[1] == STDOUT && !fastcgi->has_output;

	fastcgi->has_output |= starts_output;
	if (expect_record(conv, header, starts_output ? MAX_HEADERS : 0))
		return STEP_LOST;
	requests_confirm(conv);
	/* Some clients close the connection without reading that record's content. */
	if (request_answer(conv) && header[1] == END_REQUEST)
		side_of(conv)->current->exchange.may_be_over = true;
	return STEP_OK;
}

/* Takes @name from the start of @line, if it is there. */
static bool take_header_name(struct bytes *line, const char *name)
{
	if (size_of(*line) < strlen(name) ||
	    strncasecmp((const char *)line->pos, name, strlen(name)))
		return false;
	line->pos += strlen(name);
	return true;
}

/* With no Status header a script has succeeded, unless it has given a Location. */
static enum step on_output(struct conversation *conv, struct bytes in)
{
	struct request *request = side_of(conv)->current;
	const char *implied = "200";
	const uint8_t *newline;

	while ((newline = memchr(in.pos, '\n', size_of(in)))) {
		struct bytes line = bytes_of(in.pos, (size_t)(newline - in.pos)), code;
		uint64_t number;

		in.pos = newline + 1;
		line.end -= size_of(line) && line.end[-1] == '\r';
		if (!size_of(line)) {
			request_name_status(request, implied);
			break;
		}
		if (take_header_name(&line, "Location:"))
			implied = "302";
		if (!take_header_name(&line, "Status:"))
			continue;
		code = next_word(&line);
		if (size_of(code) == 3 && parse_decimal(code, &number))
			request_set_status(request, code.pos, size_of(code));
		break;
	}
	return STEP_OK;
}

static enum step on_server_end(struct conversation *conv)
{
	if (state_of(conv)->types[FROM_SERVER] == END_REQUEST)
		request_end(conv, side_of(conv)->current, EXCHANGE_ENDED);
	return STEP_OK;
}

static enum step step(struct conversation *conv)
{
	static const struct framing framings[] = {
		{ HEADER_BYTES, NULL, on_client_header, on_params, on_client_end },
		{ HEADER_BYTES, NULL, on_server_header, on_output, on_server_end },
	};

	return read_frame(conv, &framings[conv->sender]);
}

const struct protocol fastcgi_protocol = {
	.name = "fastcgi",
	.recognise = recognise,
	.step = { step, step },
};
