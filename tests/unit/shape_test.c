// SPDX-License-Identifier: BSD-2-Clause
/* The shapes of paths and of SQL. */
#include <string.h>

#include "base/shape.h"
#include "lib/test.h"

static const char *path(const char *text)
{
	char out[64];

	return format("%.*s", (int)shape_path(out, sizeof(out), text, strlen(text), false), out);
}

static const char *cut_sql(const char *text, size_t size, enum sql_dialect dialect)
{
	char out[100];

	size = shape_sql(out, sizeof(out), text, size, size < strlen(text), dialect);
	return format("%.*s", (int)size, out);
}

/* However it is cut short, it shows no value. */
static void assert_sql(enum sql_dialect dialect, const char *text, const char *expected)
{
	assert_string_equal(cut_sql(text, strlen(text), dialect), expected);
	for (size_t size = 0; size <= strlen(text); size++) {
		assert_lacks(cut_sql(text, size, dialect), "zz");
		assert_lacks(cut_sql(text, size, dialect), "77");
	}
}

static void words_stay_in_a_path(void **state)
{
	static const char *const paths[] = {
		"/",
		"/api/v2/users/",
		"/apis/v1beta1/oauth2/token",
		"/static/app.min.js",
		"/.well-known/openid-configuration",
		"/rpc/getUserById",
		"/rpc/GetUserByID",
		"/healthz",
		"/a//b_c",
		"/HTTPServer/strengths",
		"/film.mp4",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		assert_string_equal(path(paths[i]), paths[i]);
}

static void values_leave_a_path(void **state)
{
	static const char *const values[] = {
		"7",
		"-7",
		"3f2504e0-4f89-11d3-9a0c-0305e82c3301",
		"deadbeef",
		"user1",
		"bob@example.com",
		"a%20b",
		"é",
		"x;jsessionid=a",
		"aBxQzKpLo",
		"hOLqaUXPemRTAvicKWonBYSu",
		"qzkrtwpxa",
		"eyJhbGciOiJIUzI1NiJ9.e30.abc",
		"abcdefghijklmnopqrstuvwxyz",
		"2024-01-02",
		"a:b",
		"v1234",
		"~bob",
	};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		assert_string_equal(path(format("/a/%s/b", values[i])), "/a/{id}/b");
	assert_string_equal(path("/a?b=/c#d"), "/a");
	assert_string_equal(path("/a#b"), "/a");
	assert_string_equal(path("https://bob:pw@host"), "/");
}

static void literals_become_parameters(void **state)
{
	assert_sql(SQL_POSTGRESQL,
		   "SELECT \"a\".b,\n\tc FROM t1 WHERE d = 'zz''zz' AND e>-77.7e-77;",
		   "SELECT \"a\".b, c FROM t1 WHERE d = $1 AND e>$2");
	assert_sql(SQL_POSTGRESQL,
		   "select E'zz', $$zz$$, $a$zz$$zz$a$, x'77', .77, true, a-77, null",
		   "select $1, $2, $3, $4, $5, $6, a-$7, null");
	assert_sql(SQL_MYSQL, "select `a`, \"zz\", _utf8'zz', 0x77, ?, `zz zz`",
		   "select `a`, ?, _utf8?, ?, ?, ?");
	assert_sql(SQL_POSTGRESQL, "set app.user to zz; select a = b",
		   "set app.user to $1; select a = b");
	assert_sql(SQL_POSTGRESQL, "set search_path to zz, \"zz\"", "set search_path to $1, $2");
	assert_sql(SQL_MYSQL, "set a = zz, b = 77", "set a = ?, b = ?");
	assert_sql(SQL_POSTGRESQL, "release savepoint \"s77\"; deallocate s77; deallocate all",
		   "release savepoint $1; deallocate $2; deallocate all");
}

static void comments_go(void **state)
{
	assert_sql(SQL_POSTGRESQL, "/* zz /* zz */ zz' */ select a --zz'\r, b # c",
		   "select a , b # c");
	assert_sql(SQL_MYSQL, "select a # zz'\n, b -- zz\n /* zz /* */ --'\nzz'",
		   "select a , b --?");
	assert_sql(SQL_MYSQL, "select /*!80000 '*/ zz' */ a", "select…");
}

static void shape_stops_where_a_strings_end_is_unsure(void **state)
{
	assert_sql(SQL_MYSQL, "select 'zz\\' zz', 'zz'", "select…");
	assert_sql(SQL_POSTGRESQL, "select 'zz\\', 'zz'", "select…");
	assert_sql(SQL_MYSQL, "select 'a\\nzz', b, 'zz", "select ?, b,…");
	assert_sql(SQL_POSTGRESQL, "alter role r password \"zz\"", "alter role r password…");
	assert_sql(SQL_MYSQL, "create user 'zz'@'zz' identified by zz",
		   "create user ?@? identified…");
}

static void lists_fold(void **state)
{
	assert_sql(SQL_POSTGRESQL, "select a where b in ($1, $2) and c = any(array[77]) and d = $3",
		   "select a where b in (...) and c = any(array[...]) and d = $1");
	assert_sql(SQL_MYSQL, "insert into t (a) VALUES (77, now()), (')zz', (77)) returning a",
		   "insert into t (a) VALUES (...) returning a");
	assert_sql(SQL_MYSQL, "select a in (select b where c = 77)",
		   "select a in (select b where c = ?)");
}

static void long_statement_keeps_its_table(void **state)
{
#define COLUMNS "t.first_column, t.second_column, extract(day from t.third_column), "
	assert_sql(SQL_MYSQL, "select " COLUMNS COLUMNS "t.a from t where b = 77",
		   "select ... from t where b = ?");
	assert_sql(SQL_MYSQL, "call p(" COLUMNS COLUMNS "t.a)",
		   "call p(" COLUMNS "t.first_column, t.…");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(words_stay_in_a_path),
		TEST(values_leave_a_path),
		TEST(literals_become_parameters),
		TEST(comments_go),
		TEST(shape_stops_where_a_strings_end_is_unsure),
		TEST(lists_fold),
		TEST(long_statement_keeps_its_table),
	};

	return RUN_TESTS(tests);
}
