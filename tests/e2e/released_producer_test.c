// SPDX-License-Identifier: BSD-2-Clause
/* Binaries with the producer of release 0.1.0, alone and in one process with today's. */
#include "lib/e2e.h"
#include "lib/macros.h"
#include "lib/recorded.h"

#define THREADS 16

/* A program and the library that it loads. The first to start makes the state that both share. */
static const char *const pairs[][2] = {
	{ "plugins-0.1.0", "libplugin-0.1.0.so" },
	{ "plugins-0.1.0", "libplugin.so" },
	{ "plugins", "libplugin-0.1.0.so" },
};

static void every_released_macro_arrives(void **state)
{
	assert_trace(trace_run(target_start("macros-0.1.0", NO_ARGS), NULL), 0, MACROS_TEXT);
}

static void code_compiled_with_the_released_header_runs_on_todays_producer(void **state)
{
	assert_trace(trace_run(target_start("macros-0.1.0-relinked", NO_ARGS), NULL), 0,
		     MACROS_TEXT);
}

/* Enough to fill each thread's first buffer several times, and far less than the ring holds. */
static const char *const *turns_args(size_t pair)
{
	const char *const *first = ARGV("turns", target_path(pairs[pair][1]));

	return argv_join(first, ARGV(format("%d", THREADS), "400"));
}

static void assert_turns(const struct trace *trace)
{
	const size_t count = THREADS * 400UL;
	const struct seen *end = NULL;

	assert_int_equal(trace->nr_gaps, 0);
	assert_int_equal(trace_count_exactly(trace, "end turn"), count);
	assert_int_equal(trace_count_exactly(trace, "end plugin who='turn'"), count);
	assert_int_equal(trace_count_exactly(trace, "end inside"), count);
	assert_int_equal(trace_count_exactly(trace, "end plugin who='first'"), THREADS / 2);
	assert_int_equal(trace_count(trace, "end "), 3 * count + THREADS / 2);
	while ((end = trace_next(trace, end, "end inside")))
		assert_int_equal(end->span.depth, 2);
}

static void spans_nest_through_objects_of_both_releases(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		assert_turns(trace_run(target_start(pairs[i][0], turns_args(i)), NULL));
}

static void objects_of_both_releases_record_to_one_file(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		const char *path = temp_path(format("%zu.trace", i));
		const char *const *command =
			ARGV("env", format("TRACER_OUTPUT=%s", path), target_path(pairs[i][0]));

		assert_exits(process_start(argv_join(command, turns_args(i))), 0);
		assert_turns(recorded_whole(path));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_released_macro_arrives),
		TEST(code_compiled_with_the_released_header_runs_on_todays_producer),
		TEST(spans_nest_through_objects_of_both_releases),
		TEST(objects_of_both_releases_record_to_one_file),
	};

	return RUN_TESTS(tests);
}
