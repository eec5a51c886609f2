// SPDX-License-Identifier: BSD-2-Clause
/*
 * The system call does not tell: a server may wait in epoll_wait() for a row lock as for a client.
 * But code that takes a lock nearly always says so in its name.
 */
#include "explain/stuck/signs.h"

#include <ctype.h>
#include <string.h>

#include "base/match.h"

/* Further out, a function with such a name may well hold the lock, and wait for something else. */
#define INNER_FRAMES 8

static bool is_lock_word(const char *word, size_t size)
{
	static const char *const words[] = { "lock",   "flock",	 "lockf",    "lwlock",
					     "rdlock", "wrlock", "timedlock" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strlen(words[i]) == size && !strncasecmp(word, words[i], size))
			return true;
	return false;
}

/* Only the function's own name counts: LockSupport.park is where Java's idle threads are. */
static bool names_a_lock(const char *frame)
{
	const char *end = frame + strcspn(frame, "(<+ \n"), *word = end;

	while (word > frame && word[-1] != '.' && word[-1] != ':')
		word--;
	/* CPython makes its queues and events out of these. */
	if (memmem(word, (size_t)(end - word), "PyThread", strlen("PyThread")) ||
	    memmem(word, (size_t)(end - word), "PyMutex", strlen("PyMutex")))
		return false;
	while (word < end) {
		size_t size = 0;

		while (isupper((unsigned char)word[size]))
			size++;
		while (islower((unsigned char)word[size]))
			size++;
		/* As in lockAndDoSelect, which has the lock while it waits for something else. */
		if (is_lock_word(word, size))
			return strncmp(word + size, "And", strlen("And")) != 0 &&
			       strncmp(word + size, "_and_", strlen("_and_")) != 0;
		word += size ?: 1;
	}
	return false;
}

enum stuck_sign sign_in_stack(const struct tail_stack *stack)
{
	static const char *const file_locks[] = { "fcntl_setlk", "sys_flock", NULL };
	static const char *const monitors[] = { "ObjectMonitor::enter", NULL };
	static const char *const outputs[] = { "pipe_write", "tty_write", "_sendmsg", "_connect",
					       NULL };
	const char *frame = stack->user;

	if (stack_is_stopped(stack->kernel))
		return STUCK_STOPPED;
	for (int i = 0; frame && i < INNER_FRAMES; i++) {
		if (names_a_lock(frame))
			return STUCK_LOCK;
		frame = strchr(frame, '\n');
		frame = frame ? frame + 1 : NULL;
	}
	if (has_any(stack->kernel, file_locks) || has_any(stack->user, monitors))
		return STUCK_LOCK;
	return has_any(stack->kernel, outputs) ? STUCK_OUTPUT : STUCK_NO_SIGN;
}

bool stack_takes_mutex(const struct tail_stack *stack)
{
	static const char *const mutexes[] = { "pthread_mutex_lock", "pthread_mutex_timedlock",
					       "pthread_mutex_clocklock", NULL };

	return has_any(stack->user, mutexes);
}

bool stack_polls(const char *user_stack)
{
	static const char *const polls[] = { "epoll_wait", "epoll_pwait", NULL };

	return has_any(user_stack, polls);
}

bool stack_is_stopped(const char *kernel_stack)
{
	static const char *const stops[] = { "do_signal_stop", "ptrace_stop", "do_freezer_trap",
					     "__refrigerator", NULL };

	return has_any(kernel_stack, stops);
}
