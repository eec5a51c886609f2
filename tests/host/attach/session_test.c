// SPDX-License-Identifier: BSD-2-Clause
/* What a live trace follows and how the tracer runs, beyond what the guests have time for. */
#include <string.h>
#include <sys/resource.h>

#include "lib/trace.h"

static void no_follow_leaves_children_out(void **state)
{
	struct process *target = target_start("family", ARGV("forks"));

	assert_trace(trace_run(target, TRACE_OPTS(.attach.no_follow = true)), 0,
		     "mark before-fork\nbegin work who='parent'\nend work who='parent'\n");
}

static void a_spawned_program_is_followed(void **state)
{
	const char *other = temp_path("other");
	struct process *target;
	struct trace *trace;

	copy_file(target_path("plugins"), other);
	target = target_start(
		"family", ARGV("spawns", other, "late", target_path("libplugin.so"), "waiting"));
	trace = trace_run(target, NULL);
	assert_int_not_equal(trace_one(trace, "end plugin who='late'")->pid, target->pid);
}

static void a_library_that_is_loaded_later_is_traced(void **state)
{
	struct process *target =
		target_start("plugins", ARGV("late", target_path("libplugin.so"), "waiting"));
	struct trace *trace = trace_start(target, NULL);

	target_step(target);
	assert_exits(target, 0);
	assert_int_equal(trace_one(trace_finish(trace), "end plugin who='late'")->span.status,
			 TRACER_SPAN_COMPLETE);
}

static void thousands_of_short_lived_threads_are_all_seen(void **state)
{
	uint64_t rounds = 500;
	struct process *target = target_start("threads", ARGV("brief", format("%lu", rounds)));
	struct trace *trace = trace_run(target, NULL);

	assert_int_equal(trace->nr_gaps, 0);
	assert_int_equal(trace_count(trace, "begin job"), 10 * rounds);
	assert_int_equal(trace_count(trace, "lifecycle thread_exit"), 10 * rounds + 1);
	assert_int_equal(trace_count(trace, "end "), 20 * rounds);
	assert_null(strchr(trace_text(trace, 0), '('));
}

static void ctrl_c_takes_the_events_that_are_still_in_buffers(void **state)
{
	struct process *target = target_start("threads", ARGV("spins"));
	struct process *cli = cli_attach(target, NO_ARGS);

	target_step(target);
	assert_int_equal(json_int(cli_stop(cli), "marks/before-spin/count"), 10);
	assert_exits(target, 0);
}

static void the_tracer_raises_its_own_priority(void **state)
{
	struct process *cli = cli_attach(target_start("spans", ARGV("1", "1")), NO_ARGS);

	assert_int_equal(getpriority(PRIO_PROCESS, cli->pid), -20);
	assert_lacks(process_err(cli), "priority");
}

/* These variables are all that sudo leaves to say who ran it. */
static void under_sudo_a_command_runs_as_the_invoking_user(void **state)
{
	const char *script = format("id -u; id -G; grep CapEff /proc/self/status; %s works x",
				    target_path("family"));
	struct process *cli;

	need_root();
	copy_file("/bin/sh", temp_path("sh"));
	cli = process_start(ARGV("env", "SUDO_UID=65534", "SUDO_GID=65534", "SUDO_USER=nobody",
				 build_path("tracer"), "--json", "--summary", temp_path("summary"),
				 "--", temp_path("sh"), "-c", script));
	assert_exits(cli, 0);
	assert_string_equal(process_out(cli), "65534\n65534\nCapEff:\t0000000000000000\n");
	assert_int_equal(
		json_int(json_parse(read_file(temp_path("summary"), NULL)), "spans/work/count"), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(no_follow_leaves_children_out),
		TEST(a_spawned_program_is_followed),
		TEST(a_library_that_is_loaded_later_is_traced),
		TEST(thousands_of_short_lived_threads_are_all_seen),
		TEST(ctrl_c_takes_the_events_that_are_still_in_buffers),
		TEST(the_tracer_raises_its_own_priority),
		TEST(under_sudo_a_command_runs_as_the_invoking_user),
	};

	return RUN_TESTS(tests);
}
