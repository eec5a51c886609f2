// SPDX-License-Identifier: BSD-2-Clause
/* memcached's conversations. */
#include "lib/conversation.h"

static struct line packet(uint8_t magic, uint8_t opcode, uint8_t status, uint8_t opaque,
			  const char *key, size_t size)
{
	uint8_t header[24] = {
		magic, opcode, [3] = size, [7] = status, [11] = size, [15] = opaque
	};

	return framed(header, sizeof(header), key, size);
}

#define ASK(opcode, opaque, key) packet(0x80, opcode, 0, opaque, key, sizeof(key) - 1)
#define ANSWER(opcode, opaque, status, key) \
	packet(0x81, opcode, status, opaque, key, sizeof(key) - 1)

static void text_commands_are_named(void **state)
{
	assert_told(
		SCRIPT(C("get a b\r\nset secret 0 0 5\r\nget\r\n\r\ngets c\r\n"),
		       S("VALUE a 0 5\r\nEND\r\n\r\n"), S("END\r\nSTORED\r\nEND\r\n"),
		       C("incr a 1\r\nstats\r\ndelete 7\r\nquit\r\n"),
		       S("42\r\nSTAT pid 1\r\nEND\r\nSERVER_ERROR secret\r\n")),
		"1-3 memcached get = HIT\n1-3 memcached set = STORED\n1-3 memcached gets = MISS\n"
		"4-5 memcached incr = OK\n4-5 memcached stats = OK\n"
		"4-5 memcached delete = SERVER_ERROR\n");
}

static void noreply_ends_with_its_request(void **state)
{
	assert_told(SCRIPT(C("set a 0 0 1 noreply\r\n"),
			   C("x\r\ndelete noreply\r\nincr a 1 noreply\r\n"), S("DELETED\r\n")),
		    "1-2 memcached set\n2-2 memcached incr\n2-3 memcached delete = DELETED\n");
}

static void quiet_meta_commands_end_by_the_noop(void **state)
{
	assert_told(SCRIPT(C("mg q v\r\nms a 1 T9\r\nx\r\n"), S("VA 1\r\nx\r\nHD\r\n"),
			   C("ms a 1 q\r\nx\r\nmg a v q\r\nmg b v q\r\nmn\r\n"),
			   S("NS\r\nVA 1\r\nx\r\n"), S("MN\r\n")),
		    "1-2 memcached mg = VA\n1-2 memcached ms = HD\n3-3 memcached ms\n"
		    "3-4 memcached mg = VA\n3-5 memcached mg = EN\n3-5 memcached mn = MN\n");
	assert_told(
		SCRIPT(C("mn\r\n"), S("MN\r\n"), C("mg a v q\r\nmg b v\r\n"), S("VA 1\r\nx\r\n")),
		"1-2 memcached mn = MN\n3-4 memcached mg (unsplit)\n3-4 memcached mg (unsplit)\n");
}

static void reply_tells_it_from_others_with_the_same_words(void **state)
{
	assert_told(SCRIPT(C("get a\r\n"), S("$-1\r\n"), C("get a\r\n"), S("$-1\r\n")),
		    "1-2 ?\n3-4 redis GET = nil\n");
	assert_told(
		SCRIPT(C("delete 7\r\n"), S("DELETED\r\n"), C("stats\r\n"), S("OK 2\r\nab\r\n")),
		"1-2 ?\n3-4 ?\n");
}

static void binary_replies_find_their_requests(void **state)
{
	assert_told(SCRIPT(CLIENT, ASK(0x21, 0, "PLAIN"), SERVER, ANSWER(0x21, 0, 0, ""), CLIENT,
			   ASK(0x11, 1, "a"), ASK(0x0d, 2, "a"), ASK(0x0d, 3, "b"),
			   ASK(0x0d, 4, "c"), ASK(0x0a, 5, ""), SERVER, ANSWER(0x11, 1, 2, ""),
			   ANSWER(0x0d, 3, 0, "b"), SERVER, ANSWER(0x0a, 5, 0, ""), CLIENT,
			   ASK(0x10, 0, ""), ASK(0x02, 0, "a"), SERVER, ANSWER(0x10, 0, 0, "pid"),
			   SERVER, ANSWER(0x10, 0, 0, ""), ANSWER(0x02, 0, 2, "")),
		    "3-3 memcached setq\n3-4 memcached getkq = MISS\n3-4 memcached getkq = HIT\n"
		    "3-5 memcached getkq = MISS\n3-5 memcached noop = OK\n6-8 memcached stat = OK\n"
		    "6-8 memcached add = EXISTS\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(text_commands_are_named),
		TEST(noreply_ends_with_its_request),
		TEST(quiet_meta_commands_end_by_the_noop),
		TEST(reply_tells_it_from_others_with_the_same_words),
		TEST(binary_replies_find_their_requests),
	};

	return RUN_TESTS(tests);
}
