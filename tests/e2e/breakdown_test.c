// SPDX-License-Identifier: BSD-2-Clause
/* What the scheduler did to a span: how long, why, behind whom and where, as the kernel has it. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/blocks.h"

#define SHARED_SPANS 9

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static void assert_median_near_one(double *ratios, size_t count, const char *what)
{
	qsort(ratios, count, sizeof(*ratios), by_value);
	if (fabs(ratios[count / 2] - 1) > 0.05)
		FAIL("%s is %.3f times the kernel's (from %.3f to %.3f)", what, ratios[count / 2],
		     ratios[0], ratios[count - 1]);
}

/* By the median: the thread's clock leaves out the time that a hypervisor now and then takes. */
static void the_breakdown_agrees_with_the_kernel(void **state)
{
	struct process *target = target_start("waits", ARGV("share", format("%d", SHARED_SPANS)));
	struct trace *trace = trace_run(target, NULL);
	double on_cpu[SHARED_SPANS], run_queue[SHARED_SPANS];
	const struct seen *end = NULL;

	for (size_t i = 0; i < SHARED_SPANS; i++) {
		char *figures = strchr(process_expect(target, "figures"), ' ');

		end = trace_next(trace, end, "end shared");
		assert_non_null(end);
		on_cpu[i] = (double)end->span.on_cpu_ns / strtod(figures, &figures);
		run_queue[i] = (double)end->off_cpu.run_queue_ns / strtod(figures, NULL);
		assert_int_equal(end->span.on_cpu_ns + end->off_cpu.run_queue_ns +
					 end->off_cpu.blocked_ns + end->off_cpu.unknown_ns,
				 end->span.dur_ns);
	}
	assert_median_near_one(on_cpu, SHARED_SPANS, "time on the CPU");
	assert_median_near_one(run_queue, SHARED_SPANS, "time waiting for a CPU");
}

static uint64_t waker;

static void trace_each_kind(struct blocks *blocks)
{
	struct process *target = target_start("waits", ARGV("kinds"));

	trace_run(target, TRACE_OPTS(.fn = keep_blocks, .ctx = blocks));
	waker = process_number(target, "waker");
}

static void blocks_have_their_reason_waker_and_stacks(void **state)
{
	static const struct {
		const char *function;
		const char *in_kernel;
		enum tracer_wait wait;
		bool cut;
	} expected[] = {
		{ "in_sleep", "nanosleep", TRACER_WAIT_SLEEP, false },
		{ "in_read", "pipe_read", TRACER_WAIT_IO, false },
		{ "in_futex", "futex", TRACER_WAIT_FUTEX, false },
		{ "in_broken_frame", "nanosleep", TRACER_WAIT_SLEEP, true },
	};
	const struct blocks *blocks = blocks_of(trace_each_kind);

	assert_int_equal(blocks->size, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		const struct block *block = &blocks->items[i];
		bool by_timer = expected[i].wait == TRACER_WAIT_SLEEP;

		assert_string_equal(block->span, expected[i].function);
		assert_int_equal(block->sched.wait, expected[i].wait);
		assert_int_equal(block->sched.waker.tid, by_timer ? 0 : waker);
		assert_string_equal(block->sched.waker.name, by_timer ? "" : "waker");
		assert_contains(block->kernel, expected[i].in_kernel);
		assert_contains(block->user, format("%s%s", expected[i].function,
						    expected[i].cut ? "" : "\nkinds\nmain"));
		assert_int_equal(block->sched.user_stack_cut, expected[i].cut);
	}
}

static void remove_cgroup(void *path)
{
	rmdir(path);
}

static void throttling_is_ranked_first(void **state)
{
	static char cgroup[] = "/sys/fs/cgroup/planted";
	const char *file = temp_path("trace");
	struct process *target, *cli;
	json_t *json;

	need_guest();
	write_file("/sys/fs/cgroup/cgroup.subtree_control", "+cpu", 4);
	assert_int_equal(mkdir(test_defer(remove_cgroup, cgroup), 0700), 0);
	target = target_start("planted", ARGV("throttle", "500", "100000", cgroup));
	write_file(format("%s/cgroup.procs", cgroup), target->pid_text, strlen(target->pid_text));
	cli = cli_attach(target, ARGV("-e", "none", "-o", file));
	target_step(target);
	cli_stop(cli);
	json = cli_json(cli_start(ARGV("explain", file, "request", "--json")));
	assert_string_equal(json_text(json, "causes/0/state"), "throttled");
	assert_string_equal(json_text(json, "causes/0/kind"), "run_queue");
	assert_contains(json_text(json, "causes/0/text"), "cgroup");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_breakdown_agrees_with_the_kernel),
		TEST(blocks_have_their_reason_waker_and_stacks),
		TEST(throttling_is_ranked_first),
	};

	return RUN_TESTS(tests);
}
