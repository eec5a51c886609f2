// SPDX-License-Identifier: BSD-2-Clause
/* The tracer's own priority and limits, and the life of a launched command. */
#include "cli/launch.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/cli.h"

#define BEST_NICE (-20)
/* The kernel's own ceiling, fs.nr_open, unless that was changed. */
#define MAX_FILES (1 << 20)
#define PATIENCE_NS (2 * NS_PER_S)
#define WAIT_MS 100

static void raise_file_limit(const struct rlimit *files)
{
	struct rlimit most = { MAX_FILES, MAX_FILES },
		      allowed = { files->rlim_max, files->rlim_max };

	if (files->rlim_max >= MAX_FILES || setrlimit(RLIMIT_NOFILE, &most))
		setrlimit(RLIMIT_NOFILE, &allowed);
}

int launch_prepare(struct launch *launch, struct tracer_error *error)
{
	if (getrlimit(RLIMIT_NOFILE, &launch->files))
		return error_system(error, errno, "cannot read the limit on open files");
	raise_file_limit(&launch->files);
	launch->nice = getpriority(PRIO_PROCESS, 0);
	if (setpriority(PRIO_PROCESS, 0, BEST_NICE))
		launch->priority_error = errno;
	return invoker_find(&launch->invoker, error);
}

void launch_release(struct launch *launch)
{
	invoker_release(&launch->invoker);
}

int launch_child_setup(void *ctx)
{
	const struct launch *launch = ctx;

	signals_restore();
	if (launch->stdout_taken && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return -errno;
	/* Ambient capabilities were given to the tracer, not to what it traces. */
	if (setrlimit(RLIMIT_NOFILE, &launch->files) ||
	    (!launch->priority_error && setpriority(PRIO_PROCESS, 0, launch->nice)) ||
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
		return -errno;
	return invoker_become(&launch->invoker);
}

bool launch_running(const struct launch *launch)
{
	siginfo_t info = { 0 };

	return launch->child &&
	       !waitid(P_PID, (id_t)launch->child, &info, WEXITED | WNOHANG | WNOWAIT) &&
	       !info.si_pid;
}

void launch_forward(const struct launch *launch, const struct signal_notes *notes)
{
	if (launch->child && !(notes->from_terminal && getpgid(launch->child) == getpgrp()))
		kill(launch->child, notes->stop);
}

void launch_terminate(struct launch *launch)
{
	if (!launch_running(launch))
		return;
	launch->terminated = true;
	kill(launch->child, SIGTERM);
	/* A stopped process would not act on it. */
	kill(launch->child, SIGCONT);
}

int launch_finish(struct launch *launch)
{
	uint64_t impatient_ns = monotonic_ns() + PATIENCE_NS;
	int status = 0;

	if (!launch->child)
		return STATUS_OK;
	while (launch_running(launch)) {
		struct signal_notes notes = signals_take();

		if (notes.stop)
			launch_forward(launch, &notes);
		if (notes.suspend)
			signals_suspend();
		if (monotonic_ns() >= impatient_ns) {
			cli_say("the trace has ended; waiting for the command (pid %d) to exit",
				launch->child);
			impatient_ns = UINT64_MAX;
		}
		/* SIGCHLD cuts it short. */
		poll(NULL, 0, WAIT_MS);
	}
	if (waitpid(launch->child, &status, 0) < 0)
		return STATUS_FAILURE;
	launch->child = 0;
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	return launch->terminated && WTERMSIG(status) == SIGTERM ? STATUS_OK
								 : 128 + WTERMSIG(status);
}
