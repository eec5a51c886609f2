// SPDX-License-Identifier: BSD-2-Clause
/* --func on each way in which a call can begin and end. The workload checks its own results. */
#include "lib/e2e.h"
#include "lib/test.h"

#define ROUNDS 20

static void assert_calls(json_t *summary, const char *name, int64_t complete, int64_t left)
{
	int64_t count = json_int(summary, format("spans/%s/count", name));
	int64_t incomplete = json_int(summary, format("spans/%s/incomplete", name));

	if (count != complete || incomplete != left)
		fail_msg("%s has %ld complete and %ld incomplete calls, not %ld and %ld", name,
			 count, incomplete, complete, left);
}

static void every_call_is_counted_once(void **state)
{
	static const char *const once_a_round[] = { "one",   "loop", "odd_tail", "indirect",
						    "split", "tail", "args" };
	struct process *target = target_start("calls", ARGV(format("%d", ROUNDS)));
	struct process *cli =
		cli_attach(target, ARGV("-e", "page-faults", "--func", "calls:calls*", "--group-by",
					"result", "--arg", "calls_args:result=i32(ret)", "--arg",
					"calls_recurse:result=arg0"));
	json_t *summary;

	target_step(target);
	summary = cli_stop(cli);
	for (size_t i = 0; i < ARRAY_SIZE(once_a_round); i++)
		assert_calls(summary, format("calls_%s", once_a_round[i]), ROUNDS, 0);
	assert_calls(summary, "calls_landing", 2 * ROUNDS, 0);
	assert_calls(summary, "calls_recurse", 4 * ROUNDS, 0);
	assert_calls(summary, "calls_jump", ROUNDS / 2, ROUNDS / 2);
	assert_calls(summary, "calls::thrower(long)", ROUNDS / 2, ROUNDS / 2);
	assert_calls(summary, "calls::catcher(long, bool)", ROUNDS + ROUNDS / 2, ROUNDS / 2);
	/* The next call on the thread shows that one was left. */
	assert_int_equal(json_array_size(json_at(summary, "open_spans")), 0);
	assert_null(json_find(summary, "call_tree/calls_jump/children/calls_loop"));
	assert_null(json_find(summary, "spans/calls_data"));
	assert_int_equal(json_int(summary, "spans/calls_args/groups/0/value"), -7);
	assert_int_equal(json_int(summary, "spans/calls_args/groups/0/count"), ROUNDS);
	assert_int_equal(json_array_size(json_at(summary, "spans/calls_recurse/groups")), 4);
	assert_int_equal(json_int(summary, "spans/calls_one/counters/page-faults/spans"), ROUNDS);
	target_step(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = { TEST(every_call_is_counted_once) };

	return RUN_TESTS(tests);
}
