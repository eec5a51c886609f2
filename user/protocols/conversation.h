/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Splits what is said on one connection into requests and their replies. It is given the bytes of
 * each read and write, on either side, and knows nothing of sockets, threads or time.
 */
#ifndef PROTOCOLS_CONVERSATION_H
#define PROTOCOLS_CONVERSATION_H

#include "protocols/exchange.h"

struct conversation_settings {
	const struct conversation_ops *ops;
	bool keep_traceparent;
	/*
	 * For pipelines, prepared statements and messages that are cut, of all conversations. Each
	 * has room for one exchange besides, and beyond that is timed by its turns.
	 */
	size_t max_bytes;
	/* If not 0, the op of a statement is up to this much of its text, and not its shape. */
	size_t verbatim_bytes;
};

/* What the conversations of one thread share. It outlives them. */
struct conversations *conversations_new(const struct conversation_settings *settings);
void conversations_free(struct conversations *all);
/* How much of @max_bytes is in use. */
size_t conversations_bytes(const struct conversations *all);

/* @from_start: the connection's very first bytes are known to be coming. */
struct conversation *conversation_new(struct conversations *all, bool from_start);
/* One transfer, which is a read or a write. A piece may be empty. Returns 0 or -ENOMEM. */
int conversation_feed(struct conversation *conv, enum sender sender, const struct piece *pieces,
		      size_t nr_pieces, void *ctx);
/* The next to be answered, and the last that began; or NULL. */
struct exchange *conversation_oldest(struct conversation *conv);
struct exchange *conversation_newest(struct conversation *conv);
struct exchange *conversation_next(struct exchange *exchange);
/*
 * The server is known to be running @text, which is bad if it is cut. If only one statement that
 * was prepared unseen can be meant, that has this text from its next use on.
 */
void conversation_name_statement(struct conversation *conv, struct bytes text);
/* It has long been quiet. Ends those that may be over, unless there is reason to expect more. */
void conversation_settle(struct conversation *conv, void *ctx);
/* Transfers were lost. Abandons all, and finds its place again. */
void conversation_reset(struct conversation *conv, void *ctx);
/* It is known to be @what. Abandons all, and calls on_unfollowed. */
void conversation_unfollow(struct conversation *conv, const char *what, void *ctx);
/* Ends those that may be over, abandons the others, and frees it. */
void conversation_close(struct conversation *conv, void *ctx);

#endif /* PROTOCOLS_CONVERSATION_H */
