// SPDX-License-Identifier: BSD-2-Clause
/*
 * The bytes of a connection. Each 0xf5 is followed by what happens next: C or S starts a transfer
 * of the client or the server, c or s their plain text in TLS, U is bytes that were not copied, Q a
 * long quiet, and R a loss.
 */
#include "base/shape.h"
#include "base/util.h"
#include "fuzz/fuzz.h"
#include "protocols/plain_text.h"

#define SEPARATOR 0xf5
#define MAX_PIECES 8

struct listener {
	struct conversation *conv;
	struct plain_text *plain;
	bool is_plain;
	size_t nr_open, bytes_fed, bytes_told;
	bool is_unfollowed;
	enum sender sender;
	struct piece pieces[MAX_PIECES];
	size_t nr_pieces;
};

enum {
	OPEN = 1,
	ENDED
};

static void on_begin(void *ctx, struct exchange *exchange)
{
	struct listener *listener = ctx;

	CHECK(!listener->is_unfollowed && !exchange->id);
	exchange->id = OPEN;
	listener->nr_open++;
}

static void on_reply(void *ctx, struct exchange *exchange)
{
	CHECK(exchange->id == OPEN);
}

static void on_end(void *ctx, struct exchange *exchange, enum exchange_end how)
{
	struct listener *listener = ctx;

	CHECK(exchange->id == OPEN);
	CHECK(bytes_left(&exchange->op) <= EXCHANGE_MAX_OP);
	CHECK(exchange->protocol || !(bytes_left(&exchange->op) + bytes_left(&exchange->status)));
	for (const uint8_t *c = exchange->op.pos; c < exchange->op.end; c++)
		CHECK(*c >= ' ' && *c != '\'');
	for (const uint8_t *c = exchange->status.pos; c < exchange->status.end; c++)
		CHECK(*c > ' ' && *c <= '~');
	if (how != EXCHANGE_WITHDRAWN)
		listener->bytes_told += exchange->request_bytes + exchange->reply_bytes;
	exchange->id = ENDED;
	listener->nr_open--;
}

static void on_unfollowed(void *ctx, const char *what)
{
	struct listener *listener = ctx;

	CHECK(what && !listener->is_unfollowed && !listener->nr_open);
	listener->is_unfollowed = true;
}

static void feed(struct listener *listener)
{
	struct exchange *oldest, *newest;

	if (listener->is_plain)
		CHECK(!plain_text_feed(listener->plain, listener->sender, listener->pieces,
				       listener->nr_pieces, listener));
	else
		CHECK(!conversation_feed(listener->conv, listener->sender, listener->pieces,
					 listener->nr_pieces, listener));
	while (listener->nr_pieces)
		free((void *)listener->pieces[--listener->nr_pieces].data);
	oldest = conversation_oldest(listener->conv);
	newest = conversation_newest(listener->conv);
	CHECK(listener->nr_open ? oldest->id == OPEN && newest->id == OPEN : !oldest && !newest);
}

/* As a copy, so that a read past it, or after its transfer, is seen. */
static void add_piece(struct listener *listener, const uint8_t *data, size_t size)
{
	if (listener->nr_pieces == MAX_PIECES)
		feed(listener);
	listener->pieces[listener->nr_pieces++] =
		(struct piece){ data ? memcpy(malloc(size), data, size) : NULL, size };
	listener->bytes_fed += size;
}

static void act(struct listener *listener, uint8_t action)
{
	if (action == 'U' || action >= 0x80) {
		add_piece(listener, NULL, action == 'U' ? 70000 : action - 0x7f);
		return;
	}
	feed(listener);
	listener->is_plain = action == 'c' || action == 's';
	if (action == 'C' || action == 'S' || listener->is_plain)
		listener->sender = action == 'C' || action == 'c' ? FROM_CLIENT : FROM_SERVER;
	else if (action == 'Q')
		conversation_settle(listener->conv, listener);
	else if (action == 'R')
		conversation_reset(listener->conv, listener);
}

static void converse(const uint8_t *data, const uint8_t *end, size_t max_bytes, bool from_start)
{
	static const struct conversation_ops ops = { on_begin, on_reply, on_end, on_unfollowed };
	struct conversation_settings settings = { &ops, true, .max_bytes = max_bytes };
	struct conversations *all = conversations_new(&settings),
			     *plain = plain_texts_new(&settings);
	struct listener listener = { .conv = conversation_new(all, from_start) };

	listener.plain = plain_text_new(plain, listener.conv);
	while (data < end) {
		const uint8_t *next = memchr(data, SEPARATOR, (size_t)(end - data)) ?: end;

		add_piece(&listener, data, (size_t)(next - data));
		if (end - next < 2)
			break;
		act(&listener, next[1]);
		CHECK(conversations_bytes(all) <= max_bytes);
		data = next + 2;
	}
	feed(&listener);
	plain_text_free(listener.plain);
	conversations_free(plain);
	conversation_close(listener.conv, &listener);
	CHECK(!listener.nr_open && !conversations_bytes(all));
	CHECK(listener.bytes_told <= listener.bytes_fed);
	conversations_free(all);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char out[40];

	converse(data, data + size, MIB, size % 2);
	converse(data, data + size, size % 3 * 300, false);
	CHECK(shape_path(out, sizeof(out), (const char *)data, size, size % 2) <= sizeof(out));
	CHECK(shape_sql(out, sizeof(out), (const char *)data, size, size % 2,
			size & 2 ? SQL_MYSQL : SQL_POSTGRESQL) <= sizeof(out));
	return 0;
}
