// SPDX-License-Identifier: BSD-2-Clause
/* Conversations in TLS. The records' sizes are those that OpenSSL, Go and Java send. */
#include "lib/conversation.h"

static struct line record(uint8_t type, const char *body, size_t size)
{
	uint8_t header[] = { type, 3, 3, (uint8_t)(size >> 8), (uint8_t)size };
	static const char sealed[2048];

	return framed(header, sizeof(header), body ?: sealed, size);
}

#define HANDSHAKE(body) record(22, body, sizeof(body) - 1)
#define DATA(size) record(23, NULL, size)
#define CHANGE_CIPHER record(20, NULL, 1)
#define RANDOM "12345678123456781234567812345678"
#define CLIENT_HELLO(extensions) \
	CLIENT, HANDSHAKE("\1\0\0\0\3\3" RANDOM "\0\0\2\x13\1\1\0" extensions)
#define SERVER_HELLO(extensions) SERVER, HANDSHAKE("\2\0\0\0\3\3" RANDOM "\0\x13\2\0" extensions)
#define NONE "\0\0"
#define ONLY_H2 "\0\x09\0\x10\0\5\0\3\2h2"
#define H2_OR_HTTP1 "\0\x12\0\x10\0\x0e\0\x0c\2h2\x08http/1.1"
#define TLS13(offer)                                                                      \
	CLIENT_HELLO(offer), SERVER_HELLO("\0\6\0\x2b\0\2\3\4"), CHANGE_CIPHER, DATA(23), \
		DATA(800), DATA(281), DATA(69), CLIENT, CHANGE_CIPHER
#define FINISHED DATA(69)
#define CLOSE_NOTIFY DATA(19)

static void tls12_handshake_and_alerts_are_no_exchanges(void **state)
{
	assert_told(SCRIPT(CLIENT_HELLO(H2_OR_HTTP1), SERVER_HELLO(NONE), HANDSHAKE("\x0b"), CLIENT,
			   HANDSHAKE("\x10"), CHANGE_CIPHER, HANDSHAKE("\1sealed"), SERVER,
			   CHANGE_CIPHER, HANDSHAKE("\2sealed"), CLIENT, DATA(69), CLIENT, DATA(30),
			   SERVER, DATA(200), SERVER, DATA(200), CLIENT, DATA(26), SERVER, DATA(50),
			   SERVER, record(21, NULL, 26), CLIENT, record(21, NULL, 26)),
		    "5-8 tls\n9-10 tls\n");
}

static void tls13_finished_and_close_notify_are_no_exchanges(void **state)
{
	assert_told(SCRIPT(TLS13(NONE), FINISHED, SERVER, DATA(250), SERVER, DATA(250), CLIENT,
			   DATA(69), SERVER, DATA(250), SERVER, CLOSE_NOTIFY, CLIENT, CLOSE_NOTIFY),
		    "6-7 tls\n");
	assert_told(SCRIPT(TLS13(NONE), DATA(700), DATA(281), FINISHED, DATA(90), SERVER, DATA(99)),
		    "3-4 tls\n");
	assert_told(SCRIPT(CLIENT, CHANGE_CIPHER, FINISHED, CLIENT, DATA(90), SERVER, DATA(99)),
		    "2-3 tls\n");
}

static void java_pads_its_records_and_joins_its_certificate_to_its_finished(void **state)
{
	assert_told(SCRIPT(TLS13(NONE), DATA(85), DATA(132), SERVER, DATA(99), CLIENT, DATA(35)),
		    "3-4 tls\n");
	assert_told(SCRIPT(TLS13(NONE), DATA(1182), DATA(132), SERVER, DATA(99)), "3-4 tls\n");
	assert_told(SCRIPT(TLS13(H2_OR_HTTP1), DATA(85), DATA(164), SERVER, DATA(140), CLIENT,
			   DATA(42)),
		    "unfollowed: HTTP/2\n");
}

static void tickets_are_no_reply(void **state)
{
	const struct line *script =
		SCRIPT(TLS13(NONE), FINISHED, DATA(90), SERVER, DATA(250), SERVER, DATA(250),
		       SETTLE, CLIENT, DATA(40), SERVER, DATA(99));

	assert_told(script, "3-7 tls\n");
	assert_string_equal(play(script, true, true), "3-7 tls 140/104\n");
	assert_told(SCRIPT(TLS13(NONE), FINISHED, DATA(90), SERVER, DATA(250), SETTLE, SERVER,
			   DATA(99), SETTLE, SERVER, DATA(99)),
		    "3-5 tls\n");
	assert_told(SCRIPT(TLS13(NONE), FINISHED, DATA(90), SERVER, DATA(250), DATA(250)),
		    "3- tls (abandoned)\n");
}

static void joined_midway(void **state)
{
	assert_told(SCRIPT(S("rest of a record"), CLIENT, DATA(69), SERVER, DATA(99), SERVER,
			   CLOSE_NOTIFY),
		    "2-3 tls\n");
	assert_told(SCRIPT(CLIENT, DATA(69), S("not a record")), "1-2 ?\n");
}

