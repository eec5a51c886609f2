// SPDX-License-Identifier: BSD-2-Clause
/* Runs workloads and the tracer command. */
#include "lib/e2e.h"

#include <signal.h>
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
	cli = cli_start(argv_join(ARGV("-p", target->pid_text, "--json"), args));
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
