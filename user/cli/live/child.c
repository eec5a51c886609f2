// SPDX-License-Identifier: BSD-2-Clause
/* The tracer's own priority and limits, and the life of a launched command. */
#include "cli/live/child.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/messages/message.h"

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

int child_prepare(struct child *child, struct tracer_error *error)
{
	if (getrlimit(RLIMIT_NOFILE, &child->files))
		return error_system(error, errno, "cannot read the limit on open files");
	raise_file_limit(&child->files);
	child->nice = getpriority(PRIO_PROCESS, 0);
	if (setpriority(PRIO_PROCESS, 0, BEST_NICE))
		child->priority_error = errno;
	return invoker_find(&child->invoker, error);
}

void child_warn_of_priority(const struct child *child)
{
	if (child->priority_error)
		cli_say("warning: cannot raise the tracer's priority, so a busy target may make it lose events; CAP_SYS_NICE allows it");
}

void child_release(struct child *child)
{
	invoker_release(&child->invoker);
}

int child_setup(void *ctx)
{
	const struct child *child = ctx;

	signals_restore();
	if (child->stdout_taken && dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return -errno;
	/* Ambient capabilities were given to the tracer, not to what it traces. */
	if (setrlimit(RLIMIT_NOFILE, &child->files) ||
	    (!child->priority_error && setpriority(PRIO_PROCESS, 0, child->nice)) ||
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
		return -errno;
	return invoker_become(&child->invoker);
}

bool child_running(const struct child *child)
{
	siginfo_t info = { 0 };

	return child->pid && !waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) &&
	       !info.si_pid;
}

void child_forward(const struct child *child, const struct signal_notes *notes)
{
	if (child->pid && !(notes->from_terminal && getpgid(child->pid) == getpgrp()))
		kill(child->pid, notes->stop);
}

void child_terminate(struct child *child)
{
	if (!child_running(child))
		return;
	child->terminated = true;
	kill(child->pid, SIGTERM);
	/* A stopped process would not act on it. */
	kill(child->pid, SIGCONT);
}

int child_finish(struct child *child)
{
	uint64_t impatient_ns = monotonic_ns() + PATIENCE_NS;
	int status = 0;

	if (!child->pid)
		return STATUS_OK;
	while (child_running(child)) {
		struct signal_notes notes = signals_take();

		if (notes.stop)
			child_forward(child, &notes);
		if (notes.suspend)
			signals_suspend();
		if (monotonic_ns() >= impatient_ns) {
			cli_say("the trace has ended; waiting for the command (pid %d) to exit",
				child->pid);
			impatient_ns = UINT64_MAX;
		}
		/* SIGCHLD cuts it short. */
		poll(NULL, 0, WAIT_MS);
	}
	if (waitpid(child->pid, &status, 0) < 0)
		return STATUS_FAILURE;
	child->pid = 0;
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	return child->terminated && WTERMSIG(status) == SIGTERM ? STATUS_OK
								: 128 + WTERMSIG(status);
}
