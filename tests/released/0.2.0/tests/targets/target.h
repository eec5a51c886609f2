/* SPDX-License-Identifier: BSD-2-Clause */
/* How a workload keeps in step with its test: lines on standard output and standard input. */
#ifndef TARGETS_TARGET_H
#define TARGETS_TARGET_H

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Prints a line at once. */
#define say(...) (printf(__VA_ARGS__), putchar('\n'), fflush(stdout))

/* Ends the workload if something that it relies on does not hold. */
#define must(condition)                                                                       \
	do {                                                                                  \
		if (!(condition)) {                                                           \
			fprintf(stderr, "%s:%d: not so: %s (errno %d)\n", __FILE__, __LINE__, \
				#condition, errno);                                           \
			_exit(99);                                                            \
		}                                                                             \
	} while (0)

/* Waits for a line from the test. False once the test has closed the input. */
static inline bool await(void)
{
	for (;;) {
		char byte = 0;
		ssize_t got = read(STDIN_FILENO, &byte, 1);

		if (byte == '\n' || got == 0 || (got < 0 && errno != EINTR))
			return got > 0;
	}
}

/* Lets target_start() return, then waits for the word to go on. */
static inline bool ready(void)
{
	say("ready");
	return await();
}

/* Lets target_step() return, then waits likewise. */
static inline bool done(void)
{
	say("done");
	return await();
}

static inline unsigned long number(const char *text)
{
	return strtoul(text, NULL, 0);
}

static inline pthread_t thread_start(void *(*fn)(void *), void *arg)
{
	pthread_t thread;

	must(!pthread_create(&thread, NULL, fn, arg));
	return thread;
}

static inline void thread_join(pthread_t thread)
{
	must(!pthread_join(thread, NULL));
}

/* Waits until the first thread has been blocked in that system call for 30 ms or more. */
static inline void await_block_in(long call)
{
	for (bool there = false; !there; poll(NULL, 0, 30)) {
		int fd = open("/proc/self/syscall", O_RDONLY);
		char text[32] = "";

		must(fd >= 0 && read(fd, text, sizeof(text) - 1) > 0);
		there = *text != 'r' && strtol(text, NULL, 10) == call;
		close(fd);
	}
}

/* One of the things that a workload can do. It gets the arguments that follow its name. */
struct scenario {
	const char *name;
	void (*run)(char **args);
};

/* Runs the one that argv[1] names. The table ends with an empty entry. */
static inline int run_scenario(char **argv, const struct scenario *scenario)
{
	while (argv[1] && scenario->name && strcmp(scenario->name, argv[1]) != 0)
		scenario++;
	must(argv[1] && scenario->name);
	scenario->run(argv + 2);
	return 0;
}

#endif /* TARGETS_TARGET_H */
