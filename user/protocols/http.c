// SPDX-License-Identifier: BSD-2-Clause
/* HTTP/1, through libhttp_parser. */
#include <ctype.h>
#include <http_parser.h>
#include <stdio.h>

#include "base/shape.h"
#include "protocols/reader.h"
#include "protocols/requests.h"

#define UNTIL_CLOSE UINT64_MAX
#define EVENT_STREAM "text/event-stream"

enum stage {
	BETWEEN_MESSAGES,
	IN_FIRST_LINE,
	IN_HEADER_NAME,
	IN_HEADER_VALUE,
	IN_BODY,
};

struct http {
	http_parser parsers[2];
	/* The request's target is gathered in its op, which is shown only once it is a shape. */
	uint16_t target_bytes;
	bool target_is_whole, target_is_cut;
	/* Of the one header that matters in a message: see wanted_header(). */
	struct header {
		uint8_t name_bytes, value_bytes;
		bool is_other;
	} headers[2];
	uint8_t upgrade_initial;
	bool opens_event_stream;
};

DEFINE_PARSER_STATE(struct http)

static enum match recognise(const struct conversation *conv, struct bytes start)
{
	static const char *const methods[] = {
#define METHOD(number, name, string) #string " ",
		HTTP_METHOD_MAP(METHOD)
#undef METHOD
	};

	(void)conv;
	for (size_t i = 0; isupper(*start.pos) && i < ARRAY_SIZE(methods); i++) {
		size_t size = strlen(methods[i]);
		struct bytes target = start;

		if (match_prefix(start, methods[i], size) == MATCH_NO)
			continue;
		if (size_of(start) <= size)
			return MATCH_MAYBE;
		target.pos += size;
		if (*target.pos == '/' || *target.pos == '*' || i == HTTP_CONNECT)
			return MATCH_YES;
		return match_either(match_prefix(target, "http://", 7),
				    match_prefix(target, "https://", 8));
	}
	return MATCH_NO;
}

static int on_url(http_parser *parser, const char *text, size_t size)
{
	struct conversation *conv = parser->data;
	struct request *request = side_of(conv)->current;
	struct http *http = state_of(conv);

	for (size_t i = 0; request && i < size && !http->target_is_whole; i++) {
		http->target_is_cut = text[i] != '?' && http->target_bytes == EXCHANGE_MAX_OP;
		http->target_is_whole = text[i] == '?' || http->target_is_cut;
		if (!http->target_is_whole)
			request->op[http->target_bytes++] = text[i];
	}
	return 0;
}

static void name_request(struct conversation *conv, enum http_method method)
{
	struct request *request = side_of(conv)->current;
	struct http *http = state_of(conv);
	char op[EXCHANGE_MAX_OP];
	size_t size = (size_t)(stpcpy(op, http_method_str(method)) - op);

	if (!request)
		return;
	request->kind = (uint8_t)method;
	/* Its target is a host. */
	if (method != HTTP_CONNECT) {
		op[size++] = ' ';
		size += shape_path(op + size, sizeof(op) - size, request->op, http->target_bytes,
				   http->target_is_cut);
	}
	request_set_op(conv, request, op, size);
}

static bool is_interim(const http_parser *parser)
{
	return parser->status_code / 100 == 1 && parser->status_code != 101;
}

static int end_first_line(http_parser *parser)
{
	struct conversation *conv = parser->data;
	unsigned int code = parser->status_code;

	if (parser->http_major != 1)
		return -1;
	requests_confirm(conv);
	if (conv->sender == FROM_CLIENT) {
		name_request(conv, parser->method);
	} else if (!is_interim(parser)) {
		char status[] = { '0' + code / 100, '0' + code / 10 % 10, '0' + code % 10 };

		request_set_status(side_of(conv)->current, status, sizeof(status));
	}
	return 0;
}

static bool is_hex_id(const char *text, size_t size)
{
	bool is_zero = true;

	for (size_t i = 0; i < size; i++) {
		if (!isxdigit((unsigned char)text[i]) || isupper((unsigned char)text[i]))
			return false;
		is_zero &= text[i] == '0';
	}
	return !is_zero || size == 2;
}

/* As in "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01". */
static bool is_traceparent(const char *text)
{
	return text[2] == '-' && text[35] == '-' && text[52] == '-' && is_hex_id(text, 2) &&
	       memcmp(text, "ff", 2) && is_hex_id(text + 3, 32) && is_hex_id(text + 36, 16) &&
	       is_hex_id(text + 53, 2);
}