static void unseen_headers_are_taken_for_data(void **state)
{
	assert_told(SCRIPT(CLIENT, DATA(69), SERVER, DATA(99), UNSEEN(70000), S("the rest"), CLIENT,
			   DATA(69), SERVER, DATA(99), UNSEEN(70000)),
		    "1-3 tls\n4-5 tls\n");
	assert_string_equal(play(SCRIPT(CLIENT, DATA(69), SERVER, DATA(99), UNSEEN(70000), SERVER,
					CLOSE_NOTIFY),
				 false, false),
			    "1-2 tls\n");
}

static void http2_is_not_followed(void **state)
{
	const char *told = "unfollowed: HTTP/2\n";

	assert_told(SCRIPT(CLIENT_HELLO(ONLY_H2)), told);
	assert_told(SCRIPT(CLIENT_HELLO(H2_OR_HTTP1), SERVER_HELLO(ONLY_H2)), told);
	assert_told(SCRIPT(TLS13(H2_OR_HTTP1), FINISHED, DATA(41)), told);
	assert_told(SCRIPT(TLS13(H2_OR_HTTP1), FINISHED, DATA(81), SERVER, DATA(74), DATA(74),
			   DATA(57), CLIENT, DATA(60)),
		    told);
	assert_told(SCRIPT(TLS13(H2_OR_HTTP1), FINISHED, DATA(120), SERVER, DATA(74), DATA(74),
			   DATA(200), DATA(57)),
		    "3-4 tls\n");
	assert_told(SCRIPT(TLS13(H2_OR_HTTP1), FINISHED, DATA(81), DATA(60), SERVER, DATA(157),
			   CLIENT, DATA(26)),
		    told);
	assert_told(SCRIPT(TLS13(H2_OR_HTTP1), FINISHED, DATA(120), DATA(26), SERVER, DATA(157)),
		    "3-4 tls\n");
}

#define GET(path) PLAIN_C("GET " path " HTTP/1.1\r\n\r\n")
#define STATUS(code) PLAIN_S("HTTP/1.1 " code " x\r\nContent-Length: 0\r\n\r\n")
#define REQUEST CLIENT, DATA(90)
#define REPLY SERVER, DATA(99)

static void plain_text_names_its_exchange_from_before_or_after(void **state)
{
	const char *told = "1-2 tls\n3-4 http GET /a = 200\n5-6 http GET /b = 404\n7-8 tls\n";

	assert_told(SCRIPT(REQUEST, REPLY, REQUEST, GET("/a"), REPLY, STATUS("200"), REQUEST,
			   GET("/b"), STATUS("404"), REPLY, REQUEST, REPLY),
		    told);
	assert_told(SCRIPT(REQUEST, REPLY, GET("/a"), REQUEST, REPLY, STATUS("200"), GET("/b"),
			   REQUEST, REPLY, STATUS("404"), REQUEST, REPLY),
		    told);
}

static void plain_text_that_is_missing_names_no_other(void **state)
{
	assert_told(SCRIPT(REQUEST, GET("/a"), REPLY, REQUEST, GET("/b"), REPLY, STATUS("404")),
		    "1-2 http GET /a\n3-4 http GET /b = 404\n");
}

static void plain_text_tells_that_more_is_due(void **state)
{
	assert_told(SCRIPT(REQUEST, PLAIN_C("PUT /a HTTP/1.1\r\nContent-Length: 1\r\n\r\n"), REPLY,
			   PLAIN_S("HTTP/1.1 100 Continue\r\n\r\n"), REQUEST, PLAIN_C("x"), REPLY,
			   PLAIN_S("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n"), SETTLE, REPLY,
			   PLAIN_S("x"), SETTLE, REPLY),
		    "1-5 http PUT /a = 200\n");
	assert_told(SCRIPT(REQUEST, GET("/a"), GET("/b"), REPLY, STATUS("200"), STATUS("404")),
		    "1-2 http GET /a = 200 (unsplit)\n");
}

static void plain_text_shows_what_cannot_be_followed(void **state)
{
	assert_told(SCRIPT(REQUEST, PLAIN_C("\0\0\3\1\5\0\0\0\7\x82\x86\x84"), REPLY),
		    "unfollowed: HTTP/2\n");
	assert_string_equal(play(SCRIPT(REQUEST, GET("/ws"), REPLY,
					PLAIN_S("HTTP/1.1 101 x\r\nUpgrade: websocket\r\n\r\n"),
					REQUEST, REPLY),
				 true, false),
			    "1-2 http GET /ws = 101\nunfollowed: a WebSocket\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(tls12_handshake_and_alerts_are_no_exchanges),
		TEST(tls13_finished_and_close_notify_are_no_exchanges),
		TEST(java_pads_its_records_and_joins_its_certificate_to_its_finished),
		TEST(tickets_are_no_reply),
		TEST(joined_midway),
		TEST(unseen_headers_are_taken_for_data),
		TEST(http2_is_not_followed),
		TEST(plain_text_names_its_exchange_from_before_or_after),
		TEST(plain_text_that_is_missing_names_no_other),
		TEST(plain_text_tells_that_more_is_due),
		TEST(plain_text_shows_what_cannot_be_followed),
	};

	return RUN_TESTS(tests);
}
