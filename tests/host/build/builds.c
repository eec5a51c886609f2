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
	struct process *target = process_start(ARGV(path));

	assert_true(builds->count < ARRAY_SIZE(builds->targets));
	process_expect(target, "ready");
	builds->targets[builds->count++] = target;
}

void builds_check(const struct builds *builds, const char *expected)
{
	pid_t pids[ARRAY_SIZE(builds->targets)];
	struct rlimit files;
	struct trace *trace;

	/* As the command does: there are links for each pair of a target and a file. */
	assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
	files.rlim_cur = files.rlim_max;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
	for (size_t i = 0; i < builds->count; i++)
		pids[i] = builds->targets[i]->pid;
	trace = trace_start(NULL, TRACE_OPTS(.attach = { .pids = pids,
							 .nr_pids = builds->count,
							 .counters = "page-faults",
							 .count = ARGV("*") }));
	for (size_t i = 0; i < builds->count; i++)
		assert_exits(builds->targets[i], 0);
	trace_finish(trace);
	for (size_t i = 0; i < builds->count; i++) {
		print_message("%s\n", builds->targets[i]->name);
		assert_trace(trace, pids[i], expected);
	}
	/* Counters are read only where a site's own USDT was found and fired. */
	for (const struct seen *end = NULL; (end = trace_next(trace, end, "end "));)
		if (!end->span.counters_known && !end->off_cpu.unknown_ns)
			FAIL("no counters at \"%s\" in process %d", end->text, end->pid);
}
