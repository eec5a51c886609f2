// SPDX-License-Identifier: BSD-2-Clause
/* Trace contexts, and the attributes of HTTP, databases and peers. */
#include "export/otlp/conventions.h"

#include <stdio.h>
#include <stdlib.h>

#include "events/fields.h"

/* VERSION-TRACE_ID-PARENT_ID-FLAGS */
#define TRACEPARENT_BYTES (2 + 1 + 2 * TRACE_ID_BYTES + 1 + 2 * SPAN_ID_BYTES + 1 + 2)
#define INVALID_VERSION 0xff

enum span_kind span_kind_of(const char *name)
{
	if (!strcmp(name, "socket:request"))
		return SPAN_KIND_SERVER;
	return strcmp(name, "socket:call") ? SPAN_KIND_INTERNAL : SPAN_KIND_CLIENT;
}

/* Reads lower-case digits and the dash after them, unless they end the text. */
static void take_hex(struct bytes *in, uint8_t *out, size_t size)
{
	static const char digits[16] = "0123456789abcdef";
	struct bytes hex = bytes_take(in, 2 * size);

	for (size_t i = 0; i < bytes_left(&hex); i++) {
		const char *digit = memchr(digits, hex.pos[i], sizeof(digits));

		in->bad |= !digit;
		out[i / 2] = (uint8_t)(out[i / 2] << 4 | (digit ? digit - digits : 0));
	}
	if (bytes_left(in))
		in->bad |= *in->pos++ != '-';
}

bool trace_context_of(const struct tracer_event *event, struct trace_context *context)
{
	const struct tracer_field *field = event_field(event, TRACEPARENT_FIELD);
	const uint8_t zeros[TRACE_ID_BYTES] = { 0 };
	uint8_t version = 0;
	struct bytes in;

	if (!field || field->type != TRACER_FIELD_STR)
		return false;
	in = bytes_of(field->data, field->size);
	*context = (struct trace_context){ 0 };
	take_hex(&in, &version, 1);
	take_hex(&in, context->trace_id, TRACE_ID_BYTES);
	take_hex(&in, context->parent_id, SPAN_ID_BYTES);
	take_hex(&in, &context->flags, 1);
	/* A later version may have more. */
	return !in.bad && version != INVALID_VERSION &&
	       (version || field->size == TRACEPARENT_BYTES) &&
	       memcmp(context->trace_id, zeros, TRACE_ID_BYTES) != 0 &&
	       memcmp(context->parent_id, zeros, SPAN_ID_BYTES) != 0;
}

/* A short field as a string, which is empty if there is none. */
struct word {
	char s[128];
};

static struct word word_of(const struct attributes *to, const char *name)
{
	const struct detail *field = detail_find(to->taken, to->nr_taken, name);
	struct word word = { "" };

	if (field && field->type == DETAIL_STR)
		snprintf(word.s, sizeof(word.s), "%.*s", (int)field->size, field->data ?: "");
	else if (field && (field->type == DETAIL_I64 || field->type == DETAIL_U64))
		snprintf(word.s, sizeof(word.s), "%ld", field->i64);
	return word;
}

/* -1 unless it is one. */
static long small_number(const char *text)
{
	size_t size = strlen(text);

	return size && size <= 5 && strspn(text, "0123456789") == size ? strtol(text, NULL, 10)
								       : -1;
}

/* ADDRESS:PORT or [ADDRESS]:PORT. */
static void put_peer(const struct attributes *to)
{
	struct word peer = word_of(to, "peer");
	char *colon = strrchr(peer.s, ':');
	bool bracketed = peer.s[0] == '[';

	if (!colon || colon - peer.s < 3 || small_number(colon + 1) < 0 ||
	    !strpbrk(peer.s, bracketed ? "]" : "."))
		return;
	attribute_text(to, "network.peer.address", peer.s + bracketed,
		       (size_t)(colon - peer.s) - (bracketed ? 2 : 0));
	attribute_int(to, "network.peer.port", small_number(colon + 1));
}

/* The shape of the path is our guess, so it is not given as the server's own http.route. */
static bool put_http(const struct attributes *to, enum span_kind kind)
{
	struct word op = word_of(to, "op"), status = word_of(to, "status");
	long code = small_number(status.s);
	bool failed = code >= (kind == SPAN_KIND_SERVER ? 500 : 400);

	op.s[strcspn(op.s, " ")] = 0;
	attribute_string(to, "http.request.method", op.s);
	if (code >= 0)
		attribute_int(to, "http.response.status_code", code);
	if (failed)
		attribute_string(to, "error.type", status.s);
	return failed;
}

static void put_database(const struct attributes *to, const char *protocol)
{
	static const struct {
		const char *protocol;
		const char *op_key;
	} databases[] = {
		{ "memcached", "db.operation.name" },
		{ "mysql", "db.query.text" },
		{ "postgresql", "db.query.text" },
		{ "redis", "db.operation.name" },
	};
	const struct detail *op = detail_find(to->taken, to->nr_taken, "op");

	for (size_t i = 0; i < ARRAY_SIZE(databases); i++) {
		if (strcmp(protocol, databases[i].protocol) != 0)
			continue;
		attribute_string(to, "db.system.name", protocol);
		if (op && op->type == DETAIL_STR)
			attribute_text(to, databases[i].op_key, op->data, op->size);
	}
}

bool put_socket_conventions(const struct attributes *to, enum span_kind kind)
{
	struct word protocol = word_of(to, "protocol");

	put_peer(to);
	put_database(to, protocol.s);
	return !strcmp(protocol.s, "http") && put_http(to, kind);
}
