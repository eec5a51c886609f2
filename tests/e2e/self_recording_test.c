// SPDX-License-Identifier: BSD-2-Clause
/* The clock of a program that records itself, on each kernel and clock source. */
#include "lib/recorded.h"

static void event_times_are_within_a_microsecond_of_the_clock(void **state)
{
	const struct seen *now, *next;
	struct trace *trace;

	assert_exits(process_start(ARGV("env", format("TRACER_OUTPUT=%s", temp_path("own")),
					target_path("recorder"), "clock", "4000")),
		     0);
	trace = recorded_whole(temp_path("own"));
	assert_int_equal(trace_count(trace, "counter now"), 4000);
	for (now = trace_next(trace, NULL, "counter"); (next = trace_next(trace, now, "counter"));
	     now = next)
		assert_in_range(now->ts_ns, now->value - NS_PER_US, next->value + NS_PER_US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(event_times_are_within_a_microsecond_of_the_clock),
	};

	return RUN_TESTS(tests);
}
