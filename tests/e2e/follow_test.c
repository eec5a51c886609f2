// SPDX-License-Identifier: BSD-2-Clause
/* Which threads, processes and objects a trace covers as they come and go. */
#include <errno.h>
#include <string.h>

#include "lib/trace.h"

#define WORK(who) "begin work who='" who "'\nend work who='" who "'\n"

static const struct seen *lifecycle_in(const struct trace *trace, const char *kind, pid_t pid)
{
	const char *text = format("lifecycle %s", kind);
	const struct seen *seen = NULL;

	do
		seen = trace_next(trace, seen, text);
	while (seen && seen->pid != pid);
	if (!seen)
		FAIL("no %s in process %d", kind, pid);
	return seen;
}

/* The mark is still in the parent's buffer at the fork, and so in the child's copy too. */
static void forked_children_are_followed(void **state)
{
	struct process *target = target_start("family", ARGV("forks"));
	struct trace *trace = trace_run(target, NULL);
	pid_t child = process_number(target, "child");

	assert_trace(trace, target->pid, "mark before-fork\n" WORK("parent"));
	assert_trace(trace, child, WORK("child"));
	assert_trace(trace, lifecycle_in(trace, "fork_parent", child)->lifecycle.value,
		     WORK("grandchild"));
	assert_int_equal(lifecycle_in(trace, "fork_parent", target->pid)->lifecycle.value, child);
	assert_int_equal(lifecycle_in(trace, "fork_child", child)->lifecycle.value, target->pid);
}

static void an_exec_is_followed(void **state)
{
	struct process *target = target_start("family", ARGV("execs"));
	struct trace *trace = trace_run(target, NULL);

	assert_trace(trace, 0, WORK("before-exec") WORK("after-exec"));
	lifecycle_in(trace, "exec", target->pid);
}

/* Neither the shell nor the first program tells which files with probes will come. */
static void a_launched_command_is_traced_from_its_first_instruction(void **state)
{
	const char *script = format("%s works first; %s late %s; exit 5", target_path("family"),
				    target_path("plugins"), target_path("libplugin.so"));
	json_t *summary;

	copy_file("/bin/sh", temp_path("sh"));
	summary =
		cli_launch(NO_ARGS, ARGV(temp_path("sh"), "-c", format("exec <&-; %s", script)), 5);
	assert_int_equal(json_int(summary, "spans/work/count"), 1);
	assert_int_equal(json_int(summary, "spans/plugin/count"), 1);
	assert_int_equal(json_int(summary, "lost_events"), 0);
}

static void threads_are_seen_after_the_first_has_exited(void **state)
{
	struct process *before = target_start("threads", ARGV("orphans", "before"));
	struct process *after, *cli;
	json_t *summary;

	/* Another file, so that neither process gains by how the other is attached. */
	copy_file(target_path("threads"), temp_path("copy"));
	after = target_start("copy", ARGV("orphans", "after"));
	cli = cli_attach(before, ARGV("-p", after->pid_text, "-e", "minor-faults"));
	target_step(after);
	assert_exits(before, 0);
	assert_exits(after, 0);
	summary = cli_json(cli);
	assert_int_equal(json_int(summary, "spans/job/count"), 2 * 101);
	assert_int_equal(json_int(summary, "spans/step/count"), 2 * 101);
	assert_int_equal(json_int(summary, "lost_events"), 0);
}

/* A third process runs the same file, and even passes the same probes for another tracer. */
static void several_targets_are_traced_and_no_other_process(void **state)
{
	struct process *first = target_start("spans", ARGV("1", "100"));
	struct process *second = target_start("spans", ARGV("2", "1000"));
	struct process *other = target_start("spans", ARGV("1", "7"));
	struct process *ours = cli_attach(first, ARGV("-p", second->pid_text));
	struct trace *theirs = trace_start(other, NULL);
	json_t *summary;

	target_step(other);
	assert_exits(first, 0);
	target_step(other);
	assert_exits(second, 0);
	summary = cli_json(ours);
	assert_int_equal(json_int(summary, "spans/batch/count"), 3);
	assert_int_equal(json_int(summary, "spans/inner/count"), 2100);
	assert_int_equal(trace_count(trace_stop(theirs), "end inner"), 14);
	for (size_t i = 0; i < theirs->nr_events; i++)
		assert_true(!theirs->events[i].pid || theirs->events[i].pid == other->pid);
}

static int count_inner(const struct tracer_event *event, void *count)
{
	*(uint64_t *)count +=
		!strcmp(event->name, "inner") && event->span->status == TRACER_SPAN_COMPLETE;
	return 0;
}

/* The first keeps its probes that are filtered by PID, and must not take their twins too. */
static void a_target_can_be_added_and_outlive_the_first(void **state)
{
	struct process *first = target_start("spans", ARGV("2", "100"));
	struct process *second = target_start("spans", ARGV("1", "1000"));
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = count_inner);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	TRACER_OPTS(tracer_attach_opts, attach, .pids = &first->pid, .nr_pids = 1,
		    .max_overhead = TRACER_NO_BUDGET);
	struct tracer_cursor *cursor;
	uint64_t count = 0;

	need_root();
	cursor = tracer_cursor_attach(&attach, &opts, NULL);
	assert_non_null(cursor);
	target_step(second);
	assert_int_equal(tracer_cursor_add_target(cursor, INT32_MAX, NULL), -ESRCH);
	assert_int_equal(tracer_cursor_add_target(cursor, second->pid, NULL), 0);
	target_step(first);
	assert_exits(first, 0);
	assert_true(tracer_cursor_poll(cursor, &count, 0) >= 0);
	target_step(second);
	assert_exits(second, 0);
	while (!tracer_cursor_done(cursor) && tracer_cursor_poll(cursor, &count, 0) >= 0)
		tracer_cursor_wait(cursor, 20);
	tracer_cursor_free(cursor);
	assert_int_equal(count, 2 * 100 + 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(forked_children_are_followed),
		TEST(an_exec_is_followed),
		TEST(a_launched_command_is_traced_from_its_first_instruction),
		TEST(threads_are_seen_after_the_first_has_exited),
		TEST(several_targets_are_traced_and_no_other_process),
		TEST(a_target_can_be_added_and_outlive_the_first),
	};

	return RUN_TESTS(tests);
}
