// SPDX-License-Identifier: BSD-2-Clause
/* Recording a live trace with the command: -o, --max-size, --trigger and SIGUSR1. */
#include <signal.h>
#include <sys/stat.h>

#include "lib/recorded.h"

#define OUT temp_path("out")

static void tell(struct process *target, const char *line)
{
	process_send(target, line);
	process_expect(target, "done");
}

static json_t *report(const char *const *args)
{
	return cli_json(cli_run(argv_join(ARGV("report", "--json", OUT), args)));
}

static off_t size_of(const char *path)
{
	struct stat status;

	assert_int_equal(stat(path, &status), 0);
	return status.st_size;
}

/* Waits until the file, which is still being written, has an event that starts with @text. */
static void await_on_disk(const char *text)
{
	for (uint64_t deadline_ns = test_deadline_ns();; test_retry(deadline_ns, text)) {
		struct process *cli =
			cli_run(ARGV("export", OUT, "--format", "ndjson", "--name", text));

		if (strstr(process_out(cli), format("\"name\":\"%s\"", text)))
			return;
	}
}

static void the_report_is_the_live_summary(void **state)
{
	struct process *target = target_start("spans", ARGV("4", "50000"));
	struct process *cli = cli_attach(target, ARGV("-o", OUT));
	json_t *live;

	assert_exits(target, 0);
	live = cli_json(cli);
	assert_int_equal(json_int(live, "spans/inner/count"), 200000);
	assert_true(json_equal(live, report(NO_ARGS)));
}

static void a_killed_tracer_leaves_what_it_had_seen(void **state)
{
	struct process *target = target_start("stalls", NO_ARGS);
	struct process *cli = cli_attach(target, ARGV("-o", OUT));
	struct recorded *recorded;

	tell(target, "fast 100");
	tell(target, "slow 1");
	await_on_disk("stall");
	process_signal(cli, SIGKILL);
	assert_exits(cli, 128 + SIGKILL);
	recorded = recorded_read(OUT);
	assert_int_equal(trace_count(&recorded->trace, "end request"), 100);
	assert_contains(recorded->notices, "cut short");
	assert_exits(target, 0);
}

static void a_failed_write_is_reported_and_costs_only_the_recording(void **state)
{
	struct process *target = target_start("stalls", NO_ARGS), *cli;

	need_root();
	cli = process_start(ARGV("prlimit", "--fsize=100000", build_path("tracer"), "-p",
				 target->pid_text, "--json", "-o", OUT));
	process_expect_err(cli, "attached");
	tell(target, "fast 100000");
	assert_exits(target, 0);
	assert_exits(cli, 1);
	assert_contains(process_err(cli), "File too large");
	assert_int_equal(json_int(json_parse(process_out(cli)), "spans/request/count"), 100000);
	assert_in_range(json_int(report(NO_ARGS), "spans/request/count"), 1, 99999);
}

static void a_capped_recording_still_reports_every_span(void **state)
{
	struct process *target = target_start("stalls", NO_ARGS);
	struct process *cli = cli_attach(target, ARGV("-o", OUT, "--max-size", "128k"));
	json_t *live, *stored;

	tell(target, "fast 200000");
	assert_exits(target, 0);
	live = cli_json(cli);
	assert_contains(process_err(cli), "maximum size");
	assert_in_range(size_of(OUT), 64 * KIB, 128 * KIB);
	stored = report(NO_ARGS);
	assert_int_equal(json_int(stored, "kept/events") + json_int(stored, "kept/loss/0/events"),
			 400000);
	assert_int_equal(json_object_del(stored, "kept"), 0);
	assert_true(json_equal(live, stored));
}

static void the_flight_recorder_keeps_slow_spans_and_counts_them_all(void **state)
{
	struct process *target = target_start("stalls", NO_ARGS);
	struct process *cli = cli_attach(
		target, ARGV("-o", OUT, "--trigger", "stall=5", "ms", "--trigger", "reqeust=1m"));
	json_t *stored, *filtered;

	/* All at once, since only the requests within 5 ms of a stall are kept. */
	process_send(target, "fast 100000\nslow 20\nfast 100000\nslow 20\nfast 100000");
	assert_exits(target, 0);
	assert_int_equal(json_int(cli_json(cli), "spans/request/count"), 300000);
	assert_contains(process_err(cli), "did you mean \"request\"?");

	stored = report(NO_ARGS);
	assert_int_equal(json_int(stored, "spans/request/count"), 300000);
	assert_int_equal(json_int(stored, "kept/spans/stall/count"), 2);
	assert_int_equal(json_int(stored, "kept/spans/sleep/count"), 2);
	assert_true(json_int(stored, "kept/spans/stall/blocked_ns") +
			    json_int(stored, "kept/spans/stall/unknown_ns") >=
		    38 * (int64_t)NS_PER_MS);
	assert_in_range(json_int(stored, "kept/spans/request/count"), 1, 50000);
	assert_contains(process_out(cli_run(ARGV("report", OUT))), "300,000");

	assert_int_equal(json_int(report(ARGV("--name", "req*")), "spans/request/count"), 300000);
	filtered = report(ARGV("--slower-than", "1ms"));
	assert_true(json_is_true(json_at(filtered, "spans/stall/partial")));
	assert_string_equal(json_text(filtered, "loss/0/cause"), "not_kept");
}

