// SPDX-License-Identifier: BSD-2-Clause
/* MySQL's and MariaDB's conversations. */
#include "lib/conversation.h"

static struct line packet(uint8_t sequence, const char *body, size_t size)
{
	uint8_t header[] = { (uint8_t)size, (uint8_t)(size >> 8), 0, sequence };

	return framed(header, sizeof(header), body, size);
}

#define P(sequence, body) packet(sequence, body, sizeof(body) - 1)
#define QUERY(sql) P(0, "\3" sql)
#define PREPARE(sql) P(0, "\x16" sql)
#define EXECUTE(id) P(0, "\x17" id "\0\1\0\0\0secret")
#define PING P(0, "\x0e")

#define ALL "\2\0"
#define MORE_RESULTS "\x0a\0"
#define CURSOR "\x42\0"
#define OK(sequence, flags) P(sequence, "\0\xfc\1\1\0" flags "\0\0")
#define OLD_EOF(sequence, flags) P(sequence, "\xfe\0\0" flags)
#define NEW_EOF(sequence, flags) P(sequence, "\xfe\0\0" flags "\0\0")
#define ERROR(sequence) P(sequence, "\xff\x26\x04#23000Duplicate 'secret'")
#define COLUMN(sequence) P(sequence, "\3def\0\0\0\1a")
#define ROW(sequence) P(sequence, "\0")
#define PREPARED(id, columns, parameters) P(1, "\0" id columns "\0" parameters "\0\0\0\0")

#define GREETING SERVER, P(0, "\n10.11\0")
#define LOGIN(flags, rest) \
	P(1, flags "\0\0\0\0\0\1\x2d\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x1d\0\0\0" rest)

static void login_is_no_query(void **state)
{
	assert_told(SCRIPT(GREETING, CLIENT, LOGIN("\0\2", "bob\0secret"), SERVER,
			   P(2, "\xfesha256\0"), CLIENT, P(3, "\3secret"), SERVER, P(4, "\1\3"),
			   OK(5, ALL), CLIENT, PING, SERVER, OK(1, ALL), CLIENT,
			   P(0, "\x11"
				"bob\0"),
			   SERVER, OK(1, ALL), CLIENT, P(0, "\1")),
		    "6-7 mysql ping = OK\n");
}

static void tls_or_compression_may_follow(void **state)
{
	assert_told(SCRIPT(GREETING, CLIENT, LOGIN("\0\x0a", ""), MORE("\x16\3\1\0\1\1"),
			   S("\x16\3\3\0\1\2"), C("\x17\3\3\0\2ab"), S("\x17\3\3\0\2cd")),
		    "4-5 tls\n");
	assert_told(SCRIPT(GREETING, CLIENT, LOGIN("\x20\2", "bob\0"), SERVER, OK(2, ALL),
			   C("\5\0\0\0\0\0\0\1\0\0\0\x0e"), S("\1\0\0\1\0\0\0x")),
		    "4-5 ?\n");
}

static void results_end_with_either_kind_of_eof(void **state)
{
	assert_told(SCRIPT(CLIENT, QUERY("select a from t where b = \"secret\""), SERVER,
			   P(1, "\1"), COLUMN(2), OLD_EOF(3, ALL), SERVER, ROW(4), SERVER,
			   OLD_EOF(5, ALL)),
		    "1-4 mysql select a from t where b = ? = OK\n");
	assert_told(SCRIPT(CLIENT, QUERY("\0\1select 1"), SERVER, P(1, "\1"), COLUMN(2), SERVER,
			   NEW_EOF(3, ALL), CLIENT, QUERY("\1\1\0\1\xfe\0\1a\6secretselect 1"),
			   SERVER, P(1, "\1"), COLUMN(2), ROW(3), ERROR(4)),
		    "1-3 mysql select ? = OK\n4-5 mysql query = 1062\n");
}

static void several_results_are_one_reply(void **state)
{
	assert_told(SCRIPT(CLIENT, QUERY("call p(1)"), PING, SERVER, P(1, "\xff\xff\xff\1\1"),
			   OK(2, MORE_RESULTS), P(3, "\1"), COLUMN(4), OLD_EOF(5, MORE_RESULTS),
			   OLD_EOF(6, MORE_RESULTS), SERVER, OK(7, ALL), SERVER, OK(1, ALL)),
		    "1-3 mysql call p(?) = OK\n1-4 mysql ping = OK\n");
}

