// SPDX-License-Identifier: BSD-2-Clause
/* Events leave a thread buffer that never fills: at a death, a switch, a tick and the end of the
 * trace. */
#include <signal.h>

#include "lib/trace.h"

static void last_events_before_a_sudden_end_arrive(void **state)
{
	static const struct {
		const char *how;
		int status;
	} ends[] = {
		{ "segv", 128 + SIGSEGV },
		{ "kill", 128 + SIGKILL },
		{ "exit", 7 },
		{ "another-thread", 7 },
		{ "exec", 0 },
	};
	struct process *targets[ARRAY_SIZE(ends)];
	pid_t pids[ARRAY_SIZE(ends)];
	const char *expected = "";
	struct trace *trace;

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		targets[i] = target_start("crash", ARGV(ends[i].how));
		pids[i] = targets[i]->pid;
	}
	trace = trace_start(NULL,
			    TRACE_OPTS(.attach = { .pids = pids, .nr_pids = ARRAY_SIZE(pids) }));
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		assert_exits(targets[i], ends[i].status);
	trace_finish(trace);
	for (int i = 1; i <= 50; i++)
		expected = format("%scounter last-words %d\n", expected, i);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		print_message("%s\n", ends[i].how);
		assert_trace(trace, pids[i], expected);
	}
}

/*
 * The thread keeps its buffer, and fires no flush, from one trace to the next: the second must find
 * the thread buffer by itself, and skip what is in it.
 */
static void a_quiet_thread_is_seen_at_once_and_only_once(void **state)
{
	struct process *target = target_start("threads", ARGV("quiet"));
	struct trace *first = trace_start(target, NULL), *second;

	target_step(target);
	trace_await(first, "counter step 1", 1);
	assert_trace(trace_stop(first), 0, "begin waiting\ncounter step 1\n");
	second = trace_start(target, NULL);
	target_step(target);
	trace_await(second, "counter step 2", 1);
	assert_trace(trace_stop(second), 0,
		     "end waiting (no begin)\nbegin waiting\ncounter step 2\n");
}

static void a_spinning_threads_events_do_not_go_stale(void **state)
{
	struct process *target = target_start("threads", ARGV("spins"));
	struct trace *trace = trace_start(target, NULL);

	target_step(target);
	trace_await(trace, "mark before-spin", 10);
	assert_exits(target, 0);
	assert_int_equal(trace_count(trace_finish(trace), "mark"), 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(last_events_before_a_sudden_end_arrive),
		TEST(a_quiet_thread_is_seen_at_once_and_only_once),
		TEST(a_spinning_threads_events_do_not_go_stale),
	};

	return RUN_TESTS(tests);
}
