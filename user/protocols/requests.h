/* SPDX-License-Identifier: BSD-2-Clause */
/* The queue of a conversation's unanswered requests, and telling the caller of them. */
#ifndef PROTOCOLS_REQUESTS_H
#define PROTOCOLS_REQUESTS_H

#include "protocols/parser.h"

static inline struct request *request_oldest(const struct conversation *conv)
{
	return TAILQ_FIRST(&conv->requests);
}

static inline struct request *request_newest(const struct conversation *conv)
{
	return TAILQ_LAST(&conv->requests, request_queue);
}

/* The client's bytes are this one's from here on. Returns NULL if there is no room. */
struct request *request_open(struct conversation *conv);
/* The client has sent all of the current one. */
void request_sent(struct conversation *conv);
/* The server's bytes are the oldest one's from here on. Returns it, or NULL. */
struct request *request_answer(struct conversation *conv);
void request_announce(struct conversation *conv, struct request *request);

/* These accept NULL: a reply may be to a request that was not seen, or come before its end. */
void request_end(struct conversation *conv, struct request *request, enum exchange_end how);
void request_hide(struct conversation *conv, struct request *request);
void request_set_op(struct conversation *conv, struct request *request, const void *op,
		    size_t size);
void request_set_status(struct request *request, const void *status, size_t size);

/* The first @size bytes of its @op have been written in place. */
static inline void request_keep_op(struct conversation *conv, struct request *request, size_t size)
{
	request->op_bytes = (uint16_t)size;
	if (conv->is_confirmed)
		request->exchange.op = bytes_of(request->op, size);
}

static inline void request_name(struct conversation *conv, struct request *request, const char *op)
{
	request_set_op(conv, request, op, strlen(op));
}

/* @status is a constant. */
static inline void request_name_status(struct request *request, const char *status)
{
	if (request)
		request->exchange.status = bytes_of(status, strlen(status));
}

/* Adds the bytes that have been taken to the size of the current request or reply. */
static inline void requests_count(struct conversation *conv)
{
	struct side *side = side_of(conv);
	struct request *request = side->current;

	if (request && conv->sender == FROM_CLIENT) {
		request->exchange.request_bytes += side->uncounted;
	} else if (request && side->uncounted) {
		request->exchange.reply_bytes += side->uncounted;
		conv->has_reply = true;
	}
	/* A header that is cut has yet to show whose it is. */
	if (request || !side->held_bytes)
		side->uncounted = 0;
}

void requests_show_names(struct conversation *conv);

/* The protocol is beyond doubt, so requests get their names. */
static inline void requests_confirm(struct conversation *conv)
{
	if (unlikely(!conv->is_confirmed))
		requests_show_names(conv);
}

/* Ends those that may be over, and abandons the others. */
void requests_end_all(struct conversation *conv);

/* Where only turns tell: the client's bytes end what has been answered, or else continue it. */
struct request *turn_request(struct conversation *conv);
void turn_reply(struct conversation *conv);

#endif /* PROTOCOLS_REQUESTS_H */
