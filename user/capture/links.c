// SPDX-License-Identifier: BSD-2-Clause
/* Handing links over, and closing them side by side. */
#include "capture/links.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/util.h"

#define MAX_CLOSERS 8
#define CLOSER_STACK_BYTES (64 * KIB)

void links_move(struct links *to, struct links *from)
{
	if (!array_reserve(to->items, to->capacity, to->size + from->size))
		while (from->size)
			to->items[to->size++] = from->items[--from->size];
	links_close(from);
}

void links_move_some(struct links *to, struct links *from, int file_fd, pid_t pid)
{
	for (size_t i = from->size; i--;) {
		struct link *link = &from->items[i];

		if ((link->file_fd != file_fd && link->pid != pid) ||
		    array_reserve(to->items, to->capacity, to->size + 1))
			continue;
		to->items[to->size++] = *link;
		*link = from->items[--from->size];
	}
}

struct closing {
	const struct links *links;
	size_t next;
};

static void close_rest(struct closing *closing)
{
	size_t i;

	while ((i = __atomic_fetch_add(&closing->next, 1, __ATOMIC_RELAXED)) < closing->links->size)
		syscall(SYS_close, closing->links->items[i].fd);
}

/* It has the thread-local storage of the thread that waits for it, so it keeps out of libc. */
static int run_closer(void *closing)
{
	syscall(SYS_setsid);
	close_rest(closing);
	return 0;
}

/*
 * With a fatal signal pending, the kernel gives up on taking a probe out, and leaves it in the
 * target. So the links are closed by processes of their own, which share our descriptors and
 * outlive a SIGKILL to us or our group. There are several, to share the waits for RCU grace
 * periods.
 */
void links_close(struct links *links)
{
	size_t wanted = min_u64(links->size, MAX_CLOSERS), nr_closers = 0;
	char *stacks = wanted ? malloc(wanted * CLOSER_STACK_BYTES) : NULL;
	struct closing closing = { links, 0 };
	pid_t closers[MAX_CLOSERS];
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	for (size_t i = 1; stacks && i <= wanted; i++) {
		closers[nr_closers] = clone(run_closer, stacks + i * CLOSER_STACK_BYTES,
					    CLONE_VM | CLONE_FILES, &closing);
		nr_closers += closers[nr_closers] > 0;
	}
	/* They send no SIGCHLD, so the caller's own wait() never sees them. */
	while (nr_closers)
		waitpid(closers[--nr_closers], NULL, __WCLONE);
	close_rest(&closing);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	free(stacks);
	free(links->items);
	*links = (struct links){ 0 };
}
