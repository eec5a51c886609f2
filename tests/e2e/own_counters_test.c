// SPDX-License-Identifier: BSD-2-Clause
/* <tracer/counters.h> on this process. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tracer/counters.h>

#include "base/error.h"
#include "lib/test.h"

#define NOBODY 65534

static void close_group(void *group)
{
	tracer_counters_close(group);
}

static struct tracer_counters *open_group(const char *list, const struct tracer_counters_opts *opts)
{
	struct tracer_error error;
	struct tracer_counters *group = tracer_counters_open(list, opts, &error);

	if (!group && (error.code == EOPNOTSUPP || error.code == EACCES || error.code == EPERM))
		skip_because("%s", error.cause);
	if (!group)
		FAIL("%s", error.cause);
	return test_defer(close_group, group);
}

static void *touch_pages(void *count)
{
	size_t page_bytes = (size_t)getpagesize(), bytes = (size_t)count * page_bytes;
	volatile char *pages =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)pages, bytes, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < bytes; at += page_bytes)
		pages[at] = 1;
	munmap((void *)pages, bytes);
	return NULL;
}

static uint64_t first_value(struct tracer_counters *group)
{
	struct tracer_count counts[TRACER_MAX_COUNTERS];

	assert_true(tracer_counters_read(group, counts, ARRAY_SIZE(counts)) > 0);
	return counts[0].value;
}

static void a_group_counts_only_while_enabled_and_since_its_reset(void **state)
{
	struct tracer_counters *group;
	struct tracer_count counts[3];

	need_plain_build();
	group = open_group("faults, Minor-Faults, task-clock", NULL);
	/* The first round takes the faults of this code itself. */
	for (int round = 0; round < 2; round++) {
		assert_int_equal(tracer_counters_reset(group), 0);
		touch_pages((void *)7);
		assert_int_equal(first_value(group), 0);
		assert_int_equal(tracer_counters_enable(group), 0);
		touch_pages((void *)100);
		assert_int_equal(tracer_counters_disable(group), 0);
		touch_pages((void *)7);
		assert_int_equal(tracer_counters_read(group, counts, 3), 3);
	}
	assert_int_equal(counts[0].value, 100);
	assert_int_equal(counts[1].value, 100);
	assert_true(counts[2].value > 0 && counts[2].enabled_ns > 0);
	assert_int_equal(counts[0].flags | counts[1].flags | counts[2].flags, 0);

	assert_int_equal(tracer_counters_read(group, counts, 2), -ERANGE);
	assert_int_equal(tracer_counters_size(group), 3);
	assert_contains(tracer_counters_name(group, 1), "minor-faults");
	assert_null(tracer_counters_name(group, 3));
}

static void other_threads_count_only_when_inherited(void **state)
{
	TRACER_OPTS(tracer_counters_opts, alone_opts, .enabled = true);
	TRACER_OPTS(tracer_counters_opts, family_opts, .enabled = true, .inherit = true);
	struct tracer_counters *alone, *family;
	pthread_t thread;

	need_plain_build();
	alone = open_group("page-faults", &alone_opts);
	family = open_group("page-faults", &family_opts);
	pthread_create(&thread, NULL, touch_pages, (void *)2000);
	pthread_join(thread, NULL);
	assert_in_range(first_value(alone), 0, 200);
	assert_in_range(first_value(family), 2000, 2200);
}

static void the_default_set_follows_the_machine(void **state)
{
	struct tracer_counters *group = open_group(NULL, NULL);
	struct tracer_error error;
	bool has_pmu = !tracer_counters_check("cycles,instructions", &error);

	assert_true(!strncmp(tracer_counters_name(group, 0), "cycles", 6) == has_pmu);
	if (has_pmu)
		return;
	assert_int_equal(error.code, EOPNOTSUPP);
	assert_contains(error.cause, "no hardware counters");
	assert_contains(error.remedy, "page-faults");
}

/* Writes what an ordinary user gets for @list: the first counter's name, or the refusal. */
static const char *as_nobody(const char *level, const char *list)
{
	const char *path = temp_path("answer");
	int status = -1;

	write_file("/proc/sys/kernel/perf_event_paranoid", level, strlen(level));
	unlink(path);
	if (!fork()) {
		struct tracer_counters *group = NULL;
		struct tracer_error error = { 0 };
		const char *answer;

		if (!setuid(NOBODY) && !tracer_counters_check(list, &error))
			group = tracer_counters_open(list, NULL, NULL);
		answer = group ? tracer_counters_name(group, 0)
			       : format("%s; %s", error.cause, error.remedy);
		write_file(path, answer, strlen(answer));
		_exit(0);
	}
	wait(&status);
	assert_int_equal(status, 0);
	return read_file(path, NULL);
}

static void an_ordinary_user_gets_what_the_kernel_allows_or_the_reason(void **state)
{
	const char *before;

	need_guest();
	before = read_file("/proc/sys/kernel/perf_event_paranoid", NULL);
	assert_string_equal(as_nobody("1", "page-faults"), "page-faults");
	assert_string_equal(as_nobody("2", "page-faults"), "page-faults:u");
	assert_lacks(as_nobody("2", NULL), "not allowed");
	assert_contains(as_nobody("2", "context-switches"), "perf_event_paranoid is 2");
	assert_contains(as_nobody("2", "page-faults:k"), "kernel.perf_event_paranoid=1");
	write_file("/proc/sys/kernel/perf_event_paranoid", before, strlen(before));
}

static void spin(uint64_t laps)
{
	for (volatile uint64_t i = 0; i < laps; i++)
		;
}

static void need_exact_pmu(void)
{
	if (!in_guest() || tracer_counters_check("instructions:u", NULL))
		skip_because("needs a guest with an exact PMU");
}

static void groups_that_share_the_pmu_are_scaled_and_flagged(void **state)
{
	TRACER_OPTS(tracer_counters_opts, opts, .enabled = true);
	struct tracer_counters *groups[12];
	struct tracer_count count;
	uint64_t exact;

	need_exact_pmu();
	groups[0] = open_group("instructions:u", &opts);
	spin(1000000);
	exact = 30 * first_value(groups[0]);
	for (size_t i = 1; i < ARRAY_SIZE(groups); i++)
		groups[i] = open_group("instructions:u", &opts);
	tracer_counters_reset(groups[0]);
	spin(30000000);
	assert_int_equal(tracer_counters_read(groups[0], &count, 1), 1);
	assert_int_equal(count.flags, TRACER_COUNT_SCALED);
	assert_true(count.raw < exact * 3 / 4);
	assert_in_range(count.value, exact * 9 / 10, exact * 11 / 10);
}

static void a_group_too_large_for_the_pmu_is_refused(void **state)
{
	struct tracer_error error;

	need_exact_pmu();
	assert_int_equal(
		tracer_counters_check("r8,r08,r008,r0008,r8:u,r08:u,r008:u,r0008:u", &error),
		-ENOSPC);
	assert_contains(error.remedy, "fewer");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_group_counts_only_while_enabled_and_since_its_reset),
		TEST(other_threads_count_only_when_inherited),
		TEST(the_default_set_follows_the_machine),
		TEST(an_ordinary_user_gets_what_the_kernel_allows_or_the_reason),
		TEST(groups_that_share_the_pmu_are_scaled_and_flagged),
		TEST(a_group_too_large_for_the_pmu_is_refused),
	};

	return RUN_TESTS(tests);
}
