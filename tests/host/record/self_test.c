// SPDX-License-Identifier: BSD-2-Clause
/* A program that records itself: TRACER_OUTPUT, and starting, flushing and stopping from code. */
#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/macros.h"
#include "lib/recorded.h"

#define NOBODY 65534
#define OUT temp_path("out")

/* Starts a workload in the test's folder, with TRACER_OUTPUT set to @output. */
static struct process *start(const char *output, const char *name, const char *const *args)
{
	return process_start(argv_join(ARGV("env", "-C", temp_path(""),
					    format("TRACER_OUTPUT=%s", output), target_path(name)),
				       args));
}

static struct process *run(const char *output, const char *name, const char *const *args)
{
	struct process *process = start(output, name, args);

	assert_exits(process, 0);
	return process;
}

static size_t count_files(const char *pattern)
{
	glob_t found = { 0 };
	size_t count;

	glob(temp_path(pattern), 0, NULL, &found);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

static void every_macro_is_recorded_privately_with_no_kernel_figures(void **state)
{
	struct process *target;
	struct trace *trace;
	struct stat status;
	json_t *report;

	write_file(OUT, "an older run", 12);
	target = run(OUT, "macros", NO_ARGS);
	trace = recorded_whole(OUT);
	assert_trace(trace, target->pid, MACROS_TEXT);
	assert_string_equal(process_err(target), "");
	assert_ptr_equal(trace_one(trace, "lifecycle tracing_start"), trace->events);
	assert_ptr_equal(trace_one(trace, "lifecycle tracing_stop"),
			 &trace->events[trace->nr_events - 1]);
	assert_true(!stat(OUT, &status) && (status.st_mode & 0777) == 0600);
	assert_string_equal(read_file(temp_path("out.old"), NULL), "an older run");

	report = cli_json(cli_run(ARGV("report", "--json", OUT)));
	assert_int_equal(json_int(report, "spans/request/count"), 1);
	assert_true(json_is_null(json_at(report, "spans/request/on_cpu_ns")));
}

static void threads_are_counted_exactly_and_each_flush_is_an_event(void **state)
{
	json_t *report;

	run(OUT, "spans", ARGV("8", "100000"));
	report = cli_json(cli_run(ARGV("report", "--json", OUT)));
	assert_int_equal(json_int(report, "spans/batch/count"), 8);
	assert_int_equal(json_int(report, "spans/inner/count"), 800000);
	assert_int_equal(json_int(report, "events"), 8 * 400002);
	assert_int_equal(json_int(report, "lost_events"), 0);
	assert_in_range(json_int(report, "flushes"), 8 * 400002 / 4096, 8 * 400002 / 256);
	assert_in_range(json_int(report, "flush_ns"), json_int(report, "flushes"),
			8 * json_int(report, "duration_ns"));
}

static void threads_start_and_exit_under_their_names(void **state)
{
	pid_t worker = process_number(run(OUT, "threads", ARGV("named")), "worker");
	struct trace *trace = recorded_whole(OUT);
	const struct seen *end = trace_one(trace, "lifecycle thread_exit");

	assert_int_equal(end->tid, worker);
	assert_string_equal(trace_one(trace, "receive handed")->thread_name, "worker-7");

	run(OUT, "threads", ARGV("brief", "100"));
	trace = recorded_whole(OUT);
	assert_int_equal(trace_count_exactly(trace, "end job"), 1000);
	assert_int_equal(trace_count(trace, "lifecycle thread_start"), 1000);
	assert_int_equal(trace_count(trace, "lifecycle thread_exit"), 1000);
}

static void a_flush_and_the_exit_take_other_threads_events(void **state)
{
	const char *text = "begin staying\ncounter n 0\ncounter n 1\ncounter n 2\n";
	struct process *killed;
	struct recorded *recorded;

	run(OUT, "recorder", ARGV("leaves", "exit"));
	assert_trace(recorded_whole(OUT), 0, text);

	killed = start(OUT, "recorder", ARGV("leaves", "flush"));
	assert_exits(killed, 128 + SIGKILL);
	recorded = recorded_read(OUT);
	assert_contains(trace_text(&recorded->trace, 0), text);
	assert_string_equal(trace_one(&recorded->trace, "counter n 2")->thread_name, "stayer");
	assert_int_equal(trace_one(&recorded->trace, "lifecycle flush")->tid, killed->pid);
	assert_contains(recorded->notices, "cut short");
}

static int count_in_turn(const struct tracer_event *event, void *counts)
{
	assert_int_equal(event->value, ((int64_t *)counts)[event->thread->serial]++);
	return 0;
}

static void flushes_from_threads_and_handlers_skip_and_repeat_nothing(void **state)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .counter = count_in_turn);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct tracer_cursor *cursor;
	int64_t counts[64] = { 0 }, whole = 0;

	run(OUT, "recorder", ARGV("flushes", "3", "1000000"));
	cursor = tracer_cursor_open(OUT, &opts, NULL);
	while (!tracer_cursor_done(cursor))
		assert_true(tracer_cursor_poll(cursor, counts, 0) >= 0);
	tracer_cursor_free(cursor);
	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		whole += counts[i] == 1000000;
	assert_int_equal(whole, 3);
}

