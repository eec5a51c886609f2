/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The directory in which a launched command, and all that it starts, put their rings. They are told
 * to preserve them, so that even the shortest run is read, and we remove them.
 *
 * An OCaml program aborts if it cannot create its file. So any user may write to the directory,
 * since the command may change its user, and it stays for as long as any of those processes does.
 * Its name is the only key to it: it lies in a directory that nobody else can list.
 */
#ifndef OCAML_SPOOL_H
#define OCAML_SPOOL_H

#include <dirent.h>
#include <sys/types.h>

/* Zeroed is closed. */
struct spool {
	DIR *dir;
	char path[64];
};

/* Returns 0 or -errno. */
int spool_open(struct spool *spool);
/* Calls @fn with the pid of each file, until it returns nonzero. Returns that, or 0. */
int spool_each(struct spool *spool, int (*fn)(pid_t pid, void *ctx), void *ctx);
/* Opens the file of @pid if it is a regular one, with no other name. Returns -errno otherwise. */
int spool_open_file(const struct spool *spool, pid_t pid);
void spool_remove_file(const struct spool *spool, pid_t pid);
/* Removes the directory and what is in it. */
void spool_remove(struct spool *spool);
void spool_close(struct spool *spool);

#endif /* OCAML_SPOOL_H */
