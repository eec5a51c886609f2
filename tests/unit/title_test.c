// SPDX-License-Identifier: BSD-2-Clause
/* The names that process titles give. */
#include "base/title.h"

#include "lib/test.h"

static void only_a_few_plain_words_are_a_role_or_a_state(void **state)
{
	static const char *const cases[][3] = {
		{ "postgres: checkpointer   ", "postgres: checkpointer", "postgres: checkpointer" },
		{ "postgres: 15/main: autovacuum worker my_db", "postgres: autovacuum worker my_db",
		  "postgres: autovacuum worker my_db" },
		{ "nginx: worker process", "nginx: worker process", "nginx: worker process" },
		{ "postgres: alice shop [local] idle", "", "postgres: idle" },
		{ "postgres: alice shop ::1(5432) idle in transaction", "",
		  "postgres: idle in transaction" },
		{ "postgres: alice shop [local] UPDATE waiting", "", "" },
		{ "nginx: master process /usr/sbin/nginx", "", "" },
		{ "app: one two three four five", "", "" },
		{ "app: \033[31m", "", "" },
		{ "app: a-word-that-is-far-too-long-for-the-name-of-any-thread-that-we-keep", "",
		  "" },
		{ "/opt/a: b", "", "" },
		{ "app:", "", "" },
		{ "", "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_string_equal(title_role(cases[i][0], 160).s, cases[i][1]);
		assert_string_equal(title_role_or_state(cases[i][0], 160).s, cases[i][2]);
	}
	assert_string_equal(title_role("app: writer and more", 11).s, "app: writer");
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(only_a_few_plain_words_are_a_role_or_a_state) };

	return RUN_TESTS(tests);
}