static int end_header(http_parser *parser)
{
	struct conversation *conv = parser->data;
	struct header *header = &state_of(conv)->headers[conv->sender];
	struct request *request = side_of(conv)->current;

	if (request && conv->sender == FROM_CLIENT && header->value_bytes) {
		bool is_valid = header->value_bytes == TRACEPARENT_BYTES && !header->is_other &&
				is_traceparent(request->traceparent);

		request->exchange.traceparent =
			bytes_of(request->traceparent, is_valid ? TRACEPARENT_BYTES : 0);
	}
	*header = (struct header){ 0 };
	return side_of(conv)->stage == IN_FIRST_LINE ? end_first_line(parser) : 0;
}

static const char *wanted_header(const http_parser *parser)
{
	const struct conversation *conv = parser->data;

	if (conv->sender == FROM_SERVER)
		return parser->status_code == 101 ? "upgrade" : "content-type";
	return conv->all->keep_traceparent ? "traceparent" : "";
}

static int on_header_field(http_parser *parser, const char *text, size_t size)
{
	struct conversation *conv = parser->data;
	struct header *header = &state_of(conv)->headers[conv->sender];
	const char *wanted = wanted_header(parser);
	struct side *side = side_of(conv);

	/* A trailer. */
	if (side->stage == IN_BODY)
		return 0;
	if (side->stage != IN_HEADER_NAME && end_header(parser))
		return -1;
	side->stage = IN_HEADER_NAME;
	header->is_other = header->is_other || header->name_bytes + size > strlen(wanted) ||
			   strncasecmp(wanted + header->name_bytes, text, size);
	if (!header->is_other)
		header->name_bytes += size;
	return 0;
}

/* A stream that answers a POST is one reply in pieces, whose length its client waits for. */
static void match_event_stream(struct http *http, const struct request *request, const char *text,
			       size_t size)
{
	struct header *header = &http->headers[FROM_SERVER];

	size = min_u64(size, strlen(EVENT_STREAM) - header->value_bytes);
	header->is_other = strncasecmp(&EVENT_STREAM[header->value_bytes], text, size) != 0;
	header->value_bytes += size;
	http->opens_event_stream = !header->is_other && request->kind == HTTP_GET &&
				   header->value_bytes == strlen(EVENT_STREAM);
}

static int on_header_value(http_parser *parser, const char *text, size_t size)
{
	struct conversation *conv = parser->data;
	struct http *http = state_of(conv);
	struct header *header = &http->headers[conv->sender];
	struct side *side = side_of(conv);

	if (side->stage == IN_BODY)
		return 0;
	side->stage = IN_HEADER_VALUE;
	if (header->is_other || wanted_header(parser)[header->name_bytes] || !side->current ||
	    !size)
		return 0;
	if (conv->sender == FROM_SERVER && parser->status_code != 101) {
		match_event_stream(http, side->current, text, size);
	} else if (conv->sender == FROM_SERVER) {
		http->upgrade_initial = (uint8_t)tolower((unsigned char)*text);
		header->is_other = true;
	} else if (header->value_bytes + size > TRACEPARENT_BYTES) {
		header->is_other = true;
	} else {
		side->current->exchange.traceparent = bytes_of("", 0);
		memcpy(side->current->traceparent + header->value_bytes, text, size);
		header->value_bytes += size;
	}
	return 0;
}

static bool opens_tunnel(const struct request *request, const http_parser *parser)
{
	return request && request->kind == HTTP_CONNECT && parser->status_code / 100 == 2;
}

static bool reply_lacks_body(const struct request *request, const http_parser *parser)
{
	return parser->status_code < 200 || parser->status_code == 204 ||
	       parser->status_code == 304 || (request && request->kind == HTTP_HEAD) ||
	       opens_tunnel(request, parser);
}

