/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which code each traced process had where, and when. A stack is read some time after it was taken,
 * and by then its process may have unloaded a library, run another program, or exited.
 */
#ifndef SYMBOLS_ADDRESS_SPACE_H
#define SYMBOLS_ADDRESS_SPACE_H

#include "symbols/binary.h"

/* Zeroed is empty. Whatever cannot be read or stored leaves addresses unknown. */
struct spaces {
	struct worker *worker; /* borrowed */
	struct map by_pid;
	struct binaries binaries;
	size_t nr_regions;
	uint64_t swept_ns;
};

/* A process at one time. */
struct moment {
	pid_t pid;
	uint64_t image; /* ring_image() */
	uint64_t ns;
};

/* Reads the process's mappings as they are now. */
void spaces_refresh(struct spaces *spaces, pid_t pid);
/* Says that its mappings have changed, so that an unknown address is worth a refresh. */
void spaces_expect_code(struct spaces *spaces, pid_t pid);
void spaces_fork(struct spaces *spaces, pid_t parent, pid_t child, uint64_t ns);
/* Says that no moment much before @ns will be asked about. */
void spaces_advance(struct spaces *spaces, uint64_t ns);
/* Valid until the next call. NULL unless exactly one file can have been at @address. */
const struct place *spaces_place(struct spaces *spaces, const struct moment *moment,
				 uint64_t address);
void spaces_release(struct spaces *spaces);

#endif /* SYMBOLS_ADDRESS_SPACE_H */
