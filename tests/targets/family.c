// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios in which a process forks, spawns and execs. */
#include <spawn.h>
#include <sys/wait.h>

#include <tracer/probe.h>

#include "target.h"

static char *self;

static void reap(pid_t child)
{
	int status;

	must(child > 0 && waitpid(child, &status, 0) == child && !status);
}

static void work(const char *who)
{
	TRACER_PARENT_SCOPE("work", TRACER_STR("who", who));
}

/* A child that forks in turn. With "pausing", the test decides when the child starts its work. */
static void forks(char **args)
{
	pid_t child;

	ready();
	TRACER_MARK("before-fork");
	child = fork();
	if (!child) {
		say("child %d", getpid());
		if (args[0])
			await();
		work("child");
		child = fork();
		if (child)
			reap(child);
		else
			work("grandchild");
		_exit(0);
	}
	reap(child);
	work("parent");
}

/* spawns PROGRAM ARGS...: runs it at each step. */
static void spawns(char **args)
{
	ready();
	do {
		pid_t child;

		must(!posix_spawn(&child, args[0], NULL, NULL, args, environ));
		reap(child);
	} while (done());
}

static void works(char **args)
{
	work(args[0]);
}

static void execs(char **args)
{
	ready();
	work("before-exec");
	execl(self, self, "works", "after-exec", NULL);
	_exit(1);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "forks", forks },
		{ "spawns", spawns },
		{ "works", works },
		{ "execs", execs },
		{ 0 },
	};

	self = argv[0];
	return run_scenario(argv, scenarios);
}
