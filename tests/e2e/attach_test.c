// SPDX-License-Identifier: BSD-2-Clause
/* Attaching where the target or the tracer is confined, and leaving nothing behind. */
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/e2e.h"

/* Until /proc is mounted anew, a shell in a new PID namespace can read its id outside. */
#define SAY_OUTER_PID "read -r pid _ </proc/self/stat; echo outer $pid; "

static void check_spans(struct process *cli, struct process *target)
{
	json_t *summary;

	assert_exits(target, 0);
	summary = cli_json(cli);
	assert_int_equal(json_int(summary, "spans/batch/count"), 2);
	assert_int_equal(json_int(summary, "spans/inner/count"), 200);
	assert_int_equal(json_int(summary, "lost_events"), 0);
}

/* Its executable is at a path that exists nowhere else. */
static void a_target_in_a_container_is_attached_by_its_host_pid(void **state)
{
	static const char script[] = SAY_OUTER_PID
		"mkdir $0; mount -t tmpfs none $0; cd $0; cp $1 app; mkdir proc; "
		"mount -t proc proc proc; for folder in lib lib64 usr; do "
		"if [ -e /$folder ]; then mkdir $folder; "
		"mount -o bind,ro /$folder $folder; fi; done; exec chroot . /app 2 100";
	struct process *container, inside = { 0 };

	need_root();
	container = process_start(ARGV("unshare", "-m", "-p", "-f", "sh", "-ec", script,
				       temp_path("root"), target_path("spans")));
	inside.pid_text = format("%lu", process_number(container, "outer"));
	process_expect(container, "ready");
	check_spans(cli_attach(&inside, NO_ARGS), container);
}

static void a_tracer_in_a_pid_namespace_sees_the_scheduler_too(void **state)
{
	/* The namespace lives as long as its first process. */
	static const char script[] =
		SAY_OUTER_PID "mount -t proc proc /proc; exec 3<&0; $0 naps <&3 & "
			      "echo inner $! >&2; wait; exec sleep 1000";
	const char *outer, *inner;
	struct process *pod, *cli;
	json_t *nap;

	need_root();
	pod = process_start(
		ARGV("unshare", "-m", "-p", "-f", "sh", "-ec", script, target_path("threads")));
	outer = format("%lu", process_number(pod, "outer"));
	inner = process_expect_err(pod, "inner ") + sizeof("inner");
	process_expect(pod, "ready");
	cli = process_start(ARGV("nsenter", "-t", outer, "-m", "-p", build_path("tracer"), "-p",
				 inner, "--json"));
	process_expect_err(cli, "attached");
	process_send(pod, "go");
	nap = json_at(cli_json(cli), "spans/nap");
	assert_int_equal(json_int(nap, "count"), 5);
	/* The kernel may have missed a switch, but not those of all five. */
	assert_in_range(json_int(nap, "blocked_ns"), 9 * NS_PER_MS, json_int(nap, "wall_ns/total"));
}

static void a_binary_that_was_deleted_and_replaced_is_still_the_one_traced(void **state)
{
	struct process *target = target_start("spans", ARGV("2", "100"));

	assert_int_equal(unlink(target->name), 0);
	copy_file(target_path("macros"), target->name);
	check_spans(cli_attach(target, NO_ARGS), target);
}

static void the_target_is_released_after_a_detach_and_after_sigkill(void **state)
{
	static const int signals[] = { SIGTERM, SIGKILL };
	struct process *target = target_start("spans", ARGV("1", "100"));

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		struct process *cli = cli_attach(target, NO_ARGS);

		process_send(target, "go");
		assert_int_equal(process_number(target, "active"), 1);
		assert_true(target_patched(target));
		process_signal(cli, signals[i]);
		assert_exits(cli, signals[i] == SIGKILL ? 128 + SIGKILL : 0);
		target_await_release(target);
	}
	assert_exits(target, 0);
}

static int limit_files(void *unused)
{
	return setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1024, 1024 });
}

/* Without uprobe_multi each probe takes a tenth of a second to close, so the end is not awaited. */
static void hundreds_of_probes_fit_in_1024_descriptors(void **state)
{
	struct process *target = target_start("sites", NO_ARGS), *cli;
	uint64_t deadline_ns;
	json_t *summary;

	need_root();
	cli = process_start_with(
		ARGV(build_path("tracer"), "-p", target->pid_text, "--json", "-e", "minor-faults"),
		limit_files, NULL);
	process_expect_err(cli, "attached");
	target_step(target);
	process_signal(cli, SIGINT);
	for (deadline_ns = test_deadline_ns(); !(summary = json_loads(process_out(cli), 0, NULL));)
		test_retry(deadline_ns, "the summary");
	json_decref(summary);
	summary = json_parse(process_out(cli));
	assert_int_equal(json_array_size(json_at(summary, "spans")), 300);
	for (int site = 100; site < 400; site++) {
		json_t *span = json_at(summary, format("spans/site-%d", site));

		assert_int_equal(json_int(span, "count"), 1);
		if (!json_int(span, "unknown_ns"))
			assert_int_equal(json_int(span, "counters/minor-faults/spans"), 1);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_target_in_a_container_is_attached_by_its_host_pid),
		TEST(a_tracer_in_a_pid_namespace_sees_the_scheduler_too),
		TEST(a_binary_that_was_deleted_and_replaced_is_still_the_one_traced),
		TEST(the_target_is_released_after_a_detach_and_after_sigkill),
		TEST(hundreds_of_probes_fit_in_1024_descriptors),
	};

	return RUN_TESTS(tests);
}
