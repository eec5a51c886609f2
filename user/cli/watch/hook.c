// SPDX-License-Identifier: BSD-2-Clause
/* Its standard input is a file in memory, so a program that does not read it holds nothing up. */
#include "cli/watch/hook.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/messages/message.h"
#include "incident/folder.h"
#include "target/command.h"

#define TIMEOUT_S 60
#define MAX_WAITING 64
#define FINISH_NS (5 * NS_PER_S)
#define WAIT_MS 20
#define STATUS_CANNOT_RUN 127

void hook_init(struct hook *hook, const struct child *child, const char *program)
{
	*hook = (struct hook){ .child = child,
			       .program = program,
			       .waiting = STAILQ_HEAD_INITIALIZER(hook->waiting) };
}

int hook_check(const char *program, struct tracer_error *error)
{
	char path[PATH_MAX];

	if (!program || command_find(program, path))
		return 0;
	error_usage(error, "--exec: \"%s\" is no executable file%s", program,
		    strchr(program, '/') ? "" : " in PATH");
	if (strchr(program, ' '))
		error_remedy(error,
			     "it is one program, with no arguments and no shell: write a script");
	return -EINVAL;
}

static struct incident *take_oldest(struct hook *hook)
{
	struct incident *incident = STAILQ_FIRST(&hook->waiting);

	STAILQ_REMOVE_HEAD(&hook->waiting, link);
	hook->nr_waiting--;
	return incident;
}

static void skip_oldest(struct hook *hook, const char *because)
{
	struct incident *incident = take_oldest(hook);

	if (hook->program)
		cli_say("warning: --exec is not run for %s: %s", incident->name, because);
	incident_free(incident);
}

void hook_add(struct hook *hook, struct incident *incident)
{
	STAILQ_INSERT_TAIL(&hook->waiting, incident, link);
	if (++hook->nr_waiting > MAX_WAITING)
		skip_oldest(hook, "too many wait for it");
}

/* Not execvp(), which hands a file with no "#!" to a shell. */
static void become_program(const struct hook *hook, const char *path, int input)
{
	int err = dup2(input, STDIN_FILENO) < 0 || setpgid(0, 0) ? -errno
								 : child_setup((void *)hook->child);

	if (!err)
		execv(path, (char *[]){ (char *)hook->program, NULL });
	err = err ?: -errno;
	dprintf(STDERR_FILENO, "tracer: warning: --exec: cannot run %s: %s%s\n", path,
		strerror(-err),
		err == -ENOEXEC	 ? "; a script must start with a line such as #!/bin/sh"
		: err == -ENOENT ? "; check its #! line, which must not end with a carriage return"
				 : "");
	_exit(STATUS_CANNOT_RUN);
}

static int start(struct hook *hook, const struct incident *incident)
{
	char path[PATH_MAX];
	int input, err;

	if (!command_find(hook->program, path))
		return -ENOENT;
	input = memfd_create("incident.json", MFD_CLOEXEC);
	if (input < 0)
		return -errno;
	err = folder_write(input, incident->json.data, incident->json.size);
	lseek(input, 0, SEEK_SET);
	hook->pid = err ? 0 : fork();
	if (!err && !hook->pid)
		become_program(hook, path, input);
	if (hook->pid < 0) {
		err = -errno;
		hook->pid = 0;
	}
	close(input);
	return err;
}

static void reap(struct hook *hook, uint64_t now_ns)
{
	int status = 0;

	if (!waitpid(hook->pid, &status, WNOHANG)) {
		if (now_ns > hook->deadline_ns && !hook->killed)
			hook->killed = !kill(-hook->pid, SIGKILL);
		return;
	}
	hook->pid = 0;
	if (hook->killed)
		cli_say("warning: --exec took over %d s for %s, and was killed", TIMEOUT_S,
			hook->running_for);
	else if (WIFSIGNALED(status))
		cli_say("warning: --exec died of signal %d for %s", WTERMSIG(status),
			hook->running_for);
	else if (WEXITSTATUS(status))
		cli_say("warning: --exec exited with %d for %s", WEXITSTATUS(status),
			hook->running_for);
}

bool hook_tick(struct hook *hook, uint64_t now_ns)
{
	if (hook->pid)
		reap(hook, now_ns);
	while (!hook->pid && hook->nr_waiting) {
		const struct incident *incident = STAILQ_FIRST(&hook->waiting);
		int err = hook->program ? start(hook, incident) : 0;

		if (err) {
			skip_oldest(hook, strerror(-err));
			continue;
		}
		memcpy(hook->running_for, incident->name, sizeof(hook->running_for));
		hook->deadline_ns = now_ns + TIMEOUT_S * NS_PER_S;
		hook->killed = false;
		incident_free(take_oldest(hook));
	}
	return hook->pid;
}

void hook_finish(struct hook *hook)
{
	uint64_t until_ns = monotonic_ns() + FINISH_NS;

	while (hook_tick(hook, monotonic_ns()) && monotonic_ns() < until_ns)
		poll(NULL, 0, WAIT_MS);
	while (hook->nr_waiting)
		skip_oldest(hook, "the watch is ending");
}
