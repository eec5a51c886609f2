// SPDX-License-Identifier: BSD-2-Clause
/* What the scheduler did to a span: how long, why, behind whom and where, as the kernel has it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/blocks.h"

#define SHARED_SPANS 15
/*
 * The scheduler reads its clock a moment before the tracepoint of a switch, and starts a wait for a
 * CPU a moment after that of the wake-up. This is a twentieth of the least that each part lasts.
 */
#define SWITCH_SLACK_NS ((int64_t)NS_PER_MS)

/* In the order of the workload's fields. */
enum part {
	WALL,
	ON_CPU,
	RUN_QUEUE,
	BLOCKED,
	NR_PARTS
};

/*
 * A hypervisor may stop the CPU in one of those moments, and a kernel may skip a tracepoint. That
 * spoils a few spans, in either direction, so no part may be off in one direction in most of them.
 */
static void the_breakdown_agrees_with_the_kernel(void **state)
{
	struct process *target = target_start("waits", ARGV("share", format("%d", SHARED_SPANS)));
	struct trace *trace = trace_run(target, NULL);
	size_t too_short[NR_PARTS] = { 0 }, too_long[NR_PARTS] = { 0 };

	assert_int_equal(trace_count(trace, "end shared"), SHARED_SPANS);
	for (const struct seen *end = NULL; (end = trace_next(trace, end, "end shared"));) {
		const struct seen *least = trace_next(trace, end, "event least");
		const struct seen *most = trace_next(trace, end, "event most");
		const int64_t ns[] = { end->span.dur_ns, end->span.on_cpu_ns,
				       end->off_cpu.run_queue_ns, end->off_cpu.blocked_ns };

		printf("%s\ntraced wall=%ld on_cpu=%ld run_queue=%ld blocked=%ld\n%s\n",
		       least->text, ns[WALL], ns[ON_CPU], ns[RUN_QUEUE], ns[BLOCKED], most->text);
		/* Each end is within a microsecond of the clock. */
		assert_in_range(ns[WALL], least->fields[WALL].i64 - 2 * NS_PER_US,
				most->fields[WALL].i64 + 2 * NS_PER_US);
		for (int part = ON_CPU; part < NR_PARTS; part++) {
			too_short[part] += ns[part] < least->fields[part].i64 - SWITCH_SLACK_NS;
			too_long[part] += ns[part] > most->fields[part].i64 + SWITCH_SLACK_NS;
		}
	}
	for (int part = ON_CPU; part < NR_PARTS; part++) {
		assert_in_range(too_short[part], 0, SHARED_SPANS / 2);
		assert_in_range(too_long[part], 0, SHARED_SPANS / 2);
	}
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
