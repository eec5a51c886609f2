// SPDX-License-Identifier: BSD-2-Clause
/*
 * The plain text is a conversation of its own. The id of one of its exchanges is the tag of the
 * sealed request that it names, or 0 until that is known.
 */
#include "protocols/plain_text.h"

#include <stdlib.h>

#include "protocols/requests.h"

/* A header, and the shortest tag. */
#define MIN_RECORD_OVERHEAD 21

struct plain_text {
	struct conversation *conv, *sealed;
	uint32_t last_tag;
	const char *unfollowed;
};

bool conversation_is_tls(const struct conversation *conv)
{
	return conv->is_parsing && conv->protocol == &tls_protocol;
}

bool conversation_may_hold(const struct conversation *conv, enum sender sender, size_t size)
{
	const struct request *request = request_newest(conv);

	return request && size + MIN_RECORD_OVERHEAD <= (sender == FROM_CLIENT
								 ? request->exchange.request_bytes
								 : request->exchange.reply_bytes);
}

/* A request's text may come before its records, while the last one has yet to be ended by them. */
static struct request *find_sealed(struct plain_text *plain, struct exchange *exchange)
{
	struct request *request = request_newest(plain->sealed);

	if (!request || exchange->id)
		return request && request->tag == exchange->id ? request : NULL;
	if (plain->conv->sender == FROM_CLIENT && request->exchange.may_be_over)
		return NULL;
	if (request->tag) {
		request->exchange.unsplit |= plain->conv->sender == FROM_CLIENT;
		return NULL;
	}
	plain->last_tag = plain->last_tag % UINT32_MAX + 1;
	exchange->id = request->tag = plain->last_tag;
	return request;
}

static struct bytes copy(char *to, struct bytes from)
{
	return bytes_of(size_of(from) ? memcpy(to, from.pos, size_of(from)) : to, size_of(from));
}

static void name_sealed(struct plain_text *plain, struct exchange *exchange, bool is_open)
{
	struct request *request =
		exchange && exchange->protocol ? find_sealed(plain, exchange) : NULL;

	if (!request)
		return;
	request->exchange.protocol = exchange->protocol;
	request->exchange.op = copy(request->op, exchange->op);
	request->exchange.status = copy(request->status, exchange->status);
	request->exchange.traceparent = copy(request->traceparent, exchange->traceparent);
	request->op_bytes = (uint16_t)size_of(exchange->op);
	request->is_unfinished = is_open && !exchange->may_be_over;
	request->goes_on = is_open && !exchange->request_whole;
}

static void on_begin(void *ctx, struct exchange *exchange)
{
	name_sealed(ctx, exchange, true);
}

static void on_end(void *ctx, struct exchange *exchange, enum exchange_end how)
{
	if (exchange->id || how == EXCHANGE_ENDED)
		name_sealed(ctx, exchange, false);
}

static void on_unfollowed(void *ctx, const char *what)
{
	((struct plain_text *)ctx)->unfollowed = what;
}

struct conversations *plain_texts_new(const struct conversation_settings *settings)
{
	static const struct conversation_ops ops = { on_begin, NULL, on_end, on_unfollowed };
	struct conversation_settings own = *settings;

	own.ops = &ops;
	return conversations_new(&own);
}

struct plain_text *plain_text_new(struct conversations *all, struct conversation *sealed)
{
	struct plain_text *plain = calloc(1, sizeof(*plain));

	if (!plain)
		return NULL;
	plain->sealed = sealed;
	plain->conv = conversation_new(all, false);
	if (plain->conv)
		return plain;
	free(plain);
	return NULL;
}

static bool has_missed_reply(struct plain_text *plain)
{
	struct exchange *oldest = conversation_oldest(plain->conv);

	return oldest && oldest->id && oldest->request_whole && !oldest->may_be_over &&
	       !find_sealed(plain, oldest);
}

int plain_text_feed(struct plain_text *plain, enum sender sender, const struct piece *pieces,
		    size_t nr_pieces, void *ctx)
{
	int err;

	if (!conversation_is_tls(plain->sealed))
		return 0;
	requests_confirm(plain->sealed);
	if (sender == FROM_CLIENT && has_missed_reply(plain))
		plain_text_reset(plain);
	err = conversation_feed(plain->conv, sender, pieces, nr_pieces, plain);
	name_sealed(plain, conversation_oldest(plain->conv), true);
	if (plain->unfollowed) {
		struct request *request = request_newest(plain->sealed);

		/* One with a name is the upgrade, and any other is made of what followed. */
		plain->sealed->ctx = ctx;
		if (request && request->tag && request->exchange.may_be_over)
			request_end(plain->sealed, request, EXCHANGE_ENDED_EARLIER);
		else
			request_end(plain->sealed, request, EXCHANGE_WITHDRAWN);
		conversation_unfollow(plain->sealed, plain->unfollowed, ctx);
	}
	return err;
}

void plain_text_reset(struct plain_text *plain)
{
	conversation_reset(plain->conv, plain);
}

void plain_text_free(struct plain_text *plain)
{
	if (plain)
		conversation_close(plain->conv, plain);
	free(plain);
}
