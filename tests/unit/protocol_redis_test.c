// SPDX-License-Identifier: BSD-2-Clause
/* Redis's conversations. */
#include "lib/conversation.h"

#define GET "*2\r\n$3\r\nget\r\n$6\r\nsecret\r\n"
#define PING "*1\r\n$4\r\nPING\r\n"

static void commands_are_named_without_their_keys(void **state)
{
	assert_told(SCRIPT(C(GET), S("$5\r\nva\r\nl\r\n"), C(GET), S("$-1\r\n"),
			   C("*3\r\n$6\r\nconfig\r\n$3\r\nget\r\n$4\r\nsave\r\n"),
			   S("*2\r\n$4\r\nsave\r\n$0\r\n\r\n"),
			   C("*2\r\n$8\r\nJSON.GET\r\n$1\r\nk\r\n"),
			   S("-WRONGTYPE Operation against secret\r\n"), C("*1\r\n$4\r\na:12\r\n"),
			   S("-secret is wrong\r\n")),
		    "1-2 redis GET = OK\n3-4 redis GET = nil\n5-6 redis CONFIG GET = OK\n"
		    "7-8 redis JSON.GET = WRONGTYPE\n9-10 redis = ERR\n");
}

static void sizes_are_those_of_each_message(void **state)
{
	assert_string_equal(play(SCRIPT(C(GET PING), S("$1\r\nv\r\n+PONG\r\n")), true, true),
			    "1-2 redis GET = OK 25/7\n1-2 redis PING = OK 14/7\n");
}

static void pipelines_are_split(void **state)
{
	assert_told(SCRIPT(C(GET PING "*1\r\n$4\r\nEX"), S(":1\r\n"), C("EC\r\n"),
			   S("+PONG\r\n*2\r\n*2\r\n:1\r\n$-1\r\n"), S("-ERR inner\r\n")),
		    "1-2 redis GET = OK\n1-4 redis PING = OK\n1-5 redis EXEC = OK\n");
}

static void resp3_pushes_and_handshakes_are_no_exchanges(void **state)
{
	assert_told(SCRIPT(C("*2\r\n$5\r\nHELLO\r\n$1\r\n3\r\n*2\r\n$4\r\nauth\r\n$1\r\np\r\n" GET),
			   S("%1\r\n+proto\r\n:3\r\n+OK\r\n"), S(">2\r\n+invalidate\r\n_\r\n"),
			   S("|1\r\n+ttl\r\n_\r\n"), S("~3\r\n,1.5\r\n#t\r\n=5\r\ntxt:a\r\n"),
			   C(GET), S("_\r\n"), C(GET), S("!3\r\nabc\r\n")),
		    "1-5 redis GET = OK\n6-7 redis GET = nil\n8-9 redis GET = ERR\n");
}

static void inline_commands_are_named_once_the_reply_agrees(void **state)
{
	assert_told(SCRIPT(C("PING\r\nconfig get save\n\r\n"), S("+PONG\r\n*0\r\n")),
		    "1-2 redis PING = OK\n1-2 redis CONFIG GET = OK\n");
	assert_told(SCRIPT(C("PING\r\n"), S("PONG\r\n"), C("AUTH LOGIN\r\n"), S("334 VXNlcg\r\n")),
		    "1-2 ?\n3-4 ?\n");
}

static void values_need_not_be_seen(void **state)
{
	assert_told(SCRIPT(C("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$100000\r\nab"), UNSEEN(99998),
			   MORE("\r\n" GET), S("+OK\r\n$100000\r\n"), UNSEEN(100002)),
		    "1-2 redis SET = OK\n1-2 redis GET = OK\n");
}

static void reply_whose_framing_is_unseen_lasts_until_the_next_turn(void **state)
{
	const struct line *script =
		SCRIPT(C("*2\r\n$4\r\nKEYS\r\n$1\r\n*\r\n"), S("*90000\r\n$1\r\na\r\n"),
		       UNSEEN(60000), S("\r\n$1\r\nz\r\n"), C(GET), S("$-1\r\n"));

	assert_told(script, "1-3 redis KEYS = OK\n4-5 redis GET = nil\n");
	assert_contains(play(script, true, true), "KEYS = OK 21/60024\n");
}

static void pipeline_that_cannot_be_split_says_so(void **state)
{
	assert_told(SCRIPT(C(GET GET), S("*900\r\n"), UNSEEN(60000), S("+OK\r\n"), C(GET),
			   S("+OK\r\n")),
		    "1-3 redis GET = OK (unsplit)\n1-3 redis GET (unsplit)\n4-5 redis GET = OK\n");
	assert_told(SCRIPT(C(GET), UNSEEN(60000), S("+OK\r\n+OK\r\n+OK\r\n")),
		    "1-2 redis GET (unsplit)\n1-2 redis (unsplit)\n");
}

static void joined_in_the_middle_of_a_reply(void **state)
{
	assert_told(SCRIPT(S("lue\r\n$1\r\na\r\n"), C(GET), S("+OK\r\n")), "2-3 redis GET = OK\n");
}

static void streams_are_not_followed(void **state)
{
	assert_told(SCRIPT(C(PING), S("+PONG\r\n"), C("*2\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n"),
			   S("*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n"), C(PING),
			   S("+PONG\r\n")),
		    "1-2 redis PING = OK\nunfollowed: Redis pub/sub\n");
	assert_told(SCRIPT(C("*1\r\n$7\r\nMONITOR\r\n")), "unfollowed: Redis MONITOR\n");
	assert_told(SCRIPT(C("*3\r\n$8\r\nREPLCONF\r\n$3\r\nACK\r\n$1\r\n7\r\n")),
		    "unfollowed: Redis replication\n");
	assert_told(SCRIPT(C("*3\r\n$6\r\nCLIENT\r\n$5\r\nREPLY\r\n$3\r\nOFF\r\n")),
		    "unfollowed: Redis with CLIENT REPLY\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(commands_are_named_without_their_keys),
		TEST(sizes_are_those_of_each_message),
		TEST(pipelines_are_split),
		TEST(resp3_pushes_and_handshakes_are_no_exchanges),
		TEST(inline_commands_are_named_once_the_reply_agrees),
		TEST(values_need_not_be_seen),
		TEST(reply_whose_framing_is_unseen_lasts_until_the_next_turn),
		TEST(pipeline_that_cannot_be_split_says_so),
		TEST(joined_in_the_middle_of_a_reply),
		TEST(streams_are_not_followed),
	};

	return RUN_TESTS(tests);
}
