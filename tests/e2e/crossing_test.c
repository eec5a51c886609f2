// SPDX-License-Identifier: BSD-2-Clause
/* Fibres and longjmp(): a span is right or incomplete, and healthy programs get no warning. */
#include "lib/ends.h"

#define WARNING "spans called 'request' cross other spans or change threads"

static struct recorded *run_fibres(const char *body, const char *stacks, const char *turns)
{
	return record_itself(ARGV(target_path("fibres"), "fibres", body, stacks, turns));
}

static void check_warned(const struct recorded *recorded, const char *ends)
{
	assert_string_equal(ends_text(recorded), ends);
	assert_contains(recorded->notices, WARNING);
}

/* For what the command makes of a scenario, with counters and the foreign probes. */
static struct recorded *run_traced(const char *const *scenario, json_t **summary)
{
	const char *path = temp_path("traced.trace");

	*summary = cli_launch(ARGV("-e", "page-faults", "--usdt", "app:request", "-o", path),
			      argv_join(ARGV(target_path("fibres")), scenario), 0);
	return recorded_read(path);
}

static void scopes_that_cross_are_incomplete(void **state)
{
	for (int i = 0; i < 2; i++)
		check_warned(run_fibres("scoped", i ? "static" : "reversed", "010100"),
			     "request id=0 (abandoned)\n"
			     "request id=1 (abandoned)\n"
			     "step id=0\n"
			     "step id=1\n"
			     ">step id=0\n"
			     "request id=0 late=0\n");
	check_warned(run_fibres("bare", "reversed", "0101"), "request (abandoned)\n"
							     "request (abandoned)\n");
}

static void a_fibre_is_not_inside_the_one_that_it_interrupts(void **state)
{
	for (int i = 0; i < 2; i++)
		check_warned(run_fibres("scoped", i ? "static" : "reversed", "0110"),
			     "request id=0 (abandoned)\n"
			     ">step id=1\n"
			     "request id=1 late=1\n"
			     "step id=0\n");
}

static void fibres_that_take_turns_between_spans_are_whole(void **state)
{
	const struct recorded *recorded = run_fibres("paired", "static", "001100");

	assert_string_equal(ends_text(recorded), "request id=0 end=0\n"
						 "request id=1 end=1\n"
						 "request id=0 end=0\n");
	assert_string_equal(recorded->notices, "");
}

/* The first crossing is what shows that these stacks are not the thread's own. */
static void stacks_inside_the_threads_own_are_found_out(void **state)
{
	check_warned(run_fibres("scoped", "local", "01010110"), ">request id=1 (abandoned)\n"
								">step id=0\n"
								"request id=0 late=0\n"
								"step id=1\n"
								"request id=0 (abandoned)\n"
								">step id=1\n"
								"request id=1 late=1\n"
								"step id=0\n");
}

static void begins_and_ends_pair_within_a_fibre(void **state)
{
	check_warned(run_fibres("paired", "reversed", "01010110"), "request id=0 (abandoned)\n"
								   "request id=1 (abandoned)\n"
								   "request id=0 (abandoned)\n"
								   "request id=1 end=1\n");
}

/* The main thread sees the first span's begin and the second one's end, and nothing between. */
static void a_fibre_that_changes_threads_gets_no_other_end(void **state)
{
	static const char *const bodies[] = { "bare", "paired" };

	for (size_t i = 0; i < ARRAY_SIZE(bodies); i++) {
		const struct recorded *recorded = run_fibres(bodies[i], "static", "0aa0");

		assert_contains(recorded->notices, WARNING);
		assert_int_equal(trace_count(&recorded->trace, "begin request"), 2);
		for (const struct seen *end = NULL;
		     (end = trace_next(&recorded->trace, end, "end"));)
			assert_int_not_equal(end->span.status, TRACER_SPAN_COMPLETE);
	}
}

