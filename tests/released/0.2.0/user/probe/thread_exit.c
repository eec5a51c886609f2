// SPDX-License-Identifier: BSD-2-Clause
/*
 * Hearing of a thread's end, in code that may be unloaded at any moment. A program may unload a
 * library as soon as its threads have left it, and cannot know that they come back as they end.
 *
 * The library cannot count those threads itself: one may be preempted on its way in or out. So libc
 * does, which runs the destructors in the order of their keys, and is never unloaded:
 *
 *	sem_post(entered), tbuf_thread_exit(tbuf), sem_post(left)
 */
#include "probe/thread_exit.h"

#include <errno.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/thread_buffer.h"

#define SLEEP_NS 100000
#define MAX_SLEEPS 50000

enum {
	KEY_BEFORE,
	KEY_TBUF,
	KEY_AFTER,
	NR_KEYS
};

/* On the heap, since a thread may post them after the library has gone. */
struct counts {
	sem_t entered;
	sem_t left;
};

static pthread_key_t keys[NR_KEYS];
static struct counts *counts;

void thread_exit_reset(void)
{
	if (!counts)
		return;
	sem_init(&counts->entered, 0, 0);
	sem_init(&counts->left, 0, 0);
}

bool thread_exit_init(void)
{
	void (*post)(void *) = (void (*)(void *))(void (*)(void))sem_post;
	int made = 0;

	counts = malloc(sizeof(*counts));
	thread_exit_reset();
	/* Each gets the lowest key that is free. */
	while (counts && made < NR_KEYS &&
	       !pthread_key_create(&keys[made], made == KEY_TBUF ? tbuf_thread_exit : post))
		made++;
	if (made == NR_KEYS)
		return true;
	while (made--)
		pthread_key_delete(keys[made]);
	free(counts);
	counts = NULL;
	return false;
}

void thread_exit_watch(struct thread_buffer *tbuf)
{
	int saved_errno = errno;

	pthread_setspecific(keys[KEY_BEFORE], &counts->entered);
	pthread_setspecific(keys[KEY_TBUF], tbuf);
	pthread_setspecific(keys[KEY_AFTER], &counts->left);
	errno = saved_errno;
}

static bool threads_are_exiting(void)
{
	int entered = 0, left = 0;

	/* In this order, equal counts mean that there was a moment with none in between. */
	sem_getvalue(&counts->left, &left);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	sem_getvalue(&counts->entered, &entered);
	return left < entered;
}

/* The sleeps are on a futex, which any sandbox with threads allows. */
void thread_exit_fini(const struct process *process)
{
	const struct timespec timeout = { .tv_nsec = SLEEP_NS };
	int saved_errno = errno, never = 0;

	pthread_key_delete(keys[KEY_TBUF]);
	for (int i = 0; threads_are_exiting() && i < MAX_SLEEPS; i++)
		syscall(SYS_futex, &never, FUTEX_WAIT_PRIVATE, 0, &timeout);
	pthread_key_delete(keys[KEY_BEFORE]);
	pthread_key_delete(keys[KEY_AFTER]);
	if (!tbuf_first(process)) {
		free(counts);
		counts = NULL;
	}
	errno = saved_errno;
}
