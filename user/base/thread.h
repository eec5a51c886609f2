/* SPDX-License-Identifier: BSD-2-Clause */
/* Threads that a library starts in somebody else's program. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

/* The thread blocks every signal, which are the program's to take. Returns 0 or -errno. */
static inline int thread_create(pthread_t *thread, void *(*run)(void *), void *arg)
{
	sigset_t all, usual;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	err = pthread_create(thread, NULL, run, arg);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	return -err;
}

#endif /* BASE_THREAD_H */
