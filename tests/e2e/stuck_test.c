// SPDX-License-Identifier: BSD-2-Clause
/* Threads that never wake during a trace still have their stacks in it. */
#include "lib/e2e.h"

static const char *stack_of(json_t *waiter)
{
	return test_defer(free, json_dumps(json_at(waiter, "stack/user"), 0));
}

static void threads_stuck_before_and_after_the_attach_are_told_from_an_idle_one(void **state)
{
	struct process *target = target_start("waits", ARGV("stuck"));
	const char *path = temp_path("stuck.trace");
	struct process *cli = cli_attach(target, ARGV("-e", "none", "-o", path));
	json_t *json, *waiter;
	size_t i, nr_in_span = 0;

	target_step(target);
	cli_stop(cli);
	json = cli_json(cli_start(ARGV("explain", "--json", path)));
	assert_int_equal(json_int(json, "stuck_count"), 2);
	json_array_foreach(json_at(json, "stuck"), i, waiter) {
		bool in_span = json_array_size(json_at(waiter, "spans"));

		assert_contains(stack_of(waiter), "want_the_mutex");
		assert_int_equal(json_int(waiter, "blocker/tid"), json_int(waiter, "pid"));
		assert_int_equal(json_is_null(json_at(waiter, "since")), !in_span);
		if (in_span)
			assert_string_equal(json_text(waiter, "spans/update/fields/when"), "late");
		nr_in_span += in_span;
	}
	assert_int_equal(nr_in_span, 1);
	assert_contains(test_defer(free, json_dumps(json_at(json, "waiting"), 0)), "await_work");
	/* Nothing was disturbed: each wait ends only now, and well. */
	assert_exits(target, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(threads_stuck_before_and_after_the_attach_are_told_from_an_idle_one),
	};

	return RUN_TESTS(tests);
}
