// SPDX-License-Identifier: BSD-2-Clause
/* Lists of counters as people type them, and suggestions. */
#include <dlfcn.h>
#include <string.h>

#include "base/suggest.h"
#include "counters/set.h"
#include "lib/test.h"

static struct counter_set parse(const char *list)
{
	struct tracer_error error;
	struct counter_set set;

	if (counter_set_parse(&set, list, &error))
		FAIL("%s: %s", list, error.cause);
	return set;
}

static const char *names(const char *list)
{
	struct counter_set set = parse(list);
	const char *text = "";

	for (uint32_t i = 0; i < set.size; i++)
		text = format("%s%s%s", text, i ? "," : "", set.counters[i].name);
	return text;
}

/* The numbers are those of perf_event_open(2). */
static void names_give_the_kernels_codes(void **state)
{
	static const struct {
		const char *name;
		uint32_t type;
		uint64_t config;
	} cases[] = {
		{ "cycles", 0, 0 },
		{ "instructions", 0, 1 },
		{ "cache-references", 0, 2 },
		{ "cache-misses", 0, 3 },
		{ "branches", 0, 4 },
		{ "branch-misses", 0, 5 },
		{ "ref-cycles", 0, 9 },
		{ "task-clock", 1, 1 },
		{ "page-faults", 1, 2 },
		{ "context-switches", 1, 3 },
		{ "minor-faults", 1, 5 },
		{ "major-faults", 1, 6 },
		{ "dummy", 1, 9 },
		{ "LLC-load-misses", 3, 0x10002 },
		{ "dTLB-stores", 3, 0x00103 },
		{ "r01c2", 4, 0x1c2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct counter counter = parse(cases[i].name).counters[0];

		assert_string_equal(counter.name, cases[i].name);
		assert_int_equal(counter.attr.type, cases[i].type);
		assert_int_equal(counter.attr.config, cases[i].config);
		assert_false(counter.attr.exclude_kernel || counter.attr.exclude_user);
	}
}

static void modifiers_choose_user_code_or_the_kernel(void **state)
{
	struct counter_set set = parse("cycles:u,cycles:k,cycles:uk");

	assert_true(set.counters[0].attr.exclude_kernel && !set.counters[0].attr.exclude_user);
	assert_true(!set.counters[1].attr.exclude_kernel && set.counters[1].attr.exclude_user);
	assert_true(!set.counters[2].attr.exclude_kernel && !set.counters[2].attr.exclude_user);
}

static void lists_are_read_as_people_type_them(void **state)
{
	assert_string_equal(names("Cycles, Instructions"), "cycles,instructions");
	assert_string_equal(names(" cpu-cycles:U ,, faults,"), "cycles:u,page-faults");
	assert_string_equal(names("{cycles,branch-instructions}"), "cycles,branches");
	assert_string_equal(names("Page Faults, cache_misses"), "page-faults,cache-misses");
	assert_string_equal(names("cs migrations:k R0x1C2"),
			    "context-switches,cpu-migrations:k,r1c2");
	assert_string_equal(names(" None "), "");
}

static void bad_lists_get_a_cause_and_a_remedy(void **state)
{
	static const char *const cases[][3] = {
		{ "cycels", "\"cycels\"", "did you mean \"cycles\"?" },
		{ "cycles,instr:u", "\"instr\"", "did you mean \"instructions\"?" },
		{ "zzz", "\"zzz\"", "perf's names" },
		{ "cycles:p", "\"cycles:p\"", ":u" },
		{ "r12345678901234567", "unknown", "r01c2" },
		{ "faults,page-faults", "twice", "" },
		{ " , ", "empty", "none" },
		{ "r1,r2,r3,r4,r5,r6,r7,r8,r9", "too many", "at most 8" },
	};
	struct tracer_error error;
	struct counter_set set;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(counter_set_parse(&set, cases[i][0], &error), -EINVAL);
		assert_true(error.bad_usage);
		assert_contains(error.cause, cases[i][1]);
		assert_contains(error.remedy, cases[i][2]);
	}
	assert_int_equal(counter_set_parse(&set, format("%0999d", 0), &error), -EINVAL);
}

static void libpfm4_adds_its_names(void **state)
{
	struct counter counter;

#if !__has_include(<perfmon/pfmlib_perf_event.h>)
	skip_because("built without libpfm4's headers");
#endif
	if (!dlopen("libpfm.so.4", RTLD_LAZY))
		skip_because("libpfm4 is not installed");
	counter = parse("perf::PERF_COUNT_SW_PAGE_FAULTS_MAJ:u").counters[0];
	assert_int_equal(counter.attr.type, PERF_TYPE_SOFTWARE);
	assert_int_equal(counter.attr.config, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
	assert_true(counter.attr.exclude_kernel);
}

static const char *suggest(const char *typed)
{
	static const char *const known[] = { "request", "requeue", "gc", "parse-headers" };
	struct suggestion suggestion = { .typed = typed };

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		suggestion_offer(&suggestion, known[i]);
	return suggestion.best ? suggestion.best : "";
}

static void only_a_close_name_is_suggested(void **state)
{
	assert_string_equal(suggest("reqeust"), "request");
	assert_string_equal(suggest("requeu"), "requeue");
	assert_string_equal(suggest("GC"), "gc");
	assert_string_equal(suggest("headers"), "parse-headers");
	assert_string_equal(suggest("render"), "");
	assert_string_equal(suggest(""), "");
	assert_string_equal(suggest(format("%0999d", 0)), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(names_give_the_kernels_codes),
		TEST(modifiers_choose_user_code_or_the_kernel),
		TEST(lists_are_read_as_people_type_them),
		TEST(bad_lists_get_a_cause_and_a_remedy),
		TEST(libpfm4_adds_its_names),
		TEST(only_a_close_name_is_suggested),
	};

	return RUN_TESTS(tests);
}
