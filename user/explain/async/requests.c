// SPDX-License-Identifier: BSD-2-Clause
/* Copies of async spans, which the store owns. */
#include "explain/async/requests.h"

#include <stdlib.h>
#include <string.h>

#define MAX_REQUESTS 65536

struct tail_request *request_find(const struct store *store, uint64_t serial)
{
	return map_get(&store->requests, serial);
}

struct tail_request *request_get(struct store *store, uint64_t serial)
{
	struct tail_request *request = request_find(store, serial);

	if (request || !serial || store->requests.size == MAX_REQUESTS)
		return request;
	request = calloc(1, sizeof(*request));
	if (!request || map_put(&store->requests, serial, request)) {
		free(request);
		store->out_of_memory = true;
		return NULL;
	}
	return request;
}

struct tail_request *request_new(struct store *store)
{
	return request_get(store, UINT64_MAX - store->requests.size);
}

const struct tail_field *tail_request_field(const struct tail_request *request, const char *name)
{
	for (uint32_t i = 0; i < request->nr_fields; i++)
		if (!strcmp(request->fields[i].name, name))
			return &request->fields[i];
	return NULL;
}

size_t tail_peer_host_size(const char *peer)
{
	const char *colon = strrchr(peer, ':');

	return colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]
		       ? (size_t)(colon - peer)
		       : 0;
}

static void drop_field(struct tail_request *request, const char *name)
{
	const struct tail_field *field = tail_request_field(request, name);
	size_t at = field ? (size_t)(field - request->fields) : 0;

	if (field)
		memmove(&request->fields[at], field + 1,
			(--request->nr_fields - at) * sizeof(*field));
}

static uint64_t kind_of(const struct tail_request *request)
{
	const struct tail_field *field = tail_request_field(
		request, strcmp(request->name, TAIL_SOCKET_CALL) ? "op" : "peer");
	const uint64_t parts[] = { store_number(request->name),
				   store_number(field ? field->value : NULL) };

	return hash_bytes(parts, sizeof(parts));
}

void request_add_fields(struct store *store, struct tail_request *request,
			const struct tracer_field *fields, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		const struct tracer_field *field = &fields[i];
		const char *value = store_value(store, field);

		if (!value || value == store_stand_in)
			continue;
		drop_field(request, field->name);
		if (request->nr_fields < TAIL_MAX_FIELDS)
			request->fields[request->nr_fields++] =
				(struct tail_field){ store_text(store, field->name,
								strlen(field->name)),
						     value, field->type == TRACER_FIELD_STR };
	}
	request->kind = kind_of(request);
}

const struct tail_request *request_of_span(struct store *store, const struct tracer_event *event)
{
	struct tail_request *request = request_new(store);

	if (!request)
		return NULL;
	*request =
		(struct tail_request){ .name = store_text(store, event->name, strlen(event->name)),
				       .pid = event->thread->pid,
				       .start_ns = event->span->start_ns,
				       .dur_ns = event->span->dur_ns };
	request_add_fields(store, request, event->fields, event->nr_fields);
	return request;
}

void request_fill(struct store *store, struct tail_request *request,
		  const struct tracked_span *span, const struct tracer_event *event)
{
	bool complete = event->span->status == TRACER_SPAN_COMPLETE;

	*request =
		(struct tail_request){ .name = span->name,
				       .pid = span->pid,
				       .start_ns = span->start_ns,
				       .dur_ns = complete ? event->span->dur_ns : TRACER_UNKNOWN };
	request_add_fields(store, request, event->fields, event->nr_fields);
	/* Its runs were those of the whole pipeline. */
	if (span->role == ASYNC_REQUEST && tail_request_field(request, "pipeline")) {
		drop_field(request, "op");
		drop_field(request, "status");
		request->kind = kind_of(request);
	}
}
