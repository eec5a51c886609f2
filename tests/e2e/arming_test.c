// SPDX-License-Identifier: BSD-2-Clause
/* Probes that attach and yet cannot fire, or would do harm: mended, avoided, or told of. */
#include <signal.h>
#include <string.h>

#include "lib/e2e.h"

static void a_mover_is_unharmed_beside_a_target_that_may_fork(void **state)
{
	struct process *target = target_start("mover", ARGV("none"));
	struct process *cli = cli_attach(target, NO_ARGS);
	struct process *mover = target_start("mover", ARGV("all"));

	target_step(mover);
	assert_exits(mover, 0);
	target_step(target);
	assert_int_equal(json_int(cli_stop(cli), "spans/request/count"), 100);
}

/* With so many targets, probes would be for every process that maps the file. */
static void a_file_whose_code_was_moved_is_probed_only_in_the_targets(void **state)
{
	struct process *target = target_start("mover", ARGV("part")), *cli, *mover;
	const char *const *others = NO_ARGS;
	json_t *summary;

	for (int i = 0; i < 8; i++)
		others = argv_join(others,
				   ARGV("-p", target_start("spans", ARGV("1", "1"))->pid_text));
	cli = cli_attach(target, argv_join(others, ARGV("-e", "none")));
	mover = target_start("mover", ARGV("all"));
	target_step(mover);
	assert_exits(mover, 0);
	target_step(target);
	summary = cli_stop(cli);
	assert_contains(process_err(cli), "not filtered by PID");
	assert_contains(process_err(cli), format("process %d has moved code of", target->pid));
	assert_int_equal(json_int(summary, "spans/request/count"), 100);
	assert_true(json_is_true(json_at(summary, "spans/request/partial")));
}

static void a_target_that_moved_all_its_code_is_refused(void **state)
{
	struct process *target = target_start("mover", ARGV("all")), *cli;

	need_root();
	cli = cli_start(ARGV("-p", target->pid_text));
	assert_exits(cli, 1);
	assert_contains(process_err(cli), "has moved all the code of");
}

static void code_that_the_kernel_will_not_probe_is_reported(void **state)
{
	struct process *target = target_start("mover", ARGV("shared"));
	struct process *cli = cli_attach(target, NO_ARGS);

	target_step(target);
	cli_stop(cli);
	assert_contains(process_err(cli), "the kernel put no probe in process");
	assert_lacks(process_err(cli), "idle");
}

static void only_a_process_that_did_not_run_is_called_idle(void **state)
{
	struct process *target = target_start("foreign", ARGV("requests", "1", "0"));
	struct process *asleep, *unreached, *absent;

	for (uint64_t deadline_ns = test_deadline_ns();
	     !strstr(read_file(format("/proc/%d/stat", target->pid), NULL), ") S ");)
		test_retry(deadline_ns, "the target to block");
	asleep = cli_attach(target, ARGV("--usdt", "app:step"));
	cli_stop(asleep);
	assert_contains(process_err(asleep), "the process was idle");
	unreached = cli_attach(target, ARGV("--usdt", "app:step"));
	absent = cli_attach(target, ARGV("--usdt", "elsewhere:later"));
	target_step(target);
	cli_stop(unreached);
	cli_stop(absent);
	assert_contains(process_err(unreached), "though the process ran: it reached none");
	assert_contains(process_err(absent), "though the process ran: probes were off");
}

/* The launched one stays where it is. The other, which is not traced, copies the breakpoints. */
static void the_first_stray_trap_ends_the_trace(void **state)
{
	struct process *cli, *mover;

	need_root();
	cli = cli_start(ARGV("--", target_path("mover"), "none"));
	process_expect(cli, "ready");
	mover = target_start("mover", ARGV("all"));
	assert_exits(mover, 128 + SIGTRAP);
	process_expect_err(
		cli, format("process %d (mover) got SIGTRAP because of this trace", mover->pid));
	process_expect_err(cli, "the trace has ended");
	assert_exits(target_start("mover", ARGV("all")), 0);
	assert_exits(cli, 0);
}

static void a_launched_mover_is_told_what_happened(void **state)
{
	struct process *cli;

	need_root();
	cli = cli_start(ARGV("--", target_path("mover"), "all"));
	assert_exits(cli, 128 + SIGTRAP);
	assert_contains(process_err(cli), "(mover) got SIGTRAP because of this trace");
}

static void semaphores_that_share_a_page_with_relro_are_raised_at_launch(void **state)
{
	const char *summary = temp_path("summary.json");
	struct process *cli;
	json_t *json;

	need_root();
	cli = cli_start(ARGV("--json", "--summary", summary, "--usdt", "app:job,app:astray", "--",
			     target_path("guarded")));
	assert_exits(cli, 0);
	json = json_parse(read_file(summary, NULL));
	assert_int_equal(json_int(json, "spans/job/count"), 100);
	assert_true(json_is_false(json_at(json, "spans/job/partial")));
	assert_contains(process_err(cli), "app:astray cannot be armed");
}

static void semaphores_that_are_raised_late_are_partial_and_come_down(void **state)
{
	struct process *target = target_start("guarded", ARGV("again"));
	struct process *cli = cli_attach(target, ARGV("--usdt", "app:job"));
	json_t *summary;

	target_step(target);
	process_expect_err(cli, "before the semaphores of");
	process_send(target, "go");
	assert_true(process_number(target, "active"));
	process_expect(target, "done");
	summary = cli_stop(cli);
	assert_true(json_int(summary, "spans/job/count") >= 100);
	assert_true(json_is_true(json_at(summary, "spans/job/partial")));
	target_await_release(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_mover_is_unharmed_beside_a_target_that_may_fork),
		TEST(a_file_whose_code_was_moved_is_probed_only_in_the_targets),
		TEST(a_target_that_moved_all_its_code_is_refused),
		TEST(code_that_the_kernel_will_not_probe_is_reported),
		TEST(only_a_process_that_did_not_run_is_called_idle),
		TEST(the_first_stray_trap_ends_the_trace),
		TEST(a_launched_mover_is_told_what_happened),
		TEST(semaphores_that_share_a_page_with_relro_are_raised_at_launch),
		TEST(semaphores_that_are_raised_late_are_partial_and_come_down),
	};

	return RUN_TESTS(tests);
}
