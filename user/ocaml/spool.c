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

static void remove_entry(const struct spool *spool, const char *name)
{
	if (unlinkat(dirfd(spool->dir), name, 0))
		unlinkat(dirfd(spool->dir), name, AT_REMOVEDIR);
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