static void a_signal_handlers_probes_may_interrupt_a_probe(void **state)
{
	struct process *storm = run(OUT, "signals", ARGV("storm", "2000"));
	json_t *report = cli_json(cli_run(ARGV("report", "--json", OUT)));

	assert_int_equal(json_int(report, "spans/work/count"), process_number(storm, "spans"));
	assert_int_equal(json_int(report, "spans/handler/count"), 2000);
	run(OUT, "signals", ARGV("inside"));
	assert_trace(recorded_whole(OUT), 0,
		     "mark before\nbegin handler signal=11\nend handler signal=11\n"
		     "event interrupted text='guarded'\nmark after\n");
}

static void code_starts_and_stops_it(void **state)
{
	struct process *target = run("", "recorder", ARGV("from-code", "first", "second"));

	assert_trace(recorded_whole(temp_path("first")), 0, "mark first\n");
	assert_trace(recorded_whole(temp_path("second")), 0, "mark second\n");
	assert_string_equal(process_err(target), "");
}

/* A thread may be met in the middle of its count, but from then on nothing is skipped. */
static void starts_and_stops_beside_busy_threads_give_whole_files(void **state)
{
	uint64_t last_ns = 0;

	run("", "recorder", ARGV("toggles", "40"));
	for (int i = 0; i < 40; i++) {
		const struct trace *trace = recorded_whole(temp_path(format("%d", i)));
		const struct seen *last = NULL, *seen = NULL;

		for (; (seen = trace_next(trace, seen, "counter")); last = seen)
			if (last)
				assert_int_equal(seen->value, (last->value + 1) % 3000);
		assert_true(trace->events[0].ts_ns >= last_ns);
		last_ns = trace->events[trace->nr_events - 1].ts_ns;
	}
}

static void it_can_start_paused(void **state)
{
	struct trace *trace;

	assert_exits(process_run(ARGV("env", "TRACER_PAUSED=1", format("TRACER_OUTPUT=%s", OUT),
				      target_path("recorder"), "paused")),
		     0);
	trace = recorded_whole(OUT);
	assert_trace(trace, 0, "mark shown\n");
	assert_int_equal(trace_count(trace, "lifecycle tracing_pause"), 2);
	assert_int_equal(trace_count(trace, "lifecycle tracing_resume"), 1);
}

static void each_process_has_a_file_of_its_own(void **state)
{
	for (int with_pid = 0; with_pid <= 1; with_pid++) {
		const char *name = with_pid ? "b" : "a";
		struct process *parent = run(with_pid ? "b.%p" : "a", "recorder", ARGV("forks"));
		pid_t forked = process_number(parent, "forked"),
		      ran = process_number(parent, "ran");
		struct trace *trace =
			recorded_whole(temp_path(with_pid ? format("b.%d", parent->pid) : "a"));

		assert_trace(trace, 0, "mark parent-before\nmark parent-after\n");
		assert_int_equal(trace_count(trace, "lifecycle fork_parent"), 3);
		trace = recorded_whole(temp_path(format("%s.%d", name, forked)));
		assert_trace(trace, 0, "mark child\n");
		assert_int_equal(trace_one(trace, "mark child")->pid, forked);
		assert_int_equal(trace_one(trace, "lifecycle fork_child")->lifecycle.value,
				 parent->pid);
		assert_trace(recorded_whole(temp_path(format("%s.%d", name, ran))), 0,
			     "counter n 0\ncounter n 1\n");
		assert_contains(process_out(parent), format("path %s.%d\n", name, ran));
		assert_int_equal(count_files(format("%s*", name)), 3);
	}
}

