/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The directory in which a launched command, and all that it starts, put their rings. The working
 * directory may be read-only, and a program that knows nothing of rings should find none there.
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
/* Removes the directory and what is in it. */
void spool_remove(struct spool *spool);
void spool_close(struct spool *spool);

#endif /* OCAML_SPOOL_H */