static void an_open_span_and_sigusr1_reach_the_disk_while_it_runs(void **state)
{
	struct process *target = target_start("stalls", NO_ARGS);
	struct process *cli = cli_attach(target, ARGV("-o", OUT, "--trigger", "stall=10ms"));
	struct process *other;

	/* Under load more than the second that is kept could pass before one signal is taken. */
	for (uint64_t deadline_ns = test_deadline_ns();; test_retry(deadline_ns, "SIGUSR1")) {
		tell(target, "fast 10");
		process_signal(cli, SIGUSR1);
		process_expect_err(cli, "keeping");
		other = cli_run(ARGV("report", OUT));
		if (strstr(process_out(other), "request"))
			break;
	}
	assert_contains(process_out(other), "partial");
	assert_int_equal(json_int(cli_stop(cli), "lost_events"), 0);

	cli = cli_attach(target, ARGV("-o", OUT, "--trigger", "stall=10ms"));
	tell(target, "hang");
	await_on_disk("stall");
	cli_stop(cli);
	assert_string_equal(json_text(report(NO_ARGS), "kept/open_spans/0/name"), "stall");
}

static void expect_spelling_warnings(struct process *cli)
{
	process_expect_err(cli, "\"reqeust\" so far; did you mean \"request\"?");
	process_expect_err(cli, "\"last-words\"; that is another kind of probe");
	process_expect_err(cli, "field called \"idd\" so far; did you mean \"id\"?");
	assert_null(strstr(process_err(cli), "\"sta*\""));
}

static void a_name_that_no_probe_has_is_told_of_while_it_runs(void **state)
{
	const char *const *options =
		ARGV("-o", OUT, "--trigger", "sta*=1s", "--trigger", "reqeust=1s", "--trigger",
		     "last-words=1s", "--group-by", "idd");
	struct process *target = target_start("stalls", NO_ARGS);
	struct process *cli = cli_attach(target, options);

	expect_spelling_warnings(cli);
	cli_stop(cli);

	cli = cli_start(argv_join(options, ARGV("--count", "slep", "--", target_path("stalls"))));
	process_send(cli, "fast 1");
	expect_spelling_warnings(cli);
	process_expect_err(cli, "\"slep\" so far; did you mean \"sleep\"?");
	assert_exits(cli, 0);
}

static void a_crash_is_kept(void **state)
{
	struct process *target = target_start("stalls", NO_ARGS);
	struct process *cli = cli_attach(target, ARGV("-o", OUT, "--trigger", "stall=1m"));

	process_send(target, "fast 10\ncrash");
	assert_exits(target, 128 + SIGABRT);
	cli_json(cli);
	assert_int_equal(json_int(report(NO_ARGS), "kept/marks/last-words/count"), 1);
}

static void options_that_cannot_work_are_refused(void **state)
{
	const struct {
		const char *const *args;
		const char *remedy;
	} cases[] = {
		{ ARGV("--trigger", "request=5ms"), "add -o FILE" },
		{ ARGV("--max-size", "1M"), "add -o FILE" },
		{ ARGV("-o", OUT, "--max-size", "100"), "at least 4K" },
		{ ARGV("-o", OUT, "--trigger", "request"), "request=5ms" },
		{ ARGV("-o", OUT, "--trigger", "=5ms"), "request=5ms" },
		{ ARGV("-o", OUT, "--trigger", "request=soon"), "soon" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct process *cli = cli_run(argv_join(cases[i].args, ARGV("--", "true")));

		assert_exits(cli, 2);
		assert_contains(process_err(cli), cases[i].remedy);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_report_is_the_live_summary),
		TEST(a_killed_tracer_leaves_what_it_had_seen),
		TEST(a_failed_write_is_reported_and_costs_only_the_recording),
		TEST(a_capped_recording_still_reports_every_span),
		TEST(the_flight_recorder_keeps_slow_spans_and_counts_them_all),
		TEST(an_open_span_and_sigusr1_reach_the_disk_while_it_runs),
		TEST(a_name_that_no_probe_has_is_told_of_while_it_runs),
		TEST(a_crash_is_kept),
		TEST(options_that_cannot_work_are_refused),
	};

	return RUN_TESTS(tests);
}
