// SPDX-License-Identifier: BSD-2-Clause
/*
 * A conversation is timed by its turns until one of the client's starts like a known protocol. That
 * protocol's parser then has the bytes until it loses its place, and the next turn is tried again.
 */
#include "protocols/conversation.h"

#include <errno.h>
#include <stdlib.h>

#include "protocols/reader.h"
#include "protocols/requests.h"
#include "protocols/statements.h"

/* A turn that has not been recognised by then is not. */
#define MAX_RECOGNISED_BYTES 64
/* One side that goes on and on, in messages or after long pauses, is not taking turns. */
#define MAX_SMALL_TRANSFERS 1024
#define MIN_SMALL_BYTES 8
#define MAX_SMALL_BYTES 511
#define MAX_PAUSES 3

static const struct protocol *const protocols[] = {
	&http_protocol,	     &tls_protocol,   &postgresql_protocol,	  &mysql_protocol,
	&memcached_protocol, &redis_protocol, &memcached_binary_protocol, &http2_protocol,
	&websocket_protocol, &proxy_protocol, &fastcgi_protocol,
};

struct conversations *conversations_new(const struct conversation_settings *settings)
{
	struct conversations *all = calloc(1, sizeof(*all));

	if (!all)
		return NULL;
	all->ops = *settings->ops;
	all->keep_traceparent = settings->keep_traceparent;
	all->max_bytes = settings->max_bytes;
	all->verbatim_bytes = settings->verbatim_bytes;
	all->op_bytes = max_u64(EXCHANGE_MAX_OP, strlen(PREPARE) + all->verbatim_bytes);
	TAILQ_INIT(&all->spare);
	return all;
}

void conversations_free(struct conversations *all)
{
	struct request *request, *next;

	if (!all)
		return;
	for (request = TAILQ_FIRST(&all->spare); request; request = next) {
		next = TAILQ_NEXT(request, link);
		free(request);
	}
	free(all);
}

size_t conversations_bytes(const struct conversations *all)
{
	return all->bytes;
}

struct conversation *conversation_new(struct conversations *all, bool from_start)
{
	struct conversation *conv = calloc(1, sizeof(*conv));

	if (!conv)
		return NULL;
	conv->all = all;
	conv->from_start = from_start;
	TAILQ_INIT(&conv->requests);
	return conv;
}

static void stop_parsing(struct conversation *conv)
{
	for (size_t i = 0; i < ARRAY_SIZE(conv->sides); i++) {
		reader_release(conv, &conv->sides[i]);
		conv->sides[i] = (struct side){ 0 };
	}
	conv->is_parsing = conv->is_recognising = conv->is_adopting = false;
}

static void abandon_all(struct conversation *conv)
{
	if (conv->is_adopting)
		request_end(conv, request_newest(conv), EXCHANGE_WITHDRAWN);
	while (request_oldest(conv))
		request_end(conv, request_oldest(conv), EXCHANGE_ABANDONED);
	stop_parsing(conv);
	statements_forget_all(conv);
}

void conversation_unfollow(struct conversation *conv, const char *what, void *ctx)
{
	conv->ctx = ctx;
	conv->unfollowed = what;
	abandon_all(conv);
	conv->all->ops.on_unfollowed(ctx, what);
}

static void fall_back_to_turns(struct conversation *conv)
{
	bool is_client = conv->sender == FROM_CLIENT;
	/* Any number of requests may be in what the client says from here on. */
	bool unsplit = is_client && conv->is_confirmed && !side_of(conv)->current;
	struct request *request, *next;

	for (request = request_oldest(conv); request; request = next) {
		next = TAILQ_NEXT(request, link);
		if (request->is_hidden)
			request_end(conv, request, EXCHANGE_WITHDRAWN);
	}
	TAILQ_FOREACH(request, &conv->requests, link) {
		request->exchange.unsplit |= unsplit || conv->nr_requests > 1;
		request->exchange.request_whole = true;
	}
	/* So may one that gives a statement's name to another. */
	if (is_client)
		statements_forget_all(conv);
	/* The same words are commands in more than one protocol. */
	if (!conv->is_confirmed)
		conv->first_guess = (conv->first_guess + 1) % ARRAY_SIZE(protocols);
	if (!is_client) {
		turn_reply(conv);
		requests_count(conv);
	}
	stop_parsing(conv);
}

