/* SPDX-License-Identifier: BSD-2-Clause */
/* The processes that were asked for, as against their descendants. */
#ifndef CAPTURE_TARGETS_ROOTS_H
#define CAPTURE_TARGETS_ROOTS_H

#include "base/error.h"

struct root {
	pid_t pid;
	int pidfd;
};

/* Zeroed is empty. */
struct roots {
	struct root *items;
	size_t size;
	size_t capacity;
};

/* Adds it unless it is there. Its exit will make @epoll_fd readable. Returns 0 or -errno. */
int roots_add(struct roots *roots, pid_t pid, int epoll_fd, struct tracer_error *error);
/* Takes out one that has exited, whose pid may soon be a stranger's. Returns that, or 0. */
pid_t roots_take_exited(struct roots *roots);
void roots_release(struct roots *roots);

#define for_each_root(roots, each)                                                              \
	for (struct root *each = (roots)->items; each && each < (roots)->items + (roots)->size; \
	     each++)

#endif /* CAPTURE_TARGETS_ROOTS_H */
