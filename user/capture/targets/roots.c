// SPDX-License-Identifier: BSD-2-Clause
/* Watching processes by their pidfds. */
#include "capture/targets/roots.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"

int roots_add(struct roots *roots, pid_t pid, int epoll_fd, struct tracer_error *error)
{
	int pidfd;

	for_each_root(roots, root)
		if (root->pid == pid)
			return 0;
	if (array_reserve(roots->items, roots->capacity, roots->size + 1))
		return error_no_memory(error);
	pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (pidfd >= 0)
		roots->items[roots->size++] = (struct root){ pid, pidfd };
	if (pidfd < 0 ||
	    epoll_ctl(epoll_fd, EPOLL_CTL_ADD, pidfd, &(struct epoll_event){ .events = EPOLLIN }))
		return error_system(error, errno, "cannot watch process %d", pid);
	return 0;
}

pid_t roots_take_exited(struct roots *roots)
{
	for_each_root(roots, root) {
		pid_t pid = root->pid;

		if (poll(&(struct pollfd){ .fd = root->pidfd, .events = POLLIN }, 1, 0) <= 0)
			continue;
		close(root->pidfd);
		*root = roots->items[--roots->size];
		return pid;
	}
	return 0;
}

void roots_release(struct roots *roots)
{
	for_each_root(roots, root)
		close(root->pidfd);
	free(roots->items);
}