static void hand_over(struct conversation *conv)
{
	abandon_all(conv);
	conv->is_confirmed = false;
	conv->is_clients_turn = false;
}

static void parse(struct conversation *conv)
{
	enum step (*const step)(struct conversation *) = conv->protocol->step[conv->sender];
	struct side *side = side_of(conv);
	enum step result;

	do {
		result = step(conv);
		conv->at_transfer_start = false;
		if (result != STEP_LOST || side->current)
			requests_count(conv);
	} while (result == STEP_OK && conv->piece.size);

	if (unlikely(side->held) && !side->held_bytes)
		reader_release(conv, side);
	if (result == STEP_LOST)
		fall_back_to_turns(conv);
	else if (result == STEP_HAND_OVER)
		hand_over(conv);
	else if (result == STEP_UNFOLLOWED)
		conversation_unfollow(conv, conv->unfollowed, conv->ctx);
}

static enum match guess_protocol(struct conversation *conv, struct bytes start)
{
	enum match best = MATCH_NO;

	if (conv->is_confirmed)
		return conv->protocol->recognise(conv, start);
	for (size_t i = 0; i < ARRAY_SIZE(protocols) && best != MATCH_YES; i++) {
		size_t guess = (conv->first_guess + i) % ARRAY_SIZE(protocols);

		best = match_either(best, protocols[guess]->recognise(conv, start));
		if (best == MATCH_YES) {
			conv->protocol = protocols[guess];
			conv->first_guess = (uint8_t)guess;
		}
	}
	return best;
}

/* The turn's first @nr_earlier bytes came in earlier pieces, and began a request. */
static void start_parsing(struct conversation *conv, size_t nr_earlier)
{
	uint8_t earlier[MAX_RECOGNISED_BYTES];
	struct piece piece = conv->piece;

	if (nr_earlier)
		memcpy(earlier, conv->sides[FROM_CLIENT].held, nr_earlier);
	stop_parsing(conv);
	memset(conv->state, 0, sizeof(conv->state));
	conv->is_parsing = true;
	if (!nr_earlier)
		return;

	conv->is_adopting = request_newest(conv) != NULL;
	conv->piece = (struct piece){ earlier, nr_earlier };
	parse(conv);
	conv->piece = piece;
	if (conv->is_parsing)
		parse(conv);
	if (conv->is_adopting)
		request_end(conv, request_newest(conv), EXCHANGE_WITHDRAWN);
}

static void recognise(struct conversation *conv)
{
	struct side *side = side_of(conv);
	struct bytes start;
	size_t nr_earlier = side->held_bytes;
	enum match match = MATCH_NO;

	if (conv->piece.data &&
	    (!nr_earlier || reader_hold(conv, conv->piece.size, MAX_RECOGNISED_BYTES))) {
		start = nr_earlier ? bytes_of(side->held, side->held_bytes)
				   : bytes_of(conv->piece.data, conv->piece.size);
		match = guess_protocol(conv, start);
	}
	if (match == MATCH_YES) {
		start_parsing(conv, nr_earlier);
	} else if (match == MATCH_NO || size_of(start) >= MAX_RECOGNISED_BYTES ||
		   (!nr_earlier && !reader_hold(conv, conv->piece.size, MAX_RECOGNISED_BYTES))) {
		reader_release(conv, side);
		conv->is_recognising = false;
	}
}

