/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Processes that a test starts. Their output goes to files, so they never block on it, and they
 * are killed when the test ends. Every wait has a deadline.
 */
#ifndef LIB_PROCESS_H
#define LIB_PROCESS_H

#include <sys/types.h>

#include "lib/test.h"

#define ARGV(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct output {
	int fd;
	off_t seen_bytes; /* where the next search for a line starts */
};

struct process {
	pid_t pid;
	const char *pid_text; /* for command lines */
	const char *name;
	int input;
	struct output out;
	struct output err;
	bool ended;
	int status;
};

/* Looks argv[0] up in PATH. */
struct process *process_start(const char *const *argv);
/* The same, with @setup(@arg) run in the child before exec. It returns 0, or -1 with errno. */
struct process *process_start_with(const char *const *argv, int (*setup)(void *), void *arg);
/* Starts it and waits for its end. */
struct process *process_run(const char *const *argv);

/* Waits for the next whole line of standard output that holds @text, and returns that line. */
const char *process_expect(struct process *process, const char *text);
const char *process_expect_err(struct process *process, const char *text);
/* Waits for a line "@key NUMBER" on standard output. */
uint64_t process_number(struct process *process, const char *key);
/* Writes @line and a newline to its standard input. */
void process_send(struct process *process, const char *line);
void process_signal(struct process *process, int signo);
bool process_alive(struct process *process);

/* Closes its input and waits for its end. Returns its exit status, or 128 plus the signal. */
int process_wait(struct process *process);
/* The same, and fails with what it printed unless it ends with @status. */
#define assert_exits(process, status) process_check_exit(process, status, __FILE__, __LINE__)
void process_check_exit(struct process *process, int status, const char *file, int line);

/* All that it has printed so far. */
const char *process_out(struct process *process);
const char *process_err(struct process *process);

#endif /* LIB_PROCESS_H */