static void neither_exec_nor_a_second_process_overwrites_a_file(void **state)
{
	struct process *first = run("a", "recorder", ARGV("execs")), *second;

	trace_one(&recorded_read(temp_path("a"))->trace, "mark first-program");
	trace_one(recorded_whole(temp_path(format("a.%d", first->pid))), "counter n 1");

	first = run("b%p", "recorder", ARGV("execs"));
	trace_one(&recorded_read(temp_path(format("b%d", first->pid)))->trace,
		  "mark first-program");
	trace_one(recorded_whole(temp_path(format("b%d.1", first->pid))), "counter n 1");

	first = start("c", "macros", NO_ARGS);
	process_expect(first, "ready");
	second = run("c", "recorder", ARGV("count", "1"));
	assert_exits(first, 0);
	assert_trace(recorded_whole(temp_path("c")), 0, MACROS_TEXT);
	assert_trace(recorded_whole(temp_path(format("c.%d", second->pid))), 0, "counter n 0\n");
}

static void a_fork_beside_a_busy_thread_gives_a_sound_child(void **state)
{
	struct process *parent = run("a", "recorder", ARGV("forks-busily", "30"));

	for (int i = 0; i < 30; i++)
		assert_trace(recorded_whole(
				     temp_path(format("a.%lu", process_number(parent, "forked")))),
			     0, "counter n 0\ncounter n 1\n");
}

static void shared_objects_share_the_file_and_may_be_unloaded(void **state)
{
	const char *first = target_path("libplugin.so"), *second = temp_path("second.so");

	copy_file(first, second);
	run(OUT, "plugins", ARGV("nested", first, second));
	assert_trace(recorded_whole(OUT), 0,
		     "begin handed-over\nbegin plugin who='first'\nbegin plugin who='second'\n"
		     "mark innermost\nend plugin who='second'\nend plugin who='first'\n"
		     "end handed-over\n");
	assert_int_equal(unlink(OUT), 0);
	run(OUT, "plugins", ARGV("unloads", first));
	assert_trace(recorded_whole(OUT), 0,
		     "begin plugin who='thread'\nend plugin who='thread'\n"
		     "begin plugin who='main'\nend plugin who='main'\nmark unloaded\n"
		     "begin plugin who='reloaded'\nend plugin who='reloaded'\n");
	assert_int_equal(count_files("out*"), 1);
}

static void a_program_that_closes_the_descriptor_keeps_its_own_files_clean(void **state)
{
	size_t size;

	run(OUT, "recorder", ARGV("closes", "own"));
	read_file(temp_path("own"), &size);
	assert_int_equal(size, 0);
	assert_trace(recorded_whole(OUT), 0, "mark before\nmark after\n");
}

static void assert_turned_off(struct process *target, int code, const char *why)
{
	const char *warning = process_err(target);

	assert_contains(warning, format(": %s; recording is off\n", why));
	assert_ptr_equal(strchr(warning, '\n'), warning + strlen(warning) - 1);
	assert_contains(process_out(target), format("active 0\nflush %d\npath none\n", code));
}

static void a_failed_write_warns_once_and_turns_recording_off(void **state)
{
	struct recorded *recorded;

	assert_turned_off(run("/dev/full", "recorder", ARGV("count", "100000")), ENOSPC,
			  "No space left on device");
	assert_turned_off(run("no/such/folder", "recorder", ARGV("count", "1")), ENOENT,
			  "No such file or directory");
	assert_turned_off(run("", "recorder", ARGV("piped", "close")), EPIPE, "Broken pipe");
	assert_turned_off(run("", "recorder", ARGV("piped", "ignore")), ETIMEDOUT,
			  "its reader has stalled");
	assert_turned_off(run(OUT, "recorder", ARGV("limited", "200000", "100000")), EFBIG,
			  "File too large");
	recorded = recorded_read(OUT);
	assert_in_range(recorded->info.events, 10000, 50000);
	assert_contains(recorded->notices, "cut short");
}

