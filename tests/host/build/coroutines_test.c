// SPDX-License-Identifier: BSD-2-Clause
/* Spans in C++20 coroutines, whose frames each compiler lays out in its own way. */
#include "host/build/builds.h"
#include "lib/ends.h"

#define WARNING "spans called 'request' cross other spans or change threads"

static void check_none_complete(const struct recorded *recorded)
{
	assert_contains(recorded->notices, WARNING);
	assert_int_equal(trace_count(&recorded->trace, "begin request"), 2);
	for (const struct seen *end = NULL; (end = trace_next(&recorded->trace, end, "end"));)
		assert_int_not_equal(end->span.status, TRACER_SPAN_COMPLETE);
}

static void check_with(const char *compiler)
{
	const char *program = temp_path("coroutines");
	const struct recorded *recorded;

	build(format("%s -std=c++20 " STRICT
		     " tests/host/build/coroutines.cc $PROBE -pthread -o %s",
		     compiler, program));

	/* Both late fields came while the second was open, so it has neither. */
	recorded = record_itself(ARGV(program, "same", "0101"));
	assert_string_equal(ends_text(recorded), "request id=0 (abandoned)\nrequest id=1\n");
	assert_contains(recorded->notices, WARNING);

	recorded = record_itself(ARGV(program, "different", "0101"));
	assert_int_equal(trace_count(&recorded->trace, "end request"), 3);
	assert_int_equal(trace_count_exactly(&recorded->trace, "end request id=0") +
				 trace_count_exactly(&recorded->trace, "end request id=0 late=0") +
				 trace_count_exactly(&recorded->trace, "end request id=1"),
			 1);
	assert_contains(recorded->notices, WARNING);

	check_none_complete(record_itself(ARGV(program, "same", "0aa0")));

	recorded = record_itself(ARGV(program, "healthy", "0b"));
	assert_string_equal(ends_text(recorded),
			    ">>level id=0\n>level id=1\nrequest id=0 late=0\n"
			    ">>level id=0\n>level id=1\nrequest id=1 late=1\n");
	assert_string_equal(recorded->notices, "");
}

static void check_awaits_with(const char *compiler)
{
	const char *program = temp_path("awaits");
	const struct recorded *recorded;

	build(format("%s -std=c++20 -Wshadow " STRICT
		     " tests/host/build/awaits.cc $PROBE -pthread -o %s",
		     compiler, program));
	recorded = record_itself(ARGV(program));
	assert_string_equal(ends_text(recorded),
			    "replaced\n>query\n>query\n"
			    ">caught\nrequest number=0 text='0' sum=14\n"
			    ">caught\nrequest number=1 text='1' sum=14 status=200\nmoved\nafter\n");
	assert_string_equal(recorded->notices, "");
	for (const struct seen *end = NULL; (end = trace_next(&recorded->trace, end, "end req"));) {
		assert_int_equal(end->async.nr_runs, 6);
		assert_int_equal(end->async.running_ns + end->async.waiting_ns, end->span.dur_ns);
		assert_int_not_equal(end->tid, end->pid);
	}
}

static void an_async_span_follows_its_coroutine(void **state)
{
	check_awaits_with("g++ -O0");
	check_awaits_with("clang++ -O2");
	build("clang++ -std=c++20 -fsyntax-only -DTRACER_DISABLE " STRICT
	      " tests/host/build/awaits.cc");
}

static void gcc_coroutines_take_no_other_end(void **state)
{
	check_with("g++ -O2");
}

static void clang_coroutines_take_no_other_end(void **state)
{
	check_with("clang++ -O2");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(gcc_coroutines_take_no_other_end),
		TEST(clang_coroutines_take_no_other_end),
		TEST(an_async_span_follows_its_coroutine),
	};

	return RUN_TESTS(tests);
}
