// SPDX-License-Identifier: BSD-2-Clause
/* A directory that the traced processes write to. No name in it is followed as a link. */
#include "ocaml/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ocaml/find.h"

/* A process that floods the directory gets no more of our time than this. */
#define MAX_ENTRIES 4096

struct file_name {
	char text[24];
};

static struct file_name file_name(pid_t pid)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%d.events", pid);
	return name;
}

static int open_under(struct spool *spool, const char *place)
{
	size_t outer_size =
		(size_t)snprintf(spool->path, sizeof(spool->path), "%s/tracer-ocaml.XXXXXX", place);
	int err;

	if (!mkdtemp(spool->path))
		return -errno;
	if (!chmod(spool->path, 0711)) {
		snprintf(spool->path + outer_size, sizeof(spool->path) - outer_size, "/XXXXXX");
		if (mkdtemp(spool->path) && !chmod(spool->path, 01733))
			spool->dir = opendir(spool->path);
	}
	if (spool->dir)
		return 0;
	err = -errno;
	rmdir(spool->path);
	spool->path[outer_size] = '\0';
	rmdir(spool->path);
	return err;
}

/* In memory if possible: pages that a disk is written from make the program wait. */
int spool_open(struct spool *spool)
{
	return open_under(spool, "/dev/shm") ? open_under(spool, "/tmp") : 0;
}

int spool_each(struct spool *spool, int (*fn)(pid_t pid, void *ctx), void *ctx)
{
	struct dirent *entry;
	int result = 0;

	rewinddir(spool->dir);
	for (size_t i = 0; i < MAX_ENTRIES && !result && (entry = readdir(spool->dir)); i++) {
		pid_t pid = ocaml_name_pid(entry->d_name);

		if (pid && !strcmp(entry->d_name, file_name(pid).text))
			result = fn(pid, ctx);
	}
	return result;
}

/* O_PATH opens nothing, so a FIFO or a device is refused untouched. */
int spool_open_file(const struct spool *spool, pid_t pid)
{
	int handle =
		openat(dirfd(spool->dir), file_name(pid).text, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	char again[32];
	int fd = -EPERM;

	if (handle < 0)
		return -errno;
	if (!fstat(handle, &status) && S_ISREG(status.st_mode) && status.st_nlink == 1) {
		snprintf(again, sizeof(again), "/proc/self/fd/%d", handle);
		fd = open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		fd = fd < 0 ? -errno : fd;
	}
	close(handle);
	return fd;
}

static void remove_entry(const struct spool *spool, const char *name)
{
	if (unlinkat(dirfd(spool->dir), name, 0))
		unlinkat(dirfd(spool->dir), name, AT_REMOVEDIR);
}

void spool_remove_file(const struct spool *spool, pid_t pid)
{
	remove_entry(spool, file_name(pid).text);
}

void spool_remove(struct spool *spool)
{
	struct dirent *entry;

	/* Nobody can add to it from here on, so the listing ends. */
	fchmod(dirfd(spool->dir), 0700);
	rewinddir(spool->dir);
	while ((entry = readdir(spool->dir)))
		remove_entry(spool, entry->d_name);
	rmdir(spool->path);
	*strrchr(spool->path, '/') = '\0';
	rmdir(spool->path);
}

void spool_close(struct spool *spool)
{
	if (spool->dir)
		closedir(spool->dir);
	spool->dir = NULL;
}
