// SPDX-License-Identifier: BSD-2-Clause
/* Option values as people type them. */
#include <stdlib.h>

#include "cli/options/values.h"
#include "lib/test.h"

static uint64_t parsed(value_parser parse, const char *text)
{
	struct tracer_error error;
	uint64_t value = 0;

	if (parse(text, &value, &error))
		FAIL("%s", error.cause);
	return value;
}

static void assert_refused(value_parser parse, const char *text)
{
	struct tracer_error error = { 0 };
	uint64_t value[2] = { 0 };

	if (!parse(text, value, &error))
		FAIL("\"%s\" was accepted", text);
	assert_true(error.bad_usage);
	assert_true(error.remedy[0]);
}

static void times_are_exact(void **state)
{
	static const char *const five_ms[] = { "5ms",	 "5 ms",   "0.005s",	".005",
					       " 5MS ",	 "5000us", "5000µs",	"5000 \u03bcs",
					       "5 msec", "5.ms",   "5000000ns", "4ms 1000us" };

	for (size_t i = 0; i < ARRAY_SIZE(five_ms); i++)
		assert_int_equal(parsed(parse_duration, five_ms[i]), 5 * NS_PER_MS);
	assert_int_equal(parsed(parse_duration, "10"), 10 * NS_PER_S);
	assert_int_equal(parsed(parse_duration, "1m30s"), 90 * NS_PER_S);
	assert_int_equal(parsed(parse_duration, "1.5h"), 5400 * NS_PER_S);
	assert_int_equal(parsed(parse_duration, "2 days"), 172800 * NS_PER_S);
	assert_int_equal(parsed(parse_duration, "0.29999999999999999999999999"), 300 * NS_PER_MS);
	assert_int_equal(parsed(parse_time, "0"), 0);
}

static void what_is_no_time_is_refused(void **state)
{
	static const char *const bad[] = {
		"",	 "ms",	 "-5",	 "5x",	  "1e3", "nan",	    "0",
		"0.1ns", "1m30", "5s5s", "1.2.3", "5,5", "300000d", "99999999999999999999999"
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_refused(parse_duration, bad[i]);
}

static void sizes_are_binary(void **state)
{
	assert_int_equal(parsed(parse_size, "4096"), 4096);
	assert_int_equal(parsed(parse_size, "64k"), 64 * KIB);
	assert_int_equal(parsed(parse_size, "16MB"), 16 * MIB);
	assert_int_equal(parsed(parse_size, "1.5 GiB"), 1536 * MIB);
	assert_refused(parse_size, "0");
	assert_refused(parse_size, "5 ms");
	assert_refused(parse_size, "99999999T");
}

static void percentages_are_shares(void **state)
{
	double share;

	assert_int_equal(parse_percent("5", &share, NULL), 0);
	assert_true(share == 0.05);
	assert_int_equal(parse_percent("0.5 %", &share, NULL), 0);
	assert_true(share == 0.005);
	assert_refused(parse_percent, "5%%");
	assert_refused(parse_percent, "-5%");
}

static void pids_come_as_pidof_prints_them(void **state)
{
	struct pid_list pids = { 0 };

	assert_int_equal(parse_pids("12 34\n56,12\n", &pids, NULL), 0);
	assert_int_equal(parse_pids("78", &pids, NULL), 0);
	assert_int_equal(pids.size, 4);
	assert_memory_equal(pids.items, ((pid_t[]){ 12, 34, 56, 78 }), 4 * sizeof(pid_t));
	free(pids.items);
	assert_refused(parse_pids, "");
	assert_refused(parse_pids, "0");
	assert_refused(parse_pids, "-1");
	assert_refused(parse_pids, "nginx");
	assert_refused(parse_pid, "4294967297");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(times_are_exact),
		TEST(what_is_no_time_is_refused),
		TEST(sizes_are_binary),
		TEST(percentages_are_shares),
		TEST(pids_come_as_pidof_prints_them),
	};

	return RUN_TESTS(tests);
}