/* Returns 1 if there is no body, whatever the headers say. */
static int on_headers_complete(http_parser *parser)
{
	struct conversation *conv = parser->data;
	struct side *side = side_of(conv);
	struct request *request = side->current;

	if (end_header(parser))
		return -1;
	side->stage = IN_BODY;
	if (conv->sender == FROM_SERVER && reply_lacks_body(request, parser))
		return 1;
	side->left = parser->flags & F_CHUNKED ? 0 : parser->content_length;
	if (conv->sender == FROM_SERVER && state_of(conv)->opens_event_stream)
		http_parser_pause(parser, 1);
	else if (conv->sender == FROM_SERVER && side->left == UNTIL_CLOSE && request)
		request->exchange.may_be_over = request->expects_more = true;
	return 0;
}

static int on_chunk_header(http_parser *parser)
{
	side_of(parser->data)->left = parser->content_length;
	return 0;
}

static int on_body(http_parser *parser, const char *text, size_t size)
{
	(void)text;
	side_of(parser->data)->left -= size;
	return 0;
}

static int on_message_complete(http_parser *parser)
{
	side_of(parser->data)->stage = BETWEEN_MESSAGES;
	http_parser_pause(parser, 1);
	return 0;
}

static enum step end_reply(struct conversation *conv, const http_parser *parser)
{
	struct request *request = side_of(conv)->current;
	uint8_t upgrade = state_of(conv)->upgrade_initial;
	bool is_tunnel = opens_tunnel(request, parser);

	if (is_interim(parser))
		return STEP_OK;
	request_end(conv, request, EXCHANGE_ENDED);
	if (is_tunnel)
		return unfollowed(conv, "a CONNECT tunnel");
	if (parser->status_code != 101)
		return STEP_OK;
	if (upgrade == 'w')
		return unfollowed(conv, "a WebSocket");
	return unfollowed(conv, upgrade == 'h' ? "HTTP/2" : "an upgraded HTTP connection");
}

static enum step begin_message(struct conversation *conv, http_parser *parser)
{
	struct http *http = state_of(conv);
	bool is_client = conv->sender == FROM_CLIENT;

	http_parser_init(parser, is_client ? HTTP_REQUEST : HTTP_RESPONSE);
	parser->data = conv;
	side_of(conv)->stage = IN_FIRST_LINE;
	side_of(conv)->left = 0;
	if (!is_client) {
		http->upgrade_initial = 0;
		http->opens_event_stream = false;
		request_answer(conv);
		return STEP_OK;
	}
	http->target_bytes = 0;
	http->target_is_whole = http->target_is_cut = false;
	return request_open(conv) ? STEP_OK : STEP_LOST;
}

static enum step step(struct conversation *conv)
{
	static const http_parser_settings callbacks = {
		.on_url = on_url,
		.on_header_field = on_header_field,
		.on_header_value = on_header_value,
		.on_headers_complete = on_headers_complete,
		.on_chunk_header = on_chunk_header,
		.on_body = on_body,
		.on_message_complete = on_message_complete,
	};
	/* Stands in for a body that was not copied. Never written, so it takes no memory. */
	static char blank[256 * KIB];
	http_parser *parser = &state_of(conv)->parsers[conv->sender];
	const char *data = (const char *)conv->piece.data;
	struct side *side = side_of(conv);
	size_t size = conv->piece.size;

	if (side->stage == BETWEEN_MESSAGES && data && (*data == '\r' || *data == '\n')) {
		reader_take(conv, 1);
		return STEP_OK;
	}
	if (side->stage == BETWEEN_MESSAGES && begin_message(conv, parser))
		return STEP_LOST;
	if (!data) {
		data = blank;
		size = min_u64(min_u64(size, side->left), sizeof(blank));
	}
	if (!size)
		return STEP_LOST;
	reader_take(conv, http_parser_execute(parser, &callbacks, data, size));
	/* It has paused at the last byte of an event stream's head. The events are nobody's. */
	if (HTTP_PARSER_ERRNO(parser) == HPE_PAUSED && side->stage == IN_BODY) {
		http_parser_pause(parser, 0);
		reader_take(conv, http_parser_execute(parser, &callbacks, "\n", 1));
		request_end(conv, side->current, EXCHANGE_ENDED);
	}
	if (HTTP_PARSER_ERRNO(parser) != HPE_PAUSED)
		return HTTP_PARSER_ERRNO(parser) ? STEP_LOST : STEP_OK;
	if (conv->sender == FROM_SERVER)
		return end_reply(conv, parser);
	request_sent(conv);
	return STEP_OK;
}

const struct protocol http_protocol = {
	.name = "http",
	.recognise = recognise,
	.step = { step, step },
};
