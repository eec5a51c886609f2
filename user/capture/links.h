/* SPDX-License-Identifier: BSD-2-Clause */
/* Sets of BPF links, to uprobes and tracepoints. They are slow to close, and quicker together. */
#ifndef CAPTURE_LINKS_H
#define CAPTURE_LINKS_H

#include <sys/types.h>

struct link {
	int fd;
	int file_fd; /* these two are its request's; the program of a tracepoint has neither */
	pid_t pid;
};

/* Zeroed is empty. */
struct links {
	struct link *items;
	size_t size;
	size_t capacity;
};

/* Hands all of @from over to @to, or closes them if there is no memory. */
void links_move(struct links *to, struct links *from);
/* The same for those on @file_fd, and those that are filtered by @pid; either may be -1. */
void links_move_some(struct links *to, struct links *from, int file_fd, pid_t pid);
void links_close(struct links *links);

#endif /* CAPTURE_LINKS_H */
