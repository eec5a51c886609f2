// SPDX-License-Identifier: BSD-2-Clause
/* Builds programs, and checks their events under one attach. */
#include "builds.h"

#include <sys/resource.h>

void build(const char *command)
{
	const char *library = format("PROBE=%s", build_path("libtracer-probe.a"));
	struct process *shell = process_start(ARGV("env", library, "sh", "-ec", command));

	if (process_wait(shell) || process_err(shell)[0])
		FAIL("%s\n%.8000s", command, process_err(shell));
}

void builds_add(struct builds *builds, const char *path)
{
	assert_true(builds->count < ARRAY_SIZE(builds->paths));
	builds->paths[builds->count++] = path;
}

static struct trace *check_events(const struct builds *builds, const char *expected,
				  struct tracer_attach_opts attach)
{
	struct process *targets[ARRAY_SIZE(builds->paths)];
	pid_t pids[ARRAY_SIZE(builds->paths)];
	struct trace *trace;

	for (size_t i = 0; i < builds->count; i++) {
		targets[i] = process_start(ARGV(builds->paths[i]));
		process_expect(targets[i], "ready");
		pids[i] = targets[i]->pid;
	}
	attach.pids = pids;
	attach.nr_pids = builds->count;
	trace = trace_start(NULL, TRACE_OPTS(.attach = attach));
	for (size_t i = 0; i < builds->count; i++)
		assert_exits(targets[i], 0);
	trace_finish(trace);
	for (size_t i = 0; i < builds->count; i++) {
		print_message("%s\n", builds->paths[i]);
		assert_trace(trace, pids[i], expected);
	}
	return trace;
}

void builds_check(const struct builds *builds, const char *expected)
{
	struct rlimit files;
	struct trace *trace;

	/* As the command does: there are links for each pair of a target and a file. */
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
	files.rlim_cur = files.rlim_max;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
	check_events(builds, expected, (struct tracer_attach_opts){ 0 });
	trace = check_events(
		builds, expected,
		(struct tracer_attach_opts){ .counters = "minor-faults", .count = ARGV("*") });
	/* Counters are read only where a site's own USDT was found and fired. */
	for (const struct seen *end = NULL; (end = trace_next(trace, end, "end "));)
		if (!end->span.counters_known && !end->off_cpu.unknown_ns)
			FAIL("no counters at \"%s\" in process %d", end->text, end->pid);
}
