/* SPDX-License-Identifier: BSD-2-Clause */
/* What a conversation is given, and what it tells. */
#ifndef PROTOCOLS_EXCHANGE_H
#define PROTOCOLS_EXCHANGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/varint.h"

#define EXCHANGE_MAX_OP 255

enum sender {
	FROM_CLIENT,
	FROM_SERVER,
};

struct piece {
	const uint8_t *data; /* NULL: these bytes were not copied */
	size_t size;
};

/* What the op of a request in SQL is. */
enum statement_kind {
	STATEMENT_NONE,
	STATEMENT_KNOWN,
	STATEMENT_UNKNOWN,  /* it runs one that was prepared unseen */
	STATEMENT_PREPARED, /* and not run */
};

/* One request and its reply. It lives from on_begin to on_end. */
struct exchange {
	uint64_t id;			      /* the caller's to set in on_begin */
	const char *protocol;		      /* NULL while unknown */
	struct bytes op, status, traceparent; /* empty while unknown */
	uint64_t request_bytes, reply_bytes;
	bool request_whole; /* false while more of it is known to be due */
	/* Some reply was sent, and only the next turn or the close can tell if that was all. */
	bool may_be_over;
	/*
	 * Of a pipeline whose messages could not be told apart. It ends with the last of them, its
	 * sizes are unknown, and it may stand for several.
	 */
	bool unsplit;
	uint8_t statement; /* enum statement_kind */
};

enum exchange_end {
	EXCHANGE_ENDED, /* in this transfer: the client's, if the request asks for no reply */
	EXCHANGE_ENDED_EARLIER, /* in the transfer of its last on_reply */
	EXCHANGE_ABANDONED,	/* a request whose end will not be seen */
	EXCHANGE_WITHDRAWN,	/* no request after all, as later bytes showed: a handshake, say */
};

struct conversation_ops {
	/* In the transfer that holds its first byte, and with @op if that holds it too. */
	void (*on_begin)(void *ctx, struct exchange *exchange);
	/* Optional. This transfer holds some of its reply, and is not known to hold the end. */
	void (*on_reply)(void *ctx, struct exchange *exchange);
	void (*on_end)(void *ctx, struct exchange *exchange, enum exchange_end how);
	/* @what is a constant such as "HTTP/2" or "a WebSocket". No more exchanges come. */
	void (*on_unfollowed)(void *ctx, const char *what);
};

#endif /* PROTOCOLS_EXCHANGE_H */
