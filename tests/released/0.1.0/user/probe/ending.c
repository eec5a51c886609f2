// SPDX-License-Identifier: BSD-2-Clause
/*
 * Hearing of a thread's end, in code that may be unloaded at any moment. A program may unload a
 * library as soon as its threads have left it, and cannot know that they come back as they end.
 *
 * The library cannot count those threads itself: one may be preempted on its way in or out. So libc
 * does, which runs the destructors in the order of their keys, and is never unloaded:
 *
 *	sem_post(entered), bin_thread_ended(bin), sem_post(left)
 */
#include <errno.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/producer.h"

#define NAP_NS 100000
#define MAX_NAPS 50000

enum {
	KEY_BEFORE,
	KEY_BIN,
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

void endings_reset(void)
{
	if (!counts)
		return;
	sem_init(&counts->entered, 0, 0);
	sem_init(&counts->left, 0, 0);
}

bool endings_open(void)
{
	void (*post)(void *) = (void (*)(void *))(void (*)(void))sem_post;
	int made = 0;

	counts = malloc(sizeof(*counts));
	endings_reset();
	/* Each gets the lowest key that is free. */
	while (counts && made < NR_KEYS &&
	       !pthread_key_create(&keys[made], made == KEY_BIN ? bin_thread_ended : post))
		made++;
	if (made == NR_KEYS)
		return true;
	while (made--)
		pthread_key_delete(keys[made]);
	free(counts);
	counts = NULL;
	return false;
}

void endings_watch(struct bin *bin)
{
	int saved_errno = errno;

	pthread_setspecific(keys[KEY_BEFORE], &counts->entered);
	pthread_setspecific(keys[KEY_BIN], bin);
	pthread_setspecific(keys[KEY_AFTER], &counts->left);
	errno = saved_errno;
}

static bool threads_are_ending(void)
{
	int entered = 0, left = 0;

	/* In this order, equal counts mean that there was a moment with none in between. */
	sem_getvalue(&counts->left, &left);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	sem_getvalue(&counts->entered, &entered);
	return left < entered;
}

/* The naps are on a futex, which any sandbox with threads allows. */
void endings_close(const struct process *process)
{
	const struct timespec nap = { .tv_nsec = NAP_NS };
	int saved_errno = errno, never = 0;

	pthread_key_delete(keys[KEY_BIN]);
	for (int i = 0; threads_are_ending() && i < MAX_NAPS; i++)
		syscall(SYS_futex, &never, FUTEX_WAIT_PRIVATE, 0, &nap);
	pthread_key_delete(keys[KEY_BEFORE]);
	pthread_key_delete(keys[KEY_AFTER]);
	if (!bin_first(process)) {
		free(counts);
		counts = NULL;
	}
	errno = saved_errno;
}