/* The command reads threads out of order where it can, which would hide the change. */
static void the_command_sees_that_too(void **state)
{
	json_t *summary;

	run_fibres("paired", "static", "0aa0");
	summary = cli_json(cli_start(ARGV("report", "--json", temp_path("own.trace"))));
	assert_int_equal(json_int(summary, "spans/request/count"), 0);
	assert_int_equal(json_int(summary, "spans/request/incomplete"), 2);
	assert_contains(
		process_out(cli_run(ARGV("export", "--format", "ndjson", temp_path("own.trace")))),
		"\"repeat\":true");
}

static void a_span_that_may_yield_has_only_its_duration(void **state)
{
	json_t *summary;
	const struct recorded *recorded =
		run_traced(ARGV("fibres", "scoped", "reversed", "00010111"), &summary);
	const struct seen *before = trace_one(&recorded->trace, "end request id=0 late=0");
	const struct seen *after = trace_one(&recorded->trace, "end request id=1 late=1");

	assert_contains(recorded->notices, WARNING);
	assert_int_equal(json_int(summary, "spans/request/count"), 2);
	assert_int_equal(json_int(summary, "spans/request/incomplete"), 2);
	/* Unless the kernel skipped a switch. */
	assert_true(before->span.counters_known || before->off_cpu.unknown_ns);
	assert_int_equal(after->span.counters_known, 0);
	assert_int_equal(after->off_cpu.unknown_ns, after->span.dur_ns);
}

static void foreign_spans_that_cross_take_no_other_end(void **state)
{
	json_t *summary;

	check_warned(run_traced(ARGV("fibres", "foreign", "static", "0101"), &summary),
		     "request arg0=0 (abandoned)\n"
		     "request arg0=1 end_arg0=1\n");
	assert_int_equal(json_int(summary, "spans/request/incomplete"), 1);
}

static void longjmp_costs_only_the_scopes_that_it_leaves(void **state)
{
	json_t *summary;
	const struct recorded *recorded = run_traced(ARGV("jumps"), &summary);
	const struct seen *catcher = trace_one(&recorded->trace, "end level id=2");

	assert_string_equal(ends_text(recorded), ">>>level id=0 (abandoned)\n"
						 ">>level id=1 (abandoned)\n"
						 ">level id=2\n"
						 "level id=3\n"
						 ">failed id=0 (abandoned)\n"
						 ">failed id=1 (abandoned)\n"
						 ">step id=2\n"
						 "outer late=1\n");
	assert_string_equal(recorded->notices, "");
	assert_true(catcher->span.counters_known || catcher->off_cpu.unknown_ns);
	assert_true(catcher->off_cpu.unknown_ns < catcher->span.dur_ns);
}

static void alloca_and_signal_stacks_change_nothing(void **state)
{
	const struct recorded *recorded = record_itself(ARGV(target_path("fibres"), "healthy"));
	const char *expected = "";

	for (int i = 0; i < 16; i++)
		expected =
			format("%s>>>inside\n>>handler\n>level depth=1\nlevel depth=2\n", expected);
	assert_string_equal(ends_text(recorded), expected);
	assert_string_equal(recorded->notices, "");
}

static void a_span_past_the_depth_limit_is_counted_once(void **state)
{
	json_t *summary;

	record_itself(ARGV(target_path("fibres"), "deep", "1025"));
	summary = cli_json(cli_start(ARGV("report", "--json", temp_path("own.trace"))));
	assert_int_equal(json_int(summary, "spans/level/incomplete"), 1025);
	assert_int_equal(json_int(summary, "spans/level/count"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(scopes_that_cross_are_incomplete),
		TEST(a_fibre_is_not_inside_the_one_that_it_interrupts),
		TEST(fibres_that_take_turns_between_spans_are_whole),
		TEST(stacks_inside_the_threads_own_are_found_out),
		TEST(begins_and_ends_pair_within_a_fibre),
		TEST(a_fibre_that_changes_threads_gets_no_other_end),
		TEST(the_command_sees_that_too),
		TEST(a_span_that_may_yield_has_only_its_duration),
		TEST(foreign_spans_that_cross_take_no_other_end),
		TEST(longjmp_costs_only_the_scopes_that_it_leaves),
		TEST(alloca_and_signal_stacks_change_nothing),
		TEST(a_span_past_the_depth_limit_is_counted_once),
	};

	return RUN_TESTS(tests);
}
