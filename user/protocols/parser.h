/* SPDX-License-Identifier: BSD-2-Clause */
/* What a protocol's parser is, and the state of the conversation that it works on. */
#ifndef PROTOCOLS_PARSER_H
#define PROTOCOLS_PARSER_H

#include <string.h>
#include <sys/queue.h>

#include "base/util.h"
#include "protocols/exchange.h"

#define PARSER_STATE_BYTES 96
#define TRACEPARENT_BYTES 55

struct conversation;

enum match {
	MATCH_NO,
	MATCH_MAYBE, /* more bytes will tell */
	MATCH_YES,
};

enum step {
	STEP_OK,
	STEP_LOST,	 /* turns are timed until one starts with a request again */
	STEP_HAND_OVER,	 /* another protocol follows */
	STEP_UNFOLLOWED, /* see unfollowed() */
};

struct protocol {
	const char *name;
	/* Whether a client's turn that begins with @start is in this protocol. */
	enum match (*recognise)(const struct conversation *conv, struct bytes start);
	/* Each takes some of the piece: at least a byte, and no more than a message. */
	enum step (*step[2])(struct conversation *conv);
	/* Its messages do not say where a request or a reply ends. */
	bool is_opaque;
};

/* An exchange in a conversation's queue. */
struct request {
	struct exchange exchange;
	TAILQ_ENTRY(request) link;
	bool is_announced;
	bool is_hidden;	   /* it takes a reply, but is not told of */
	bool expects_more; /* silence is no sign that it is over */
	/* What the plain text has shown of one in TLS: its reply, or it itself, is not whole. */
	bool is_unfinished, goes_on;
	uint8_t kind; /* these three are the parser's */
	uint16_t op_bytes;
	uint32_t tag;
	uint64_t statement_key; /* of STATEMENT_UNKNOWN */
	char status[24];
	char traceparent[TRACEPARENT_BYTES];
	char op[]; /* has room for conversations.op_bytes */
};

TAILQ_HEAD(request_queue, request);

struct conversations {
	struct conversation_ops ops;
	bool keep_traceparent;
	size_t verbatim_bytes;
	size_t op_bytes;
	size_t bytes, max_bytes;
	struct request_queue spare;
	size_t nr_spare;
};

/* One direction of a connection. */
struct side {
	struct request *current; /* whose bytes these are, if anybody's */
	uint8_t *held;		 /* the start of something that a transfer's end has cut */
	uint16_t held_bytes, held_capacity;
	uint16_t wanted; /* of a frame's body */
	uint8_t stage;
	uint64_t left;	    /* of a body */
	uint64_t uncounted; /* taken, and not yet added to a request's size */
};

struct conversation {
	struct conversations *all;
	/* The transfer that is being fed. */
	void *ctx;
	struct piece piece;
	enum sender sender;
	bool at_transfer_start;
	bool has_reply; /* to the oldest request */
	bool is_out_of_memory;

	bool from_start;
	bool is_parsing;     /* or else timing turns */
	bool is_confirmed;   /* until then @protocol is a guess, and nothing is named */
	bool is_recognising; /* the client's turn has not shown yet what it is */
	bool is_adopting;    /* the newest request began before its protocol was recognised */
	bool is_clients_turn;
	bool was_quiet;
	uint8_t first_guess;
	uint8_t nr_pauses;	     /* in this turn */
	uint16_t nr_small_transfers; /* in this turn */
	uint16_t nr_requests;
	const struct protocol *protocol;
	const char *unfollowed;
	struct request_queue requests;
	struct statement *statements;
	struct side sides[2];
	uint64_t state[PARSER_STATE_BYTES / sizeof(uint64_t)]; /* zeroed as a parser starts */
};

#define DEFINE_PARSER_STATE(type)                                                \
	static type *state_of(struct conversation *conv)                         \
	{                                                                        \
		_Static_assert(sizeof(type) <= PARSER_STATE_BYTES, "too large"); \
		return (void *)conv->state;                                      \
	}

extern const struct protocol fastcgi_protocol, http_protocol, http2_protocol, memcached_protocol,
	memcached_binary_protocol, mysql_protocol, postgresql_protocol, proxy_protocol,
	redis_protocol, tls_protocol, websocket_protocol;

static inline struct side *side_of(struct conversation *conv)
{
	return &conv->sides[conv->sender];
}

/* What follows is @what, in which no requests can be told. */
static inline enum step unfollowed(struct conversation *conv, const char *what)
{
	conv->unfollowed = what;
	return STEP_UNFOLLOWED;
}

/* Counts @bytes against the bound that all conversations share, if they fit. */
static inline bool memory_charge(struct conversations *all, size_t bytes)
{
	if (all->bytes + bytes > all->max_bytes)
		return false;
	all->bytes += bytes;
	return true;
}

static inline size_t size_of(struct bytes bytes)
{
	return (size_t)(bytes.end - bytes.pos);
}

static inline bool is_text(struct bytes bytes, const char *text)
{
	return size_of(bytes) == strlen(text) && !memcmp(bytes.pos, text, size_of(bytes));
}

static inline enum match match_prefix(struct bytes start, const void *prefix, size_t size)
{
	if (memcmp(start.pos, prefix, min_u64(size, size_of(start))))
		return MATCH_NO;
	return size_of(start) < size ? MATCH_MAYBE : MATCH_YES;
}

static inline enum match match_either(enum match a, enum match b)
{
	return a > b ? a : b;
}

#endif /* PROTOCOLS_PARSER_H */
