// SPDX-License-Identifier: BSD-2-Clause
/* A program that records itself: its clock on each kernel, and a tracer attached at the same time.
 */
#include "lib/recorded.h"

static struct process *start_recording(const char *name, const char *const *args)
{
	return process_start(argv_join(
		ARGV("env", format("TRACER_OUTPUT=%s", temp_path("own")), target_path(name)),
		args));
}

static void event_times_are_within_a_microsecond_of_the_clock(void **state)
{
	const struct seen *now, *next;
	struct trace *trace;

	assert_exits(start_recording("recorder", ARGV("clock", "4000")), 0);
	trace = recorded_whole(temp_path("own"));
	assert_int_equal(trace_count(trace, "counter now"), 4000);
	for (now = trace_next(trace, NULL, "counter"); (next = trace_next(trace, now, "counter"));
	     now = next)
		assert_in_range(now->ts_ns, now->value - NS_PER_US, next->value + NS_PER_US);
}

static void a_tracer_sees_the_same_events_as_the_programs_own_file(void **state)
{
	uint64_t count = scaled(200000);
	struct process *target = start_recording("spans", ARGV("2", format("%lu", count))), *cli;
	json_t *summaries[2];

	process_expect(target, "ready");
	cli = cli_attach(target, ARGV("-e", "none"));
	assert_exits(target, 0);
	summaries[0] = cli_json(cli);
	summaries[1] = cli_json(cli_run(ARGV("report", "--json", temp_path("own"))));
	for (size_t i = 0; i < ARRAY_SIZE(summaries); i++) {
		assert_int_equal(json_int(summaries[i], "spans/inner/count"), 2 * count);
		assert_int_equal(json_int(summaries[i], "events"), 2 * (4 * count + 2));
		assert_int_equal(json_int(summaries[i], "lost_events"), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(event_times_are_within_a_microsecond_of_the_clock),
		TEST(a_tracer_sees_the_same_events_as_the_programs_own_file),
	};

	return RUN_TESTS(tests);
}