static void prepared_statement_keeps_its_sql(void **state)
{
	assert_told(SCRIPT(CLIENT, PREPARE("select a from t where b = ?"), SERVER,
			   PREPARED("\7\0\0\0", "\1", "\1"), COLUMN(2), OLD_EOF(3, ALL), COLUMN(4),
			   SERVER, OLD_EOF(5, ALL), CLIENT, P(0, "\x18\7\0\0\0\0\0secret"),
			   EXECUTE("\7\0\0\0"), SERVER, P(1, "\1"), COLUMN(2), OLD_EOF(3, CURSOR),
			   CLIENT, P(0, "\x1c\7\0\0\0\1\0\0\0"), SERVER, ROW(1), SERVER,
			   OLD_EOF(2, CURSOR), CLIENT, P(0, "\x19\7\0\0\0"), EXECUTE("\7\0\0\0"),
			   SERVER, ERROR(1)),
		    "1-3 mysql prepare select a from t where b = ? = OK\n"
		    "4-5 mysql select a from t where b = ? = OK\n6-8 mysql fetch = OK\n"
		    "9-10 mysql execute = 1062\n");
}

static void prepare_may_end_with_an_eof_or_without(void **state)
{
#define START                                                             \
	CLIENT, PREPARE("select 1"), EXECUTE("\xff\xff\xff\xff"), SERVER, \
		PREPARED("\7\0\0\0", "\1", "\0"), COLUMN(2)
	const char *told = "1-2 mysql prepare select ? = OK\n1-3 mysql select ? = OK\n";

	assert_told(SCRIPT(START, OLD_EOF(3, ALL), SERVER, OK(1, ALL)), told);
	assert_told(SCRIPT(START, SERVER, OK(1, ALL)), told);
}

static void file_is_part_of_its_request(void **state)
{
	assert_told(SCRIPT(CLIENT, QUERY("load data local infile 'f' into table t"), SERVER,
			   P(1, "\xfb"
				"f"),
			   CLIENT, P(255, "a"), P(0, "\3secret"), P(1, ""), SERVER, OK(2, ALL),
			   CLIENT, PING, SERVER, OK(1, ALL)),
		    "1-4 mysql load data local infile ? into table t = OK\n5-6 mysql ping = OK\n");
}

static void full_packet_is_continued(void **state)
{
	assert_told(SCRIPT(C("\xff\xff\xff\0\3select 'a"), UNSEEN(0xffffff - 10), P(1, "\3secret'"),
			   SERVER, P(2, "\1"), COLUMN(3), MORE("\xff\xff\xff\4\xfe"),
			   UNSEEN(0xffffff - 1), P(5, "\xfe\0\0\2\0\0\0"), SERVER, NEW_EOF(6, ALL)),
		    "1-3 mysql select… = OK\n");
}

static void rows_that_are_unseen_fall_back_to_turns(void **state)
{
	assert_told(
		SCRIPT(CLIENT, PREPARE("select 1"), SERVER, PREPARED("\7\0\0\0", "\0", "\0"),
		       CLIENT, EXECUTE("\7\0\0\0"), SERVER, P(1, "\1"), UNSEEN(50000), S("rest"),
		       CLIENT, EXECUTE("\7\0\0\0"), SERVER, OK(1, ALL)),
		"1-2 mysql prepare select ? = OK\n3-5 mysql select ?\n6-7 mysql select ? = OK\n");
}

static void execute_is_believed_once_the_reply_agrees(void **state)
{
	assert_told(SCRIPT(CLIENT, EXECUTE("\7\0\0\0"), SERVER, OK(1, ALL)),
		    "1-2 mysql execute = OK\n");
	assert_told(SCRIPT(CLIENT, EXECUTE("\7\0\0\0"), SERVER, OK(0, ALL)), "1-2 ?\n");
}

static void replication_is_not_followed(void **state)
{
	assert_told(SCRIPT(CLIENT, QUERY("set a = 1"), SERVER, OK(1, ALL), CLIENT, P(0, "\x12\4")),
		    "1-2 mysql set a = ? = OK\nunfollowed: MySQL replication\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(login_is_no_query),
		TEST(tls_or_compression_may_follow),
		TEST(results_end_with_either_kind_of_eof),
		TEST(several_results_are_one_reply),
		TEST(prepared_statement_keeps_its_sql),
		TEST(prepare_may_end_with_an_eof_or_without),
		TEST(file_is_part_of_its_request),
		TEST(full_packet_is_continued),
		TEST(rows_that_are_unseen_fall_back_to_turns),
		TEST(execute_is_believed_once_the_reply_agrees),
		TEST(replication_is_not_followed),
	};

	return RUN_TESTS(tests);
}
