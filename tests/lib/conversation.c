// SPDX-License-Identifier: BSD-2-Clause
/* Plays a conversation that a test has written down, however its transfers are cut. */
#include "lib/conversation.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "protocols/plain_text.h"

#define MAX_PIECES 32
#define MAX_EXCHANGES 4096
#define NO_CUT SIZE_MAX
#define EVERY_BYTE (SIZE_MAX - 1)

struct player {
	struct conversation *conv;
	struct plain_text *plain;
	bool is_plain;
	struct buffer told;
	bool sizes;
	size_t cut, offset;
	unsigned int transfer, nr_begun, nr_ended;
	struct {
		unsigned int first, last;
	} exchanges[MAX_EXCHANGES];
};

struct line framed(const uint8_t *header, size_t header_bytes, const char *body, size_t size)
{
	char *data = test_defer(free, malloc(header_bytes + size));

	memcpy(mempcpy(data, header, header_bytes), body, size);
	return (struct line){ ACTION_PIECE, 0, data, header_bytes + size };
}

static void on_begin(void *ctx, struct exchange *exchange)
{
	struct player *player = ctx;

	assert_true(player->nr_begun < MAX_EXCHANGES);
	exchange->id = player->nr_begun++;
	player->exchanges[exchange->id].first = player->transfer;
	player->exchanges[exchange->id].last = 0;
}

static void on_reply(void *ctx, struct exchange *exchange)
{
	struct player *player = ctx;

	player->exchanges[exchange->id].last = player->transfer;
}

static void tell(struct player *player, const char *before, struct bytes text)
{
	if (bytes_left(&text))
		buffer_printf(&player->told, "%s%.*s", before, (int)bytes_left(&text), text.pos);
}

static void on_end(void *ctx, struct exchange *exchange, enum exchange_end how)
{
	struct player *player = ctx;
	struct buffer *told = &player->told;

	player->nr_ended++;
	if (how == EXCHANGE_WITHDRAWN)
		return;
	buffer_printf(told, "%u-", player->exchanges[exchange->id].first);
	if (how != EXCHANGE_ABANDONED)
		buffer_printf(told, "%u",
			      how == EXCHANGE_ENDED ? player->transfer
						    : player->exchanges[exchange->id].last);
	buffer_printf(told, " %s", exchange->protocol ?: "?");
	tell(player, " ", exchange->op);
	tell(player, " = ", exchange->status);
	tell(player, " in ", exchange->traceparent);
	if (player->sizes && !exchange->unsplit)
		buffer_printf(told, " %lu/%lu", exchange->request_bytes, exchange->reply_bytes);
	buffer_printf(told, "%s%s\n", how == EXCHANGE_ABANDONED ? " (abandoned)" : "",
		      exchange->unsplit ? " (unsplit)" : "");
}

static void on_unfollowed(void *ctx, const char *what)
{
	buffer_printf(&((struct player *)ctx)->told, "unfollowed: %s\n", what);
}

/* From copies of their exact size, so that a sanitizer sees a read past one, or of one later. */
static void feed(struct player *player, enum sender sender, struct piece *pieces, size_t nr)
{
	for (size_t i = 0; i < nr; i++) {
		if (pieces[i].data)
			pieces[i].data =
				memcpy(malloc(pieces[i].size), pieces[i].data, pieces[i].size);
	}
	if (player->is_plain)
		assert_int_equal(plain_text_feed(player->plain, sender, pieces, nr, player), 0);
	else
		assert_int_equal(conversation_feed(player->conv, sender, pieces, nr, player), 0);
	for (size_t i = 0; i < nr; i++)
		free((void *)pieces[i].data);
}

