// SPDX-License-Identifier: BSD-2-Clause
/* The queue of a conversation's unanswered requests, and telling the caller of them. */
#include "protocols/requests.h"

#include <stdlib.h>

#define MAX_PIPELINE 4096
#define MAX_SPARE 1024

static size_t request_bytes(const struct conversations *all)
{
	return sizeof(struct request) + all->op_bytes;
}

static struct request *request_alloc(struct conversation *conv)
{
	struct conversations *all = conv->all;
	struct request *request = TAILQ_FIRST(&all->spare);

	if (conv->nr_requests &&
	    (conv->nr_requests == MAX_PIPELINE || !memory_charge(all, request_bytes(all))))
		return NULL;
	if (request) {
		TAILQ_REMOVE(&all->spare, request, link);
		all->nr_spare--;
		return request;
	}
	request = malloc(request_bytes(all));
	if (!request) {
		all->bytes -= conv->nr_requests ? request_bytes(all) : 0;
		conv->is_out_of_memory = true;
	}
	return request;
}

static void request_free(struct conversation *conv, struct request *request)
{
	struct conversations *all = conv->all;

	TAILQ_REMOVE(&conv->requests, request, link);
	if (--conv->nr_requests)
		all->bytes -= request_bytes(all);
	if (all->nr_spare == MAX_SPARE) {
		free(request);
		return;
	}
	TAILQ_INSERT_HEAD(&all->spare, request, link);
	all->nr_spare++;
}

/* As late as it can be, so that the caller hears of the op with it. */
void request_announce(struct conversation *conv, struct request *request)
{
	if (!request || request->is_announced || request->is_hidden)
		return;
	request->is_announced = true;
	conv->all->ops.on_begin(conv->ctx, &request->exchange);
}

struct request *request_open(struct conversation *conv)
{
	struct request *request = request_newest(conv);

	if (unlikely(conv->is_adopting)) {
		conv->is_adopting = false;
		request->exchange.request_bytes = 0;
		request->exchange.request_whole = false;
		return conv->sides[FROM_CLIENT].current = request;
	}
	request_announce(conv, request);
	request = request_alloc(conv);
	conv->sides[FROM_CLIENT].current = request;
	if (!request)
		return NULL;

	/* In two parts, each of which is small enough for a compiler to do without a loop. */
	memset(request, 0, offsetof(struct exchange, request_bytes) - sizeof(struct bytes));
	memset(&request->exchange.traceparent, 0,
	       offsetof(struct request, status) - offsetof(struct exchange, traceparent));
	if (conv->is_confirmed)
		request->exchange.protocol = conv->protocol->name;
	TAILQ_INSERT_TAIL(&conv->requests, request, link);
	conv->nr_requests++;
	return request;
}

void request_sent(struct conversation *conv)
{
	struct side *client = &conv->sides[FROM_CLIENT];

	requests_count(conv);
	if (client->current)
		client->current->exchange.request_whole = true;
	client->current = NULL;
}

struct request *request_answer(struct conversation *conv)
{
	return conv->sides[FROM_SERVER].current = request_oldest(conv);
}

void request_end(struct conversation *conv, struct request *request, enum exchange_end how)
{
	if (!request)
		return;
	if (request == side_of(conv)->current)
		requests_count(conv);
	if (how != EXCHANGE_WITHDRAWN)
		request_announce(conv, request);
	if (request->is_announced && !request->is_hidden)
		conv->all->ops.on_end(conv->ctx, &request->exchange, how);
	for (size_t i = 0; i < ARRAY_SIZE(conv->sides); i++) {
		if (conv->sides[i].current == request)
			conv->sides[i].current = NULL;
	}
	conv->has_reply = false;
	conv->is_adopting = false;
	request_free(conv, request);
}

void request_hide(struct conversation *conv, struct request *request)
{
	if (!request || request->is_hidden)
		return;
	if (request->is_announced)
		conv->all->ops.on_end(conv->ctx, &request->exchange, EXCHANGE_WITHDRAWN);
	request->is_hidden = true;
}

void request_set_op(struct conversation *conv, struct request *request, const void *op, size_t size)
{
	if (!request)
		return;
	size = min_u64(size, conv->all->op_bytes);
	memmove(request->op, op, size);
	request_keep_op(conv, request, size);
}

void request_set_status(struct request *request, const void *status, size_t size)
{
	if (!request || size > sizeof(request->status))
		return;
	memmove(request->status, status, size);
	request->exchange.status = bytes_of(request->status, size);
}

void requests_show_names(struct conversation *conv)
{
	struct request *request;

	conv->is_confirmed = true;
	TAILQ_FOREACH(request, &conv->requests, link) {
		request->exchange.protocol = conv->protocol->name;
		request->exchange.op = bytes_of(request->op, request->op_bytes);
	}
}

void requests_end_all(struct conversation *conv)
{
	struct request *request;

	while ((request = request_oldest(conv)))
		request_end(conv, request,
			    request->exchange.may_be_over ? EXCHANGE_ENDED_EARLIER
							  : EXCHANGE_ABANDONED);
}

struct request *turn_request(struct conversation *conv)
{
	struct request *request = request_newest(conv);

	if (request && request->exchange.may_be_over && request->goes_on) {
		request->exchange.may_be_over = request->goes_on = false;
	} else if (request && request->exchange.may_be_over) {
		conv->sides[FROM_CLIENT].current = NULL;
		requests_end_all(conv);
		request = NULL;
	}
	if (!request || conv->is_adopting)
		request = request_open(conv);
	if (request)
		request->exchange.request_whole = true;
	return conv->sides[FROM_CLIENT].current = request;
}

void turn_reply(struct conversation *conv)
{
	struct request *request;

	request_answer(conv);
	TAILQ_FOREACH(request, &conv->requests, link)
		request->exchange.may_be_over = true;
}
