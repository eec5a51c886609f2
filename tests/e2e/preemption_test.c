// SPDX-License-Identifier: BSD-2-Clause
/* Programs that are preempted at any point: counts stay exact, and nothing is said to be lost. */
#include <string.h>

#include "lib/trace.h"

#define TASKS 16

struct tally {
	uint64_t requests, inners, jobs, incomplete;
	uint64_t foreign_values; /* jobs that have another thread's argument */
	uint64_t lifecycle[TRACER_FLUSH];
	uint64_t preemptions;
	uint64_t long_blocks, lost_stacks;
};

static void count_switch(struct tally *tally, const struct tracer_sched *sched)
{
	tally->preemptions += sched->kind == TRACER_SCHED_PREEMPTED;
	if (sched->off_cpu.blocked_ns < 2 * NS_PER_MS)
		return;
	tally->long_blocks++;
	tally->lost_stacks += !sched->kernel_stack;
}

static int count_event(const struct tracer_event *event, void *ctx)
{
	struct tally *tally = ctx;

	if (event->kind == TRACER_KIND_LIFECYCLE && event->lifecycle->kind < TRACER_FLUSH)
		tally->lifecycle[event->lifecycle->kind]++;
	if (event->kind == TRACER_KIND_SCHED)
		count_switch(tally, event->sched);
	if (event->kind != TRACER_KIND_SPAN_END)
		return 0;
	tally->incomplete += event->span->status != TRACER_SPAN_COMPLETE;
	tally->requests += !strcmp(event->name, "request");
	tally->inners += !strcmp(event->name, "inner");
	if (!strcmp(event->name, "job")) {
		tally->jobs++;
		tally->foreign_values +=
			!event->nr_fields || event->fields[0].i64 != event->thread->tid;
	}
	return 0;
}

/* The ring holds the whole run, so the consumer need not keep up. */
static struct tally run_crowd(const char *scenario, uint64_t count)
{
	struct process *target;
	struct tally tally = { 0 };
	struct trace *trace;

	need_root();
	target = target_start("crowd", ARGV(scenario, format("%d", TASKS), format("%lu", count)));
	trace = trace_run(target, TRACE_OPTS(.fn = count_event, .ctx = &tally,
					     .attach = { .counters = "minor-faults,page-faults",
							 .usdts = ARGV("app:job"),
							 .buffer_bytes = 128 * MIB }));
	assert_int_equal(trace->nr_gaps, 0);
	assert_int_equal(tally.incomplete, 0);
	assert_int_equal(tally.requests, TASKS * count);
	assert_int_equal(tally.inners, TASKS * count);
	assert_true(tally.preemptions > 0);
	return tally;
}

static void preempted_probes_arrive_exactly(void **state)
{
	const uint64_t count = in_guest() ? 100 : 3000;
	struct tally tally = run_crowd("probes", count);

	assert_int_equal(tally.jobs, TASKS * count);
	assert_int_equal(tally.foreign_values, 0);
}

static void preempted_exits_lose_nothing(void **state)
{
	const uint64_t count = in_guest() ? 25 : 200;
	struct tally tally = run_crowd("exits", count);

	/* With the first thread, and the one that preempts. */
	assert_int_equal(tally.lifecycle[TRACER_THREAD_START], TASKS * (count + 1) + 2);
	assert_int_equal(tally.lifecycle[TRACER_THREAD_EXIT], TASKS * (count + 1) + 2);
}

static void preempted_forks_and_execs_are_all_followed(void **state)
{
	const uint64_t count = in_guest() ? 4 : 40;
	struct tally tally = run_crowd("forks", count);

	assert_int_equal(tally.lifecycle[TRACER_FORK_CHILD], TASKS * count);
	assert_int_equal(tally.lifecycle[TRACER_EXEC], TASKS * count / 2);
	assert_int_equal(tally.lifecycle[TRACER_THREAD_EXIT], TASKS * (count + 1) + 2);
}

/* The old buffer cannot be read there, which is no sign of a consumer that has fallen behind. */
static void blocks_in_an_exec_keep_their_stacks(void **state)
{
	struct tally tally = run_crowd("forks", in_guest() ? 2 : 12);

	assert_true(tally.long_blocks > 0);
	assert_int_equal(tally.lost_stacks, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(preempted_probes_arrive_exactly),
		TEST(preempted_exits_lose_nothing),
		TEST(preempted_forks_and_execs_are_all_followed),
		TEST(blocks_in_an_exec_keep_their_stacks),
	};

	return RUN_TESTS(tests);
}
