// SPDX-License-Identifier: BSD-2-Clause
/* Runs workloads and the tracer command. */
#include "lib/e2e.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t argv_count(const char *const *argv)
{
	size_t count = 0;

	while (argv[count])
		count++;
	return count;
}

const char *const *argv_join(const char *const *first, const char *const *rest)
{
	size_t nr_first = argv_count(first), nr_rest = argv_count(rest);
	const char **argv = calloc(nr_first + nr_rest + 1, sizeof(*argv));

	if (!argv)
		abort();
	memcpy(argv, first, nr_first * sizeof(*argv));
	memcpy(argv + nr_first, rest, nr_rest * sizeof(*argv));
	return test_defer(free, argv);
}

const char *target_path(const char *name)
{
	const char *copy = temp_path(name);

	if (access(copy, F_OK))
		copy_file(build_path(format("tests/targets/%s", name)), copy);
	return copy;
}

struct process *target_start(const char *name, const char *const *args)
{
	struct process *target = process_start(argv_join(ARGV(target_path(name)), args));

	process_expect(target, "ready");
	return target;
}

void target_step(struct process *target)
{
	process_send(target, "go");
	process_expect(target, "done");
}

static bool same_bytes(int memory, unsigned long address, int file, unsigned long offset)
{
	char loaded[4 * KIB], stored[4 * KIB];
	ssize_t size = pread(file, stored, sizeof(stored), offset);

	assert_true(size >= 0 && pread(memory, loaded, size, address) == size);
	/* A kernel that made the long NOP a call makes it a NOP again, but with other operands. */
	for (ssize_t at = 0; at + 11 <= size; at++)
		if (!memcmp(stored + at, "\x90\x66\x2e\x0f\x1f\x84", 6))
			memcpy(stored + at + 6, loaded + at + 6, 5);
	return !memcmp(loaded, stored, size);
}

bool target_patched(const struct process *target)
{
	char *maps = read_file(format("/proc/%d/maps", target->pid), NULL);
	int memory = open(format("/proc/%d/mem", target->pid), O_RDONLY | O_CLOEXEC);
	int file = open(format("/proc/%d/exe", target->pid), O_RDONLY | O_CLOEXEC);
	unsigned long start, end, offset, compared = 0;
	bool patched = false;

	for (char *line; (line = strsep(&maps, "\n"));) {
		if (!strstr(line, target->name) ||
		    sscanf(line, "%lx-%lx r-xp %lx", &start, &end, &offset) != 3)
			continue;
		for (unsigned long at = 0; at < end - start; at += 4 * KIB, compared++)
			patched |= !same_bytes(memory, start + at, file, offset + at);
	}
	close(memory);
	close(file);
	assert_true(compared > 0);
	return patched;
}

void target_await_release(struct process *target)
{
	for (uint64_t deadline_ns = test_deadline_ns();; test_retry(deadline_ns, "the release")) {
		bool active;

		process_send(target, "go");
		active = process_number(target, "active");
		process_expect(target, "done");
		if (!active && !target_patched(target))
			return;
	}
}

struct process *cli_start(const char *const *args)
{
	return process_start(argv_join(ARGV(build_path("tracer")), args));
}

struct process *cli_run(const char *const *args)
{
	struct process *cli = cli_start(args);

	process_wait(cli);
	return cli;
}

struct process *cli_attach(const struct process *target, const char *const *args)
{
	struct process *cli;

	need_root();
	cli = cli_start(
		argv_join(ARGV("-p", target->pid_text, "--json", "--max-overhead=none"), args));
	process_expect_err(cli, "attached");
	return cli;
}

json_t *cli_json(struct process *cli)
{
	assert_exits(cli, 0);
	return json_parse(process_out(cli));
}

json_t *cli_stop(struct process *cli)
{
	process_signal(cli, SIGINT);
	return cli_json(cli);
}

json_t *cli_launch(const char *const *args, const char *const *command, int status)
{
	const char *summary = temp_path("summary.json");

	need_root();
	unlink(summary);
	args = argv_join(ARGV("--json", "--summary", summary), args);
	assert_exits(cli_start(argv_join(args, argv_join(ARGV("--"), command))), status);
	return json_parse(read_file(summary, NULL));
}
