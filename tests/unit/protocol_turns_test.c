// SPDX-License-Identifier: BSD-2-Clause
/* Conversations in no known protocol, those that cannot be followed, and the bounds on all. */
#include <stdlib.h>
#include <string.h>

#include "lib/conversation.h"

#define GET "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n"
#define HTTP "GET / HTTP/1.1\r\n\r\n"
#define HTTP_OK "HTTP/1.1 204 No Content\r\n\r\n"
#define TURNS_ARE_NOT_TAKEN "unfollowed: a stream that does not take turns\n"

static void any_protocol_is_timed_by_its_turns(void **state)
{
	const struct line *script =
		SCRIPT(S("220 hello\r\n"), C("EHLO"), C(" a\r\n"), S("250-a\r\n"), S("250 b\r\n"),
		       C("x"), S("y"), UNSEEN(9), SETTLE, S("late"), C("QUIT\r\n"));

	assert_told(script, "2-5 ?\n6-7 ?\n9- ? (abandoned)\n");
	assert_contains(play(script, true, true), "2-5 ? 8/14\n6-7 ? 1/10\n");
}

static void request_inside_a_turn_is_not_believed(void **state)
{
	assert_told(SCRIPT(C("end of an upload: "), C(GET), S("+OK\r\n"), C(GET), S("+OK\r\n")),
		    "1-3 ?\n4-5 redis GET = OK\n");
}

static void loss_abandons_what_is_open(void **state)
{
	assert_told(
		SCRIPT(C(GET GET), S("+OK\r\n$9\r\nab"), RESET, S("c\r\n"), C(GET), S("+OK\r\n")),
		"1-2 redis GET = OK\n1- redis GET = OK (abandoned)\n4-5 redis GET = OK\n");
}

static void proxy_header_is_passed_over(void **state)
{
	assert_told(SCRIPT(C("PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n" HTTP), S(HTTP_OK)),
		    "1-2 http GET / = 204\n");
	assert_told(SCRIPT(C("\r\n\r\n\0\r\nQUIT\n\x21\x11\0\2ab"), C(HTTP), S(HTTP_OK)),
		    "2-3 http GET / = 204\n");
}

static void http2_and_websockets_are_known_midway(void **state)
{
	const struct line *headers = SCRIPT(C("\0\0\3\1\5\0\0\0\7\x82\x86\x84"), S("\0\0\0"));

	assert_told(SCRIPT(C("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), S("\0")), "unfollowed: HTTP/2\n");
	assert_told(headers, "unfollowed: HTTP/2\n");
	assert_string_equal(play(headers, true, false), "1-2 ?\n");
	assert_told(SCRIPT(C("\0\0\6\0\0\0\0\0\7\0\0\0\0\1a")), "unfollowed: HTTP/2\n");
	assert_told(SCRIPT(S("\x89\0"), C("\x8a\x80mask"), S("\x89\0")),
		    "unfollowed: a WebSocket\n");
	assert_told(SCRIPT(C("\x81\x82maskab")), "unfollowed: a WebSocket\n");
}

static void protocols_that_start_with_a_length_are_not_mistaken(void **state)
{
	/* Kafka, MongoDB, and MessagePack. */
	assert_told(SCRIPT(C("\0\0\0\x0e\0\3\0\0\0\0\0\1\0\0\0\0\0\0"), S("\0\0\0\4\0\0\0\1")),
		    "1-2 ?\n");
	assert_told(SCRIPT(C("\x15\0\0\0\3\0\0\0\0\0\0\0\xdd\7\0\0\0\0\0\0\0"), S("\x15\0\0\0")),
		    "1-2 ?\n");
	assert_told(SCRIPT(C("\x81\xa2id\xa5hello"), S("\xc0")), "1-2 ?\n");
}

static void one_way_streams_are_not_followed(void **state)
{
	struct line *script = test_defer(free, calloc(2000, sizeof(*script)));

	assert_told(
		SCRIPT(C("watch!"), S("a"), SETTLE, S("b"), SETTLE, S("c"), SETTLE, S("d"), C("e")),
		"1-2 ?\n" TURNS_ARE_NOT_TAKEN);
	for (size_t i = 0; i < 1999; i++)
		script[i] = (struct line)C("<13>a line of a log\n");
	assert_string_equal(play(script, true, false), "1- ? (abandoned)\n" TURNS_ARE_NOT_TAKEN);
}

struct tally {
	size_t nr_begun, nr_unsplit;
	bool has_traceparent;
};

static void count_begin(void *ctx, struct exchange *exchange)
{
	((struct tally *)ctx)->nr_begun++;
}

static void count_end(void *ctx, struct exchange *exchange, enum exchange_end how)
{
	struct tally *tally = ctx;

	tally->nr_unsplit += exchange->unsplit;
	tally->has_traceparent |= bytes_left(&exchange->traceparent) > 0;
}

static struct tally repeat(const char *request, size_t count, size_t max_bytes)
{
	static const struct conversation_ops ops = { .on_begin = count_begin, .on_end = count_end };
	struct conversation_settings settings = { .ops = &ops, .max_bytes = max_bytes };
	struct piece piece = { (const uint8_t *)request, strlen(request) };
	struct conversations *all = conversations_new(&settings);
	struct conversation *conv = conversation_new(all, true);
	struct tally tally = { 0 };

	for (size_t i = 0; i < count; i++) {
		assert_int_equal(conversation_feed(conv, FROM_CLIENT, &piece, 1, &tally), 0);
		assert_true(conversations_bytes(all) <= max_bytes);
	}
	conversation_close(conv, &tally);
	conversations_free(all);
	return tally;
}

static void pipelines_are_bounded_and_say_so(void **state)
{
	struct tally tally = repeat(GET, 5000, 64 * MIB);

	assert_int_equal(tally.nr_begun, 4096);
	assert_int_equal(tally.nr_unsplit, 4096);
	tally = repeat(GET, 5000, 0);
	assert_int_equal(tally.nr_begun, 1);
	assert_int_equal(tally.nr_unsplit, 1);
}

static void traceparent_is_kept_only_on_request(void **state)
{
	struct tally tally =
		repeat("GET / HTTP/1.1\r\ntraceparent: "
		       "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01\r\n\r\n",
		       1, MIB);

	assert_int_equal(tally.nr_begun, 1);
	assert_false(tally.has_traceparent);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(any_protocol_is_timed_by_its_turns),
		TEST(request_inside_a_turn_is_not_believed),
		TEST(loss_abandons_what_is_open),
		TEST(proxy_header_is_passed_over),
		TEST(http2_and_websockets_are_known_midway),
		TEST(protocols_that_start_with_a_length_are_not_mistaken),
		TEST(one_way_streams_are_not_followed),
		TEST(pipelines_are_bounded_and_say_so),
		TEST(traceparent_is_kept_only_on_request),
	};

	return RUN_TESTS(tests);
}
