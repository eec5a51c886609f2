// SPDX-License-Identifier: BSD-2-Clause
/* The spans socket:request and socket:call, and their fields. */
#include "collect/sockets/request.h"

#include <stdlib.h>

#include "collect/sockets/connection.h"

#define MAX_TEXT_BYTES 255
#define MAX_PAYLOAD_BYTES (ASYNC_HEAD_MAX_BYTES + 3 * (1 + VARINT_MAX_BYTES + MAX_TEXT_BYTES))

struct descriptor_text {
	const char *text;
	size_t size;
};

_Static_assert(SITE_ASYNC_STEPS == 'Z', "a descriptor starts with its kind");

/* They have no file and no line. */
#define DESCRIPTOR_TEXT(name, fields) \
	"Z" name "\0\0"               \
	"0\0" ASYNC_HEAD_FIELDS fields
#define DESCRIPTOR(name, fields)                                                     \
	{                                                                            \
		DESCRIPTOR_TEXT(name, fields), sizeof(DESCRIPTOR_TEXT(name, fields)) \
	}
#define DESCRIPTORS(name)                                                                          \
	{                                                                                          \
		[FIELDS_NONE] = DESCRIPTOR(name, ""), [FIELDS_PEER] = DESCRIPTOR(name, "speer\0"), \
		[FIELDS_NAMES] = DESCRIPTOR(name, "sprotocol\0sop\0"),                             \
		[FIELDS_NAMES_AND_PEER] = DESCRIPTOR(name, "sprotocol\0sop\0speer\0"),             \
		[FIELDS_RESULT] = DESCRIPTOR(name, "sstatus\0ubytes_in\0ubytes_out\0"),            \
		[FIELDS_PIPELINE] = DESCRIPTOR(name, "upipeline\0"),                               \
		[FIELDS_TRACEPARENT] = DESCRIPTOR(name, "straceparent\0"),                         \
	}

static const struct descriptor_text descriptors[2][NR_REQUEST_SITES] = {
	DESCRIPTORS("socket:request"),
	DESCRIPTORS("socket:call"),
};

int requests_add_sites(struct requests *requests)
{
	struct site_table *table = &requests->coder->sites;

	for (size_t i = 0; i < 2 * (size_t)NR_REQUEST_SITES; i++) {
		const struct descriptor_text *text = &descriptors[i % 2][i / 2];
		const struct interned *kept =
			intern_add(&table->descriptors, text->text, text->size);

		if (!kept || site_table_update(table))
			return -ENOMEM;
		requests->sites[i % 2][i / 2] = table->by_index[kept->id];
	}
	return 0;
}

struct request *request_start(struct requests *requests, const struct connection *connection,
			      struct exchange *exchange)
{
	struct request *request = requests->free ?: calloc(1, sizeof(*request));

	exchange->id = (uintptr_t)request;
	if (!request) {
		requests->err = -ENOMEM;
		return NULL;
	}
	requests->free = request->next;
	requests->last_id = requests->last_id % UINT32_MAX + 1;
	*request = (struct request){ .id = requests->last_id,
				     .is_call = connection->socket.role == SOCKET_CONNECTED,
				     .exchange = exchange,
				     .connection = connection };
	return request;
}

void request_free(struct requests *requests, struct request *request)
{
	request->id = 0;
	request->next = requests->free;
	requests->free = request;
}

void requests_release(struct requests *requests)
{
	for (struct request *request = requests->free, *next; request; request = next) {
		next = request->next;
		free(request);
	}
}

static uint8_t *unknown_put(uint8_t *out)
{
	*out++ = VALUE_NULL;
	return varint_put(out, NULL_NOT_KNOWN);
}

static inline uint8_t *text_put(uint8_t *out, const void *text, size_t size)
{
	if (!size)
		return unknown_put(out);
	*out++ = VALUE_STR | (size > MAX_TEXT_BYTES ? VALUE_CUT : 0);
	return blob_put(out, text, min_u64(size, MAX_TEXT_BYTES));
}

