// SPDX-License-Identifier: BSD-2-Clause
/* Foreign probes under the conditions of production. */
#include <signal.h>

#include "lib/trace.h"

static void they_nest_with_our_own_spans(void **state)
{
	struct process *target = target_start("mixed", NO_ARGS);
	struct trace *trace = trace_run(target, TRACE_OPTS(.attach.usdts = ARGV("app:*")));

	assert_trace(trace, 0,
		     "begin outer\nbegin middle\nbegin inner\nmark app:moment\n"
		     "end inner\nend middle\nend outer\n");
}

static void threads_and_children_are_followed_by_two_tracers(void **state)
{
	struct process *target = target_start("foreign", ARGV("in-threads", "2000"));
	struct process *first = cli_attach(target, ARGV("--usdt", "app:request"));
	struct process *second = cli_attach(target, ARGV("--usdt", "app:*"));
	json_t *summary;

	target_step(target);
	assert_int_equal(json_int(cli_stop(first), "spans/request/count"), 2001);
	summary = cli_stop(second);
	assert_int_equal(json_int(summary, "spans/request/count"), 2001);
	assert_int_equal(json_int(summary, "spans/step/count"), 2001);
}

static void an_overflow_is_counted_and_nothing_pairs_across_it(void **state)
{
	struct process *target = target_start("foreign", ARGV("requests", "1", "20000"));
	struct trace *trace = trace_start(
		target,
		TRACE_OPTS(.attach = { .usdts = ARGV("app:*"), .buffer_bytes = 256 * KIB }));
	size_t delivered = 0;

	trace_hold(trace, true);
	target_step(target);
	trace_hold(trace, false);
	trace_await(trace, "end step", 100);
	target_step(target);
	trace_stop(trace);
	for (const struct seen *seen = trace->events; seen < trace->events + trace->nr_events;
	     seen++)
		delivered += seen->kind == TRACER_KIND_SPAN_BEGIN ||
			     (seen->kind == TRACER_KIND_SPAN_END &&
			      seen->span.status != TRACER_SPAN_GAP);
	assert_true(trace->lost_events > 0);
	assert_int_equal(delivered + trace->lost_events, 2 * (2 + 2 * 20000));
	assert_string_equal(trace_next(trace, NULL, "end request")->text, "end request (gap)");
}

static void a_deleted_binary_in_a_container_is_traced(void **state)
{
	const char *script =
		"mkdir $1; mount -t tmpfs none $1; cd $1; mkdir image upper work root; cp $0 image/app; "
		"mount -t overlay -o lowerdir=image,upperdir=upper,workdir=work none root || "
		"mount --bind image root; "
		"exec 3<root/app; rm root/app; exec /proc/self/fd/3 requests 7 0";
	const char *program = target_path("foreign");
	struct process *container, *cli;

	need_root();
	container = process_start(ARGV("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec",
				       script, program, temp_path("inside")));
	process_expect(container, "ready");
	cli = cli_attach(container, ARGV("--usdt", "app:request"));
	target_step(container);
	assert_int_equal(json_int(cli_stop(cli), "spans/request/count"), 7);
}

static void a_killed_tracer_leaves_the_semaphore_at_zero(void **state)
{
	struct process *target = target_start("foreign", ARGV("everything"));
	struct process *cli = cli_attach(target, ARGV("--usdt", "app:*"));

	assert_true(target_patched(target));
	process_signal(cli, SIGKILL);
	assert_exits(cli, 128 + SIGKILL);
	for (uint64_t deadline_ns = test_deadline_ns(); target_patched(target);)
		test_retry(deadline_ns, "the probes to go");
	assert_exits(target, 0);
	assert_contains(process_out(target), "semaphore 0");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(they_nest_with_our_own_spans),
		TEST(threads_and_children_are_followed_by_two_tracers),
		TEST(an_overflow_is_counted_and_nothing_pairs_across_it),
		TEST(a_deleted_binary_in_a_container_is_traced),
		TEST(a_killed_tracer_leaves_the_semaphore_at_zero),
	};

	return RUN_TESTS(tests);
}
