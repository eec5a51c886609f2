// SPDX-License-Identifier: BSD-2-Clause
/* FastCGI's conversations. */
#include "lib/conversation.h"

static struct line record(uint8_t type, const char *content, size_t size)
{
	const uint8_t header[8] = { 1, type, 0, 1, size >> 8, size };

	return framed(header, sizeof(header), content, size);
}

#define RECORD(type, content) record(type, content, sizeof(content) - 1)
#define BEGIN RECORD(1, "\0\1\1\0\0\0\0\0")
#define END RECORD(3, "\0\0\0\0\0\0\0\0")
#define PARAMS(content) RECORD(4, content)
#define STDIN(content) RECORD(5, content)
#define STDOUT(content) RECORD(6, content)
#define STDERR(content) RECORD(7, content)
#define GET "\16\3REQUEST_METHODGET"
#define GET_USER PARAMS("\13\22REQUEST_URI/users/42?secret=1" GET), PARAMS("")

static void last_record_that_is_read_after_the_reply_starts_no_request(void **state)
{
	assert_told(SCRIPT(CLIENT, BEGIN, GET_USER, SERVER, STDOUT("A: b\r\n\r\nhello"), END,
			   CLIENT, STDIN(""), CLIENT, BEGIN, GET_USER, STDIN(""), SERVER,
			   STDERR("warning\n\n"), STDOUT("A: b\r\nStatus: 404 Not Found\r\n\r\n"),
			   STDOUT("Status: 500\r\n\r\n"), SERVER, END),
		    "1-2 fastcgi GET /users/{id} = 200\n4-6 fastcgi GET /users/{id} = 404\n");
	assert_told(SCRIPT(CLIENT, STDIN(""), CLIENT, BEGIN, GET_USER, SERVER,
			   STDOUT("location: /\n\n"), END),
		    "2-3 fastcgi GET /users/{id} = 302\n");
}

static void body_and_padding_are_passed_over(void **state)
{
	assert_told(SCRIPT(CLIENT, BEGIN,
			   PARAMS("\16\4REQUEST_METHODPOST\13\x80\0\0\6SCRIPT_NAME/a.php"
				  "\16\1CONTENT_LENGTH8"),
			   PARAMS(""), C("\1\5\0\1\0\10\2\0\1\1\0\1\0\10\0\0\0\0"), STDIN(""),
			   SERVER, STDOUT("Status: 201\r\n\r\n"), END),
		    "1-3 fastcgi POST /a.php = 201\n");
}

static void status_is_unknown_unless_the_headers_were_seen(void **state)
{
	assert_told(SCRIPT(CLIENT, BEGIN, PARAMS(GET "\13\177REQUEST_URI/cut"), PARAMS(""), SERVER,
			   STDOUT("A: b\r\n"), STDOUT("Status: 500\r\n\r\n"), END),
		    "1-2 fastcgi GET\n");
}

static void client_may_close_at_the_header_of_the_end(void **state)
{
	assert_told(SCRIPT(CLIENT, BEGIN, GET_USER, SERVER, STDOUT("\n"), S("\1\3\0\1\0\10\0\0")),
		    "1-3 fastcgi GET /users/{id} = 200\n");
}

static void reply_names_the_protocol_if_the_parameters_did_not(void **state)
{
	assert_told(SCRIPT(CLIENT, BEGIN, PARAMS(""), SERVER, STDOUT("\n"), END),
		    "1-2 fastcgi = 200\n");
}

static void multiplexing_is_not_followed(void **state)
{
	assert_non_null(strstr(play(SCRIPT(CLIENT, BEGIN, GET_USER, CLIENT, BEGIN), true, false),
			       "multiplexed FastCGI"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(last_record_that_is_read_after_the_reply_starts_no_request),
		TEST(body_and_padding_are_passed_over),
		TEST(status_is_unknown_unless_the_headers_were_seen),
		TEST(client_may_close_at_the_header_of_the_end),
		TEST(reply_names_the_protocol_if_the_parameters_did_not),
		TEST(multiplexing_is_not_followed),
	};

	return RUN_TESTS(tests);
}