static void a_planted_link_is_not_followed(void **state)
{
	write_file(temp_path("precious"), "kept", 4);
	assert_int_equal(symlink("precious", OUT), 0);
	assert_turned_off(run(OUT, "recorder", ARGV("count", "1")), ELOOP, "it is a symbolic link");
	assert_string_equal(read_file(temp_path("precious"), NULL), "kept");
}

static void an_earlier_recording_is_kept_whatever_has_the_old_name(void **state)
{
	struct process *first = run(OUT, "macros", NO_ARGS), *second, *third;

	write_file(temp_path("precious"), "kept", 4);
	assert_int_equal(symlink("precious", temp_path("out.old")), 0);
	second = run(OUT, "macros", NO_ARGS);
	assert_string_equal(read_file(temp_path("precious"), NULL), "kept");
	assert_trace(recorded_whole(temp_path("out.old")), first->pid, MACROS_TEXT);

	assert_int_equal(unlink(temp_path("out.old")), 0);
	assert_int_equal(mkdir(temp_path("out.old"), 0700), 0);
	third = run(OUT, "macros", NO_ARGS);
	assert_trace(recorded_whole(OUT), second->pid, MACROS_TEXT);
	assert_trace(recorded_whole(format("%s.%d", OUT, third->pid)), third->pid, MACROS_TEXT);
}

static void a_tracer_sees_the_same_events_as_the_programs_own_file(void **state)
{
	struct process *target = start(OUT, "spans", ARGV("2", "100000")), *cli;
	json_t *summaries[2];

	process_expect(target, "ready");
	cli = cli_attach(target, ARGV("-e", "none"));
	assert_exits(target, 0);
	summaries[0] = cli_json(cli);
	summaries[1] = cli_json(cli_run(ARGV("report", "--json", OUT)));
	for (size_t i = 0; i < ARRAY_SIZE(summaries); i++) {
		assert_int_equal(json_int(summaries[i], "spans/inner/count"), 200000);
		assert_int_equal(json_int(summaries[i], "events"), 2 * 400002);
		assert_int_equal(json_int(summaries[i], "lost_events"), 0);
	}
}

static void a_setuid_program_ignores_the_variable(void **state)
{
	const char *path = target_path("recorder");
	struct statvfs filesystem;

	need_root();
	need_plain_build();
	if (statvfs(path, &filesystem) || filesystem.f_flag & ST_NOSUID)
		skip_because("%s is on a nosuid file system", path);
	assert_true(!chown(path, NOBODY, NOBODY) && !chmod(path, 04755));
	assert_contains(process_out(run(OUT, "recorder", ARGV("count", "1"))), "active 0");
	assert_int_equal(count_files("out*"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_macro_is_recorded_privately_with_no_kernel_figures),
		TEST(threads_are_counted_exactly_and_each_flush_is_an_event),
		TEST(threads_start_and_exit_under_their_names),
		TEST(a_flush_and_the_exit_take_other_threads_events),
		TEST(flushes_from_threads_and_handlers_skip_and_repeat_nothing),
		TEST(a_signal_handlers_probes_may_interrupt_a_probe),
		TEST(code_starts_and_stops_it),
		TEST(starts_and_stops_beside_busy_threads_give_whole_files),
		TEST(it_can_start_paused),
		TEST(each_process_has_a_file_of_its_own),
		TEST(neither_exec_nor_a_second_process_overwrites_a_file),
		TEST(a_fork_beside_a_busy_thread_gives_a_sound_child),
		TEST(shared_objects_share_the_file_and_may_be_unloaded),
		TEST(a_program_that_closes_the_descriptor_keeps_its_own_files_clean),
		TEST(a_failed_write_warns_once_and_turns_recording_off),
		TEST(a_planted_link_is_not_followed),
		TEST(an_earlier_recording_is_kept_whatever_has_the_old_name),
		TEST(a_tracer_sees_the_same_events_as_the_programs_own_file),
		TEST(a_setuid_program_ignores_the_variable),
	};

	return RUN_TESTS(tests);
}
