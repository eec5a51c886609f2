// SPDX-License-Identifier: BSD-2-Clause
/* PostgreSQL's conversations. */
#include "lib/conversation.h"

static struct line message(uint8_t type, const char *body, size_t size)
{
	uint8_t header[] = { type, 0, 0, (uint8_t)((size + 4) >> 8), (uint8_t)(size + 4) };

	return framed(header, sizeof(header), body, size);
}

#define M(type, body) message(type, body, sizeof(body) - 1)
#define QUERY(sql) M('Q', sql "\0")
#define PARSE(name, sql) M('P', name "\0" sql "\0\0\0")
#define BIND(name) M('B', "\0" name "\0\0\0\0\1\0\0\0\6secret\0\0")
#define DESCRIBE M('D', "P\0")
#define EXECUTE M('E', "\0\0\0\0\0")
#define SYNC M('S', "")
#define FLUSH M('H', "")

#define PARSED M('1', "")
#define BOUND M('2', "")
#define COLUMNS M('T', "\0\0")
#define ROW M('D', "\0\1\0\0\0\1x")
#define DONE M('C', "SELECT 1\0")
#define READY M('Z', "I")
#define ERROR(code) M('E', "SERROR\0VERROR\0C" code "\0MKey (secret) exists\0\0")

#define SSL_REQUEST C("\0\0\0\x08\x04\xd2\x16\x2f")
#define STARTUP C("\0\0\0\x12\0\3\0\0user\0bob\0\0")

static void login_is_no_query(void **state)
{
	assert_told(SCRIPT(SSL_REQUEST, S("N"), STARTUP, SERVER, M('R', "\0\0\0\3"), CLIENT,
			   M('p', "secret\0"), SERVER, M('R', "\0\0\0\0"), M('S', "a\0b\0"),
			   M('K', "12345678"), READY, CLIENT, QUERY("select 1"), SERVER, COLUMNS,
			   ROW, DONE, READY, CLIENT, M('X', "")),
		    "7-8 postgresql select $1 = OK\n");
	assert_told(SCRIPT(C("\0\0\0\x10\x04\xd2\x16\x2e"
			     "12345678")),
		    "");
}

static void tls_may_follow(void **state)
{
	assert_told(SCRIPT(SSL_REQUEST, S("S"), C("\x16\3\1\0\1\1"), S("\x16\3\3\0\1\2"),
			   C("\x17\3\3\0\2ab"), S("\x17\3\3\0\2cd")),
		    "5-6 tls\n");
}

static void query_lasts_until_the_server_is_ready(void **state)
{
	assert_told(SCRIPT(CLIENT, QUERY("/* by bob */ insert into t values ('secret'); commit"),
			   QUERY("begin"), SERVER, DONE, M('A', "1234c\0\0"), ERROR("23505"),
			   SERVER, READY, SERVER, DONE, READY),
		    "1-3 postgresql insert into t values (...); commit = 23505\n"
		    "1-4 postgresql begin = OK\n");
	assert_told(SCRIPT(CLIENT, QUERY("select 1"), SERVER, ERROR("57P01")),
		    "1-2 postgresql select $1 = 57P01\n");
}

static void prepared_statement_keeps_its_sql(void **state)
{
	const struct line *script = SCRIPT(
		CLIENT, PARSE("s1", "select id from orders where email = $1"), SYNC, SERVER, PARSED,
		READY, CLIENT, PARSE("", "commit"), BIND(""), DESCRIBE, EXECUTE, SYNC, SERVER,
		PARSED, BOUND, M('n', ""), DONE, SERVER, READY, CLIENT, BIND("s1"), EXECUTE, SYNC,
		SERVER, BOUND, ROW, DONE, READY, CLIENT, M('C', "Ss1\0"), SYNC, SERVER, M('3', ""),
		READY, CLIENT, BIND("s1"), EXECUTE, SYNC, SERVER, ERROR("26000"), READY);

	assert_told(script, "1-2 postgresql prepare select id from orders where email = $1 = OK\n"
			    "3-5 postgresql commit = OK\n"
			    "6-7 postgresql select id from orders where email = $1 = OK\n"
			    "10-11 postgresql execute = 26000\n");
	assert_contains(play(script, true, true), "commit = OK 60/35\n");
}

