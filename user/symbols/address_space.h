/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which code each traced process had where, and when. A stack is read some time after it was taken,
 * and by then its process may have unloaded a library, run another program, or exited.
 */
#ifndef SYMBOLS_ADDRESS_SPACE_H
#define SYMBOLS_ADDRESS_SPACE_H

#include "symbols/binary.h"

/* Zeroed is empty. Whatever cannot be read or stored leaves addresses unknown. */
struct address_spaces {
	/* May be NULL. Called when a process that has exited is dropped. */
	void (*on_drop)(struct address_spaces *spaces, pid_t pid);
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
void address_spaces_refresh(struct address_spaces *spaces, pid_t pid);
/* Says that its mappings have changed, so that an unknown address is worth a refresh. */
void address_spaces_expect_code(struct address_spaces *spaces, pid_t pid);
void address_spaces_fork(struct address_spaces *spaces, pid_t parent, pid_t child, uint64_t ns);
/* Says that no moment much before @ns will be asked about. */
void address_spaces_advance(struct address_spaces *spaces, uint64_t ns);
/* Valid until the next call. NULL unless exactly one file can have been at @address. */
const struct place *address_spaces_place(struct address_spaces *spaces, const struct moment *moment,
					 uint64_t address);
/* A number that changes when the process is found to have new code. */
uint64_t address_spaces_version(const struct address_spaces *spaces, pid_t pid);
/* Calls @fn for each file of code that it had then, until that returns nonzero, and returns that.
 */
int address_spaces_each_binary(struct address_spaces *spaces, const struct moment *moment,
			       int (*fn)(const struct loaded_binary *loaded, void *ctx), void *ctx);
void address_spaces_release(struct address_spaces *spaces);

#endif /* SYMBOLS_ADDRESS_SPACE_H */
