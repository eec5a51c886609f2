// SPDX-License-Identifier: BSD-2-Clause
/* HTTP's conversations. */
#include "lib/conversation.h"

#define GET "GET /a HTTP/1.1\r\nHost: h\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define TRACEPARENT "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
#define TEN "/abc/defgh"
#define HUNDRED TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN

static void requests_are_named_without_values(void **state)
{
	assert_told(SCRIPT(C("GET /users/42/cart?token=secret HTTP/1.1\r\nCookie: secret\r\n\r\n"),
			   S(OK),
			   C("POST http://bob:pw@host/x HTTP/1.0\r\nContent-Length: 3\r\n\r\n"),
			   C("abc\r\n"), S("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"),
			   C("OPTIONS * HTTP/1.1\r\n\r\n"), S(OK)),
		    "1-2 http GET /users/{id}/cart = 200\n3-5 http POST /x = 404\n"
		    "6-7 http OPTIONS * = 200\n");
	assert_string_equal(play(SCRIPT(C(GET GET), S(OK OK)), true, true),
			    "1-2 http GET /a = 200 28/40\n1-2 http GET /a = 200 28/40\n");
}

static void long_path_is_cut_between_segments(void **state)
{
	assert_told(SCRIPT(C("GET " HUNDRED HUNDRED HUNDRED " HTTP/1.1\r\n\r\n"), S(OK)),
		    "1-2 http GET " HUNDRED HUNDRED TEN TEN TEN TEN "/abc/… = 200\n");
}

static void some_replies_have_no_body(void **state)
{
	assert_told(SCRIPT(C("HEAD /a HTTP/1.1\r\n\r\n" GET GET GET),
			   S("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n"),
			   S("HTTP/1.1 204 No Content\r\n\r\n"),
			   S("HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n"), S(OK)),
		    "1-2 http HEAD /a = 200\n1-3 http GET /a = 204\n1-4 http GET /a = 304\n"
		    "1-5 http GET /a = 200\n");
}

static void interim_replies_end_nothing(void **state)
{
	assert_told(
		SCRIPT(C("PUT /a HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"),
		       S("HTTP/1.1 100 Continue\r\n\r\n"), C("ab"),
		       S("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"), S(OK)),
		"1-5 http PUT /a = 200\n");
}

static void reply_may_come_before_the_requests_end(void **state)
{
	assert_told(SCRIPT(C("PUT /a HTTP/1.1\r\nContent-Length: 7\r\n\r\n"),
			   S("HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n"),
			   C("GET /b " GET), S(OK)),
		    "1-2 http PUT /a = 413\n3-4 http GET /a = 200\n");
}

static void bodies_are_chunked_unseen_or_closed(void **state)
{
	assert_told(SCRIPT(C("POST /a HTTP/1.1\r\n" CHUNKED "2\r\nab\r\n0\r\n\r\n"),
			   S("HTTP/1.1 200 OK\r\n" CHUNKED "10000\r\n"), UNSEEN(0x10000),
			   MORE("\r\n0\r\n"), S("Trailer: 1\r\n\r\n"), C(GET),
			   S("HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n"), UNSEEN(1000000),
			   C(GET), S("HTTP/1.0 500 Oops\r\n\r\nab"), SETTLE, S("HTTP/1.1"),
			   UNSEEN(9)),
		    "1-3 http POST /a = 200\n4-5 http GET /a = 200\n6-8 http GET /a = 500\n");
}

static void unseen_chunk_sizes_fall_back_to_turns(void **state)
{
	assert_told(SCRIPT(C(GET), S("HTTP/1.1 200 OK\r\n" CHUNKED "2\r\n"), UNSEEN(50000),
			   S("0\r\n\r\n"), C(GET), S(OK)),
		    "1-3 http GET /a = 200\n4-5 http GET /a = 200\n");
}

static void reply_that_is_cut_off_is_abandoned(void **state)
{
	assert_told(SCRIPT(C(GET), S("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab")),
		    "1- http GET /a = 200 (abandoned)\n");
}

