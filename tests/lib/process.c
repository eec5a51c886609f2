// SPDX-License-Identifier: BSD-2-Clause
/* Starts processes, and waits for their lines and their ends. */
#include "lib/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void process_free(void *arg)
{
	struct process *process = arg;

	/* It is reaped only here, so that its id, and its group's, stay ours until now. */
	kill(-process->pid, SIGKILL);
	kill(process->pid, SIGKILL);
	waitpid(process->pid, NULL, 0);
	if (process->input >= 0)
		close(process->input);
	close(process->out.fd);
	close(process->err.fd);
	free(process);
}

static struct output output_open(void)
{
	int fd = memfd_create("output", MFD_CLOEXEC);

	if (fd < 0 || fcntl(fd, F_SETFL, O_APPEND))
		FAIL("memfd_create: %s", strerror(errno));
	return (struct output){ .fd = fd };
}

static char *output_read(const struct output *output, off_t from)
{
	struct stat st;
	char *text;

	assert_return_code(fstat(output->fd, &st), errno);
	text = calloc(1, st.st_size - from + 1);
	if (!text || pread(output->fd, text, st.st_size - from, from) < 0)
		abort();
	return text;
}

static _Noreturn void become(const struct process *process, int input, const char *const *argv,
			     int (*setup)(void *), void *arg)
{
	dup2(input, STDIN_FILENO);
	dup2(process->out.fd, STDOUT_FILENO);
	dup2(process->err.fd, STDERR_FILENO);
	setpgid(0, 0);
	for (int signo = 1; signo < SIGRTMIN; signo++)
		signal(signo, SIG_DFL);
	if (!setup || !setup(arg)) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		execvp(argv[0], (char *const *)argv);
	}
	dprintf(STDERR_FILENO, "cannot start %s: %s\n", argv[0], strerror(errno));
	_exit(127);
}

struct process *process_start_with(const char *const *argv, int (*setup)(void *), void *arg)
{
	struct process started = { .out = output_open(), .err = output_open() };
	struct process *process;
	int input[2];

	assert_return_code(pipe2(input, O_CLOEXEC), errno);
	started.pid = fork();
	if (started.pid < 0)
		FAIL("fork: %s", strerror(errno));
	if (!started.pid)
		become(&started, input[0], argv, setup, arg);
	close(input[0]);
	started.input = input[1];
	started.name = format("%s", argv[0]);
	started.pid_text = format("%d", started.pid);
	process = malloc(sizeof(*process));
	if (!process)
		abort();
	*process = started;
	return test_defer(process_free, process);
}

struct process *process_start(const char *const *argv)
{
	return process_start_with(argv, NULL, NULL);
}

struct process *process_run(const char *const *argv)
{
	struct process *process = process_start(argv);

	process_wait(process);
	return process;
}

const char *process_out(struct process *process)
{
	return test_defer(free, output_read(&process->out, 0));
}

const char *process_err(struct process *process)
{
	return test_defer(free, output_read(&process->err, 0));
}

static const char *describe(struct process *process)
{
	return format("%s %s\n--- its output:\n%.4000s--- its errors:\n%.8000s", process->name,
		      process->ended ? format("ended with %d", process->status) : "is running",
		      process_out(process), process_err(process));
}

bool process_alive(struct process *process)
{
	siginfo_t info = { 0 };

	if (process->ended)
		return false;
	assert_return_code(waitid(P_PID, process->pid, &info, WEXITED | WNOHANG | WNOWAIT), errno);
	process->ended = info.si_pid;
	process->status = info.si_status + (info.si_code == CLD_EXITED ? 0 : 128);
	return !process->ended;
}

static const char *next_line_with(struct output *output, const char *text)
{
	char *unseen = output_read(output, output->seen_bytes);
	const char *found = NULL;

	for (char *line = unseen, *end; !found && (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		output->seen_bytes += end + 1 - line;
		if (strstr(line, text))
			found = format("%s", line);
	}
	free(unseen);
	return found;
}

static const char *expect(struct process *process, struct output *output, const char *text)
{
	for (uint64_t deadline_ns = test_deadline_ns();; test_retry(UINT64_MAX, text)) {
		bool alive = process_alive(process);
		const char *line = next_line_with(output, text);

		if (line)
			return line;
		if (!alive || monotonic_ns() > deadline_ns)
			FAIL("no line with \"%s\": %s", text, describe(process));
	}
}

const char *process_expect(struct process *process, const char *text)
{
	return expect(process, &process->out, text);
}

const char *process_expect_err(struct process *process, const char *text)
{
	return expect(process, &process->err, text);
}

uint64_t process_number(struct process *process, const char *key)
{
	const char *prefix = format("%s ", key);

	return strtoull(strstr(process_expect(process, prefix), prefix) + strlen(prefix), NULL, 0);
}

void process_send(struct process *process, const char *line)
{
	if (dprintf(process->input, "%s\n", line) < 0) {
		process_alive(process);
		FAIL("cannot send \"%s\": %s", line, describe(process));
	}
}

void process_signal(struct process *process, int signo)
{
	assert_return_code(kill(process->pid, signo), errno);
}

int process_wait(struct process *process)
{
	uint64_t deadline_ns = test_deadline_ns();

	if (process->input >= 0)
		close(process->input);
	process->input = -1;
	while (process_alive(process)) {
		if (monotonic_ns() > deadline_ns)
			FAIL("no end in sight: %s", describe(process));
		test_retry(UINT64_MAX, process->name);
	}
	return process->status;
}

void process_check_exit(struct process *process, int status, const char *file, int line)
{
	if (process_wait(process) != status)
		test_fail(file, line, "expected status %d: %s", status, describe(process));
}
