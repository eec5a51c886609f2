/* SPDX-License-Identifier: BSD-2-Clause */
/* Finding the file that has a binary's symbols and debug information. */
#ifndef SYMBOLS_NAMES_DEBUG_FILE_H
#define SYMBOLS_NAMES_DEBUG_FILE_H

#include <tracer/event.h>

#include "target/elf.h"

#define MAX_BUILD_ID_BYTES 64

/* Where to look, besides this machine's /usr/lib/debug and the binary's own folder. */
struct debug_search {
	pid_t tid;		    /* in this thread's root; 0 for none */
	const char *const *folders; /* NULL, or a list that ends with it */
	/* Last. Returns a descriptor, or a negative number. It may be NULL. */
	int (*fetch)(const struct debug_search *search, const struct tracer_binary *binary);
};

/* Returns its size, or 0 if the file has none. */
uint32_t build_id_read(const struct elf_file *file, uint8_t id[MAX_BUILD_ID_BYTES]);

/*
 * Opens a file with @binary's build id, or else with the checksum in its .gnu_debuglink; of
 * several, the one that has the most. @own is @binary's file, or NULL if that is not at hand, and
 * then a copy of the binary will do too. Returns a descriptor or -ENOENT.
 */
int debug_file_open(const struct debug_search *search, const struct tracer_binary *binary,
		    const struct elf_file *own);
/* The symbols that a stripped file keeps compressed (MiniDebugInfo), as a file; or -ENOENT. */
int debug_file_unpack(const struct elf_file *own);

#endif /* SYMBOLS_NAMES_DEBUG_FILE_H */
