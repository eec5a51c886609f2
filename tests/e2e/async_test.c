// SPDX-License-Identifier: BSD-2-Clause
/* The program's own async spans, under BPF. */
#include "lib/trace.h"

/* The first use of a thread's stack and buffer, of a sanitizer's shadow and of code takes a few. */
#define OTHER_FAULTS 90

static void counters_are_those_of_the_runs_and_ids_outlast_no_fields(void **state)
{
	const struct trace *trace =
		trace_run(target_start("async", ARGV("overlap")),
			  TRACE_OPTS(.attach = { .counters = "minor-faults,page-faults",
						 .count = ARGV("request"),
						 .no_fields = true }));
	const struct seen *end = NULL;

	assert_int_equal(trace_count(trace, "end request"), 3);
	for (uint64_t faults = 600; (end = trace_next(trace, end, "end request")); faults -= 200) {
		assert_int_equal(end->span.status, TRACER_SPAN_COMPLETE);
		assert_int_equal(end->async.nr_runs, 2);
		assert_true(end->async.ready_ns && end->async.waiting_ns);
		assert_int_equal(end->async.running_ns + end->async.ready_ns +
					 end->async.waiting_ns,
				 end->span.dur_ns);
		assert_int_equal(end->nr_fields, 4);
		for (uint32_t i = 0; i < end->nr_fields; i++)
			assert_string_equal(end->fields[i].reason, "not captured");
		assert_true(end->span.counters_known & 2);
		assert_in_range(end->counters[1], faults, faults + OTHER_FAULTS);
		/* Some kernels skip a switch now and then. */
		if (!(end->span.counters_known & 1) && end->off_cpu.unknown_ns)
			continue;
		assert_in_range(end->counters[0], faults, faults + OTHER_FAULTS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(counters_are_those_of_the_runs_and_ids_outlast_no_fields),
	};

	return RUN_TESTS(tests);
}