static void take_turns(struct conversation *conv)
{
	if (conv->sender == FROM_SERVER) {
		if (conv->is_recognising)
			stop_parsing(conv);
		turn_reply(conv);
	} else {
		if (!conv->is_clients_turn) {
			requests_end_all(conv);
			conv->is_clients_turn = conv->is_recognising = true;
		}
		if (conv->is_recognising)
			recognise(conv);
		if (conv->is_parsing || conv->unfollowed || !conv->is_clients_turn ||
		    !conv->piece.size)
			return;
		turn_request(conv);
	}
	reader_take(conv, conv->piece.size);
	requests_count(conv);
}

static bool stops_taking_turns(struct conversation *conv, enum sender sender, size_t bytes)
{
	if (sender != conv->sender) {
		conv->nr_small_transfers = conv->nr_pauses = 0;
		return false;
	}
	conv->nr_small_transfers += bytes >= MIN_SMALL_BYTES && bytes <= MAX_SMALL_BYTES;
	conv->nr_pauses += conv->was_quiet;
	return conv->nr_small_transfers >= MAX_SMALL_TRANSFERS || conv->nr_pauses >= MAX_PAUSES;
}

static void tell_of_reply(struct conversation *conv)
{
	struct request *request;

	TAILQ_FOREACH(request, &conv->requests, link) {
		if (!request->is_hidden)
			conv->all->ops.on_reply(conv->ctx, &request->exchange);
		if (!request->exchange.unsplit)
			break;
	}
}

int conversation_feed(struct conversation *conv, enum sender sender, const struct piece *pieces,
		      size_t nr_pieces, void *ctx)
{
	size_t bytes = 0;

	for (size_t i = 0; i < nr_pieces; i++)
		bytes += pieces[i].size;
	if (conv->unfollowed || !bytes)
		return 0;
	conv->ctx = ctx;
	if ((!conv->is_confirmed || conv->protocol->is_opaque) &&
	    stops_taking_turns(conv, sender, bytes)) {
		conversation_unfollow(conv, "a stream that does not take turns", ctx);
		return 0;
	}

	conv->sender = sender;
	conv->at_transfer_start = true;
	conv->was_quiet = conv->has_reply = conv->is_out_of_memory = false;
	if (sender == FROM_SERVER || conv->is_parsing)
		conv->is_clients_turn = sender == FROM_CLIENT;
	for (size_t i = 0; i < nr_pieces; i++) {
		conv->piece = pieces[i];
		while (conv->piece.size && !conv->unfollowed)
			conv->is_parsing ? parse(conv) : take_turns(conv);
	}
	request_announce(conv, request_newest(conv));
	if (conv->has_reply && conv->all->ops.on_reply)
		tell_of_reply(conv);
	return conv->is_out_of_memory ? -ENOMEM : 0;
}

static struct exchange *first_shown(struct request *request)
{
	while (request && request->is_hidden)
		request = TAILQ_NEXT(request, link);
	return request ? &request->exchange : NULL;
}

struct exchange *conversation_oldest(struct conversation *conv)
{
	return first_shown(request_oldest(conv));
}

struct exchange *conversation_next(struct exchange *exchange)
{
	return first_shown(TAILQ_NEXT(container_of(exchange, struct request, exchange), link));
}

struct exchange *conversation_newest(struct conversation *conv)
{
	struct request *request = request_newest(conv);

	while (request && request->is_hidden)
		request = TAILQ_PREV(request, request_queue, link);
	return request ? &request->exchange : NULL;
}

void conversation_settle(struct conversation *conv, void *ctx)
{
	struct request *request;

	conv->ctx = ctx;
	conv->was_quiet = true;
	while ((request = request_oldest(conv)) && request->exchange.may_be_over &&
	       !request->expects_more && !request->is_unfinished)
		request_end(conv, request, EXCHANGE_ENDED_EARLIER);
}

void conversation_reset(struct conversation *conv, void *ctx)
{
	conv->ctx = ctx;
	abandon_all(conv);
	conv->from_start = conv->is_clients_turn = false;
}

void conversation_close(struct conversation *conv, void *ctx)
{
	if (!conv)
		return;
	conv->ctx = ctx;
	requests_end_all(conv);
	abandon_all(conv);
	free(conv);
}
