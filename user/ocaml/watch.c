// SPDX-License-Identifier: BSD-2-Clause
/* Answering the kernel for each open() in the spool, and clearing up after each process. */
#include "ocaml/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/fanotify.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ocaml/find.h"
#include "ocaml/link.h"

#define MAX_QUEUED 256
/* In epoll's data, where all else is a pid. */
#define KEY_OPEN 0
#define KEY_STOP UINT64_MAX

/* A process that has a ring. */
struct owner {
	int pidfd;
	int link_dir_fd; /* -1 without a link */
	bool preserved;
	char path[sizeof(((struct spool *)0)->path) + 24];
};

struct watch {
	const struct spool *spool;
	pthread_t thread;
	int epoll_fd;
	int fanotify_fd;
	int stop_fd;

	/* The thread's own. */
	struct map owners; /* by pid */
	struct map programs;
	bool has_preserved;

	pthread_mutex_t lock; /* of the rest */
	struct {
		pid_t pid;
		int fd;
	} queue[MAX_QUEUED];
	size_t nr_queued;
	bool dropped;
};

static int listen_to(const struct watch *watch, int fd, uint64_t key)
{
	return epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN, .data.u64 = key });
}

static void hand_over(struct watch *watch, pid_t pid, int fd)
{
	pthread_mutex_lock(&watch->lock);
	fd = watch->nr_queued < MAX_QUEUED ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
	if (fd >= 0) {
		watch->queue[watch->nr_queued].pid = pid;
		watch->queue[watch->nr_queued++].fd = fd;
	}
	watch->dropped |= fd < 0;
	pthread_mutex_unlock(&watch->lock);
}

int watch_take(struct watch *watch, pid_t *pid)
{
	int fd;

	pthread_mutex_lock(&watch->lock);
	if (watch->nr_queued) {
		*pid = watch->queue[--watch->nr_queued].pid;
		fd = watch->queue[watch->nr_queued].fd;
	} else {
		fd = watch->dropped ? -ENOBUFS : -EAGAIN;
		watch->dropped = false;
	}
	pthread_mutex_unlock(&watch->lock);
	return fd;
}

static struct owner *owner_new(struct watch *watch, pid_t pid, pid_t own_pid)
{
	struct owner *owner = malloc(sizeof(*owner));

	if (!owner || map_put(&watch->owners, (uint64_t)pid, owner)) {
		free(owner);
		return NULL;
	}
	*owner = (struct owner){ .pidfd = (int)syscall(SYS_pidfd_open, pid, 0), .link_dir_fd = -1 };
	snprintf(owner->path, sizeof(owner->path), "%s/%d.events", watch->spool->path, own_pid);
	listen_to(watch, owner->pidfd, (uint64_t)pid);
	return owner;
}

/* The runtime removes its file as it exits, but not if it is killed or runs another program. */
static void owner_free(struct watch *watch, struct owner *owner)
{
	bool exited = poll(&(struct pollfd){ .fd = owner->pidfd, .events = POLLIN }, 1, 0) > 0;

	if (exited && !owner->preserved) {
		unlinkat(dirfd(watch->spool->dir), basename(owner->path), 0);
		if (owner->link_dir_fd >= 0)
			link_remove(owner->link_dir_fd, owner->path);
	} else if (owner->link_dir_fd >= 0) {
		close(owner->link_dir_fd);
	}
	watch->has_preserved |= owner->preserved;
	/* A child that the caller has forked may hold the descriptor too. */
	epoll_ctl(watch->epoll_fd, EPOLL_CTL_DEL, owner->pidfd, NULL);
	close(owner->pidfd);
	free(owner);
}

static pid_t pid_in_name(int fd)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, path, sizeof(path) - 1) > 0 ? ocaml_name_pid(basename(path)) : 0;
}

/* Consumers open rings too, and a process opens its own again after an exec. */
static void see_to_open(struct watch *watch, pid_t pid, int fd)
{
	struct owner *owner = map_get(&watch->owners, (uint64_t)pid);
	pid_t own_pid = ocaml_own_pid(pid);
	enum ring_demand demand;
	struct stat ring;

	if (pid <= 0 || pid_in_name(fd) != own_pid || fstat(fd, &ring) || !S_ISREG(ring.st_mode) ||
	    ring.st_nlink != 1)
		return;
	if (!owner) {
		hand_over(watch, pid, fd);
		owner = owner_new(watch, pid, own_pid);
	}
	if (!owner || owner->link_dir_fd >= 0)
		return;
	demand = link_demand(pid, &watch->programs);
	if (demand != DEMAND_NONE)
		owner->link_dir_fd = link_make(pid, owner->path, &ring);
	owner->preserved = demand == DEMAND_PRESERVED && owner->link_dir_fd >= 0;
}

static void answer_open(struct watch *watch)
{
	struct fanotify_event_metadata event;
	struct fanotify_response response = { .response = FAN_ALLOW };

	if (read(watch->fanotify_fd, &event, sizeof(event)) != sizeof(event) || event.fd < 0)
		return;
	see_to_open(watch, event.pid, event.fd);
	response.fd = event.fd;
	/* It fails only if the process was killed meanwhile. */
	(void)!write(watch->fanotify_fd, &response, sizeof(response));
	close(event.fd);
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
		if (event.data.u64 == KEY_OPEN)
			answer_open(watch);
		else
			owner_free(watch, map_remove(&watch->owners, event.data.u64));
	}
}

static int start(struct watch *watch)
{
	sigset_t all, usual;
	int err;

	watch->fanotify_fd = fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC | FAN_NONBLOCK,
					   O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (watch->fanotify_fd < 0 ||
	    fanotify_mark(watch->fanotify_fd, FAN_MARK_ADD, FAN_OPEN_PERM | FAN_EVENT_ON_CHILD,
			  dirfd(watch->spool->dir), NULL) ||
	    listen_to(watch, watch->fanotify_fd, KEY_OPEN) ||
	    listen_to(watch, watch->stop_fd, KEY_STOP))
		return errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	err = pthread_create(&watch->thread, NULL, run_watch, watch);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	return err;
}

static void release(struct watch *watch)
{
	close(watch->fanotify_fd);
	close(watch->stop_fd);
	close(watch->epoll_fd);
	free(watch);
}

struct watch *watch_new(const struct spool *spool)
{
	struct watch *watch = malloc(sizeof(*watch));
	int err;

	if (!watch)
		return NULL;
	*watch = (struct watch){ .spool = spool,
				 .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
				 .stop_fd = eventfd(0, EFD_CLOEXEC),
				 .lock = PTHREAD_MUTEX_INITIALIZER };
	err = start(watch);
	if (!err)
		return watch;
	release(watch);
	errno = err;
	return NULL;
}

bool watch_free(struct watch *watch)
{
	bool has_preserved;

	eventfd_write(watch->stop_fd, 1);
	pthread_join(watch->thread, NULL);
	map_for_each(&watch->owners, slot)
		owner_free(watch, slot->value);
	map_release(&watch->owners);
	map_release(&watch->programs);
	while (watch->nr_queued)
		close(watch->queue[--watch->nr_queued].fd);
	has_preserved = watch->has_preserved;
	release(watch);
	return has_preserved;
}