static void each_execute_of_a_pipeline_is_an_exchange(void **state)
{
	assert_told(SCRIPT(CLIENT, PARSE("", "select 1"), BIND(""), EXECUTE, BIND(""), EXECUTE,
			   BIND(""), EXECUTE, SYNC, BIND(""), EXECUTE, SYNC, SERVER, PARSED, BOUND,
			   DONE, SERVER, BOUND, ERROR("22012"), SERVER, READY, SERVER, BOUND, DONE,
			   READY),
		    "1-2 postgresql select $1 = OK\n1-3 postgresql select $1 = 22012\n"
		    "1-4 postgresql select $1 = skipped\n1-5 postgresql select $1 = OK\n");
}

static void flush_asks_for_the_reply_so_far(void **state)
{
	assert_told(SCRIPT(CLIENT, PARSE("a", "select 1"), M('D', "Sa\0"), FLUSH, SERVER, PARSED,
			   M('t', "\0\0"), SERVER, COLUMNS, CLIENT, BIND("a"), EXECUTE, FLUSH,
			   SERVER, BOUND, ROW, M('s', ""), CLIENT, SYNC, QUERY("commit"), SERVER,
			   READY, SERVER, DONE, READY),
		    "1-3 postgresql prepare select $1 = OK\n4-5 postgresql select $1 = OK\n"
		    "6-8 postgresql commit = OK\n");
}

static void copy_is_one_exchange(void **state)
{
	assert_told(SCRIPT(CLIENT, QUERY("copy t from stdin"), SERVER, M('G', "\0\0\0"), CLIENT,
			   M('d', "1\n"), M('c', ""), SERVER, DONE, READY, CLIENT,
			   PARSE("", "copy t from stdin"), BIND(""), EXECUTE, SYNC, SERVER, PARSED,
			   BOUND, M('G', "\0\0\0"), CLIENT, M('d', "1\n"), M('c', ""), SYNC, SERVER,
			   DONE, SERVER, READY, CLIENT, QUERY("commit"), SERVER, DONE, READY),
		    "1-4 postgresql copy t from stdin = OK\n5-9 postgresql copy t from stdin = OK\n"
		    "10-11 postgresql commit = OK\n");
}

static void statement_from_before_the_attach_has_no_sql(void **state)
{
	assert_told(SCRIPT(S("of a row"), DONE, READY, CLIENT, BIND("S_1"), EXECUTE, SYNC, SERVER,
			   BOUND, DONE, READY),
		    "2-3 postgresql execute = OK\n");
}

static void loss_forgets_statements_that_may_have_changed(void **state)
{
	assert_told(SCRIPT(CLIENT, PARSE("a", "select 1"), SYNC, RESET, CLIENT, BIND("a"), EXECUTE,
			   SYNC, SERVER, BOUND, DONE, READY),
		    "1- postgresql prepare select $1 (abandoned)\n2-3 postgresql execute = OK\n");
}

static void statement_that_is_partly_unseen_shows_no_value(void **state)
{
	assert_told(SCRIPT(C("Q\0\1\0\0select a from t where b = 'sec"), UNSEEN(0x10000 - 34),
			   SERVER, DONE, READY),
		    "1-2 postgresql select a from t where b =… = OK\n");
}

static void replication_is_not_followed(void **state)
{
	assert_told(SCRIPT(STARTUP, SERVER, READY, CLIENT, QUERY("START_REPLICATION 0/0"), SERVER,
			   M('W', "\0\0\0")),
		    "unfollowed: PostgreSQL replication\n");
	assert_told(SCRIPT(CLIENT, M('d', "r123456781234567812345678123456780")),
		    "unfollowed: PostgreSQL replication\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(login_is_no_query),
		TEST(tls_may_follow),
		TEST(query_lasts_until_the_server_is_ready),
		TEST(prepared_statement_keeps_its_sql),
		TEST(each_execute_of_a_pipeline_is_an_exchange),
		TEST(flush_asks_for_the_reply_so_far),
		TEST(copy_is_one_exchange),
		TEST(statement_from_before_the_attach_has_no_sql),
		TEST(loss_forgets_statements_that_may_have_changed),
		TEST(statement_that_is_partly_unseen_shows_no_value),
		TEST(replication_is_not_followed),
	};

	return RUN_TESTS(tests);
}
