// SPDX-License-Identifier: BSD-2-Clause
/* Keeping the links to the spool's rings, from each one's creation to the exit of its process. */
#include "ocaml/watch.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"
#include "ocaml/find.h"
#include "ocaml/link.h"

/* Each takes two descriptors. */
#define MAX_LINKS 256
/* In epoll's data, where all else is a pid. */
#define KEY_CREATED 0
#define KEY_STOP UINT64_MAX

struct link {
	int pidfd;
	int dir_fd;
	char path[PATH_MAX];
};

struct watch {
	const struct spool *spool;
	pthread_t thread;
	bool started;
	int epoll_fd;
	int inotify_fd;
	int stop_fd;
	struct map links; /* by pid */
	struct map *programs;
	bool has_linked;
};

static int listen_to(const struct watch *watch, int fd, uint64_t key)
{
	return epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN, .data.u64 = key });
}

static void drop_link(struct watch *watch, struct link *link, bool remove)
{
	if (remove)
		link_remove(link->dir_fd, link->path);
	close(link->dir_fd);
	/* A child that the caller has forked may hold the descriptor too. */
	epoll_ctl(watch->epoll_fd, EPOLL_CTL_DEL, link->pidfd, NULL);
	close(link->pidfd);
	free(link);
}

static struct link *new_link(const struct watch *watch, pid_t pid)
{
	struct link *link = malloc(sizeof(*link));

	if (!link)
		return NULL;
	snprintf(link->path, sizeof(link->path), "%s/%d.events", watch->spool->path, pid);
	link->dir_fd = link_make(pid, link->path);
	if (link->dir_fd < 0) {
		free(link);
		return NULL;
	}
	link->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	return link;
}

static void link_ring(struct watch *watch, pid_t pid)
{
	struct link *link;

	if (watch->links.size == MAX_LINKS || map_get(&watch->links, (uint64_t)pid) ||
	    !link_process_wants(pid, watch->spool->path, watch->programs))
		return;
	link = new_link(watch, pid);
	watch->has_linked |= link != NULL;
	if (link && (listen_to(watch, link->pidfd, (uint64_t)pid) ||
		     map_put(&watch->links, (uint64_t)pid, link)))
		drop_link(watch, link, true);
}

static void link_new_rings(struct watch *watch)
{
	_Alignas(struct inotify_event) char events[4096];
	ssize_t size = read(watch->inotify_fd, events, sizeof(events));

	for (ssize_t at = 0; at < size;) {
		const struct inotify_event *event = (const void *)(events + at);
		pid_t pid = event->len ? ocaml_name_pid(event->name) : 0;

		if (pid)
			link_ring(watch, pid);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
}

static void *run_watch(void *arg)
{
	struct watch *watch = arg;

	for (;;) {
		struct epoll_event event;

		if (epoll_wait(watch->epoll_fd, &event, 1, -1) != 1)
			continue;
		if (event.data.u64 == KEY_STOP)
			return NULL;
		if (event.data.u64 == KEY_CREATED)
			link_new_rings(watch);
		else
			drop_link(watch, map_remove(&watch->links, event.data.u64), true);
	}
}

static bool prepare(struct watch *watch)
{
	return inotify_add_watch(watch->inotify_fd, watch->spool->path, IN_CREATE) >= 0 &&
	       !listen_to(watch, watch->inotify_fd, KEY_CREATED) &&
	       !listen_to(watch, watch->stop_fd, KEY_STOP);
}

void watch_start(struct watch *watch)
{
	if (watch)
		watch->started = !thread_create(&watch->thread, run_watch, watch);
}

static void release(struct watch *watch)
{
	close(watch->inotify_fd);
	close(watch->stop_fd);
	close(watch->epoll_fd);
	free(watch);
}

struct watch *watch_new(const struct spool *spool, struct map *programs)
{
	struct watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct watch){ .spool = spool,
				 .programs = programs,
				 .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
				 .inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
				 .stop_fd = eventfd(0, EFD_CLOEXEC) };
	if (prepare(watch))
		return watch;
	release(watch);
	return NULL;
}

bool watch_free(struct watch *watch)
{
	bool has_linked;

	if (!watch)
		return false;
	eventfd_write(watch->stop_fd, 1);
	if (watch->started)
		pthread_join(watch->thread, NULL);
	map_for_each(&watch->links, slot) {
		struct link *link = slot->value;
		struct pollfd exited = { .fd = link->pidfd, .events = POLLIN };

		drop_link(watch, link, poll(&exited, 1, 0) > 0);
	}
	map_release(&watch->links);
	has_linked = watch->has_linked;
	release(watch);
	return has_linked;
}