static void only_a_valid_traceparent_is_kept(void **state)
{
#define WITH(header) C("GET / HTTP/1.1\r\n" header "\r\nA: b\r\n\r\n"), S(OK)
	assert_told(
		SCRIPT(WITH("TraceParent: " TRACEPARENT), WITH("traceparent: " TRACEPARENT "0"),
		       WITH("traceparent: 00-00000000000000000000000000000000-00f067aa0ba902b7-01"),
		       WITH("traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-secretsecretsecr-01"),
		       WITH("trace: " TRACEPARENT), WITH("traceparents: " TRACEPARENT)),
		"1-2 http GET / = 200 in " TRACEPARENT "\n3-4 http GET / = 200\n"
		"5-6 http GET / = 200\n7-8 http GET / = 200\n9-10 http GET / = 200\n"
		"11-12 http GET / = 200\n");
}

static void look_alikes_are_not_http(void **state)
{
	assert_told(
		SCRIPT(C("OPTIONS * RTSP/1.0\r\nCSeq: 1\r\n\r\n"), S("RTSP/1.0 200 OK\r\n\r\n")),
		"1-2 ?\n");
}

static void upgrades_and_tunnels_are_not_followed(void **state)
{
#define UPGRADE(to) "Connection: Upgrade\r\nUpgrade: " to "\r\n\r\n"
	assert_told(SCRIPT(C("GET /ws HTTP/1.1\r\n" UPGRADE("websocket")),
			   S("HTTP/1.1 101 Switching\r\n" UPGRADE("WebSocket") "\x81\x01x"), C(GET),
			   S(OK)),
		    "1-2 http GET /ws = 101\nunfollowed: a WebSocket\n");
	assert_told(SCRIPT(C("GET / HTTP/1.1\r\n" UPGRADE("h2c")), S(OK),
			   C("GET / HTTP/1.1\r\n" UPGRADE("h2c")),
			   S("HTTP/1.1 101 Switching\r\n" UPGRADE("h2c"))),
		    "1-2 http GET / = 200\n3-4 http GET / = 101\nunfollowed: HTTP/2\n");
	assert_told(SCRIPT(C("CONNECT secret:443 HTTP/1.1\r\n\r\n"), S("HTTP/1.1 200 OK\r\n\r\n")),
		    "1-2 http CONNECT = 200\nunfollowed: a CONNECT tunnel\n");
}

static void opening_an_event_stream_ends_with_the_head(void **state)
{
#define STREAM(type) \
	"HTTP/1.1 200 OK\r\nContent-Type: " type "\r\nTransfer-Encoding: chunked\r\n\r\n"
#define EVENT "9\r\ndata: 1\n\n\r\n"
	assert_told(SCRIPT(C("GET /feed HTTP/1.1\r\n\r\n"),
			   S(STREAM("Text/Event-Stream; charset=utf-8") EVENT), S(EVENT),
			   S("0\r\n\r\n"), C("GET / HTTP/1.1\r\n\r\n"), S(OK)),
		    "1-2 http GET /feed = 200\n5-6 http GET / = 200\n");
	assert_told(SCRIPT(C("GET /feed HTTP/1.0\r\n\r\n"),
			   S("HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n"),
			   S("data: 1\n\n")),
		    "1-2 http GET /feed = 200\n");
	assert_told(SCRIPT(C("POST /chat HTTP/1.1\r\n\r\n"), S(STREAM("text/event-stream")),
			   S(EVENT), S("0\r\n\r\n")),
		    "1-4 http POST /chat = 200\n");
	assert_told(SCRIPT(C("GET /feed HTTP/1.1\r\n\r\n"), S(STREAM("text/event")), S(EVENT),
			   S("0\r\n\r\n")),
		    "1-4 http GET /feed = 200\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(requests_are_named_without_values),
		TEST(long_path_is_cut_between_segments),
		TEST(some_replies_have_no_body),
		TEST(interim_replies_end_nothing),
		TEST(reply_may_come_before_the_requests_end),
		TEST(bodies_are_chunked_unseen_or_closed),
		TEST(unseen_chunk_sizes_fall_back_to_turns),
		TEST(reply_that_is_cut_off_is_abandoned),
		TEST(only_a_valid_traceparent_is_kept),
		TEST(look_alikes_are_not_http),
		TEST(upgrades_and_tunnels_are_not_followed),
		TEST(opening_an_event_stream_ends_with_the_head),
	};

	return RUN_TESTS(tests);
}