static const struct line *transfer(struct player *player, const struct line *line)
{
	enum sender sender = line->sender;
	struct piece pieces[MAX_PIECES];
	size_t nr = 0;

	player->is_plain = line->action == ACTION_PLAIN_TEXT;
	player->transfer += !player->is_plain;
	do {
		size_t start = 0;

		for (size_t i = !nr; line->data && i < line->size; i++) {
			if (player->cut != player->offset++ && player->cut != EVERY_BYTE)
				continue;
			pieces[nr++] = (struct piece){ (void *)(line->data + start), i - start };
			feed(player, sender, pieces, nr);
			nr = 0;
			start = i;
		}
		pieces[nr++] = (struct piece){ line->data ? (void *)(line->data + start) : NULL,
					       line->size - start };
	} while ((++line)->action == ACTION_PIECE);
	feed(player, sender, pieces, nr);
	return line;
}

static void run(struct player *player, const struct line *line, bool from_start, size_t cut)
{
	static const struct conversation_ops ops = { on_begin, on_reply, on_end, on_unfollowed };
	struct conversation_settings settings = { &ops, .keep_traceparent = true, 4 * MIB };
	struct conversations *all = conversations_new(&settings),
			     *plain = plain_texts_new(&settings);

	player->told.size = player->offset = 0;
	player->transfer = player->nr_begun = player->nr_ended = 0;
	player->cut = cut;
	player->conv = conversation_new(all, from_start);
	player->plain = plain_text_new(plain, player->conv);
	buffer_printf(&player->told, "%s", "");
	while (line->action != ACTION_END) {
		if (line->action == ACTION_TRANSFER || line->action == ACTION_PLAIN_TEXT)
			line = transfer(player, line);
		else if ((line++)->action == ACTION_SETTLE)
			conversation_settle(player->conv, player);
		else
			conversation_reset(player->conv, player);
	}
	plain_text_free(player->plain);
	conversations_free(plain);
	conversation_close(player->conv, player);
	assert_int_equal(player->nr_ended, player->nr_begun);
	assert_int_equal(conversations_bytes(all), 0);
	conversations_free(all);
}

static void player_free(void *arg)
{
	struct player *player = arg;

	buffer_release(&player->told);
	free(player);
}

static struct player *player_new(bool sizes)
{
	struct player *player = test_defer(player_free, calloc(1, sizeof(*player)));

	player->sizes = sizes;
	return player;
}

const char *play(const struct line *script, bool from_start, bool sizes)
{
	struct player *player = player_new(sizes);

	run(player, script, from_start, NO_CUT);
	return (char *)player->told.data;
}

static void write_seed(const struct line *line, const char *folder)
{
	static unsigned int count;
	FILE *file = fopen(format("%s/%s-%u", folder, program_invocation_short_name, count++), "w");

	assert_non_null(file);
	for (; line->action != ACTION_END; line++) {
		if (line->action == ACTION_TRANSFER)
			fprintf(file, "\xf5%c", "CS"[line->sender]);
		if (line->action == ACTION_PLAIN_TEXT)
			fprintf(file, "\xf5%c", "cs"[line->sender]);
		if (line->data)
			fwrite(line->data, 1, line->size, file);
		else
			fprintf(file, "\xf5%c",
				line->size ? 'U' : "QR"[line->action == ACTION_RESET]);
	}
	assert_int_equal(fclose(file), 0);
}

static void assert_every_cut_tells(const struct line *script, const char *expected)
{
	const char *with_sizes = play(script, false, true);
	struct player *player = player_new(true);
	size_t nr_cuts;

	assert_string_equal(play(script, false, false), expected);
	run(player, script, false, EVERY_BYTE);
	assert_string_equal(player->told.data, with_sizes);
	nr_cuts = player->offset;
	for (size_t cut = 0; cut < nr_cuts; cut++) {
		run(player, script, false, cut);
		if (strcmp((char *)player->told.data, with_sizes))
			FAIL("cut %zu tells\n%sand not\n%s", cut, player->told.data, with_sizes);
	}
}

void assert_told(const struct line *script, const char *expected)
{
	const char *folder = getenv("FUZZ_SEEDS");

	if (folder)
		write_seed(script, folder);
	else
		assert_every_cut_tells(script, expected);
}