static uint8_t *number_put(uint8_t *out, uint64_t number)
{
	*out++ = VALUE_U64;
	return varint_put(out, number);
}

static uint8_t *result_put(uint8_t *out, const struct request *request)
{
	const struct exchange *exchange = request->exchange;

	out = text_put(out, exchange->status.pos, bytes_left(&exchange->status));
	if (exchange->unsplit)
		return unknown_put(unknown_put(out));
	out = number_put(out, request->is_call ? exchange->reply_bytes : exchange->request_bytes);
	return number_put(out, request->is_call ? exchange->request_bytes : exchange->reply_bytes);
}

static __always_inline uint8_t *fields_put(uint8_t *out, const struct request *request,
					   enum request_site site, uint32_t pipeline)
{
	const struct exchange *exchange = request->exchange;

	if (site == FIELDS_NAMES || site == FIELDS_NAMES_AND_PEER) {
		out = text_put(out, exchange->protocol, strlen(exchange->protocol ?: ""));
		out = text_put(out, exchange->op.pos, bytes_left(&exchange->op));
	}
	switch (site) {
	case FIELDS_PEER:
	case FIELDS_NAMES_AND_PEER:
		return text_put(out, request->connection->peer, request->connection->peer_bytes);
	case FIELDS_RESULT:
		return result_put(out, request);
	case FIELDS_PIPELINE:
		return number_put(out, pipeline);
	case FIELDS_TRACEPARENT:
		return text_put(out, exchange->traceparent.pos, bytes_left(&exchange->traceparent));
	default:
		return out;
	}
}

struct step {
	uint32_t steps;
	uint64_t age_ns;
	uint32_t pipeline;
};

/* Inlined, since each caller has its own @site. */
static __always_inline void put(struct requests *requests, const struct request *request,
				enum request_site site, struct step step)
{
	struct known_site *known = requests->sites[request->is_call][site];
	struct record_sink *sink = requests->coder->sink;
	uint8_t *payload, *out;

	if (requests->err || !requests->thread)
		return;
	payload = known->number || site_number(known, sink) >= 0
			  ? batch_begin_event(&requests->thread->batch, known->number,
					      requests->now_ns, MAX_PAYLOAD_BYTES)
			  : NULL;
	if (!payload) {
		requests->err = -ENOMEM;
		return;
	}
	out = async_head_put(payload, request->id, step.steps, step.age_ns);
	if (!requests->coder->sites.no_fields)
		out = fields_put(out, request, site, step.pipeline);
	requests->err = batch_end_event(&requests->thread->batch, sink, payload, out);
}

void request_put(struct requests *requests, struct request *request, uint32_t steps,
		 uint64_t age_ns)
{
	put(requests, request, FIELDS_NONE, (struct step){ .steps = steps, .age_ns = age_ns });
}

void request_put_begin(struct requests *requests, struct request *request, uint32_t steps,
		       uint64_t age_ns, uint32_t pipeline)
{
	request->named = bytes_left(&request->exchange->op);
	put(requests, request, request->named ? FIELDS_NAMES_AND_PEER : FIELDS_PEER,
	    (struct step){ .steps = steps, .age_ns = age_ns });
	if (pipeline > 1)
		put(requests, request, FIELDS_PIPELINE, (struct step){ .pipeline = pipeline });
}

static void put_names(struct requests *requests, struct request *request)
{
	request->named = true;
	put(requests, request, FIELDS_NAMES, (struct step){ 0 });
}

void request_put_late_names(struct requests *requests, struct request *request)
{
	if (!request->named && bytes_left(&request->exchange->op))
		put_names(requests, request);
}

void request_put_end(struct requests *requests, struct request *request, uint32_t steps,
		     uint64_t age_ns)
{
	if (!request->named)
		put_names(requests, request);
	if (bytes_left(&request->exchange->traceparent))
		put(requests, request, FIELDS_TRACEPARENT, (struct step){ 0 });
	put(requests, request, FIELDS_RESULT, (struct step){ .steps = steps, .age_ns = age_ns });
}
