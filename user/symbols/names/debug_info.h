/* SPDX-License-Identifier: BSD-2-Clause */
/* From an address to its file and line, and the functions that were inlined there, by DWARF. */
#ifndef SYMBOLS_NAMES_DEBUG_INFO_H
#define SYMBOLS_NAMES_DEBUG_INFO_H

#include "symbols/names/debug_file.h"

#define MAX_SOURCE_FRAMES 32

struct debug_info;

/* What is not known is NULL or 0. The texts last as long as the debug information. */
struct source_frame {
	const char *function; /* it may be mangled */
	const char *file;
	uint32_t line;
};

/*
 * Returns NULL if @fd has none, or too much for @room_bytes. It takes its memory from there, also
 * as it goes on, and gives it back when it is freed. @search is for what dwz has moved elsewhere.
 */
struct debug_info *debug_info_open(int fd, const struct debug_search *search, size_t *room_bytes);
void debug_info_free(struct debug_info *info);
/* Innermost first; the last is the one that was not inlined. Returns how many there are. */
size_t debug_info_find(struct debug_info *info, uint64_t address,
		       struct source_frame frames[MAX_SOURCE_FRAMES]);
/* Calls @fn with the function of each inlined call until it returns nonzero, and returns that. */
int debug_info_each_inlined(struct debug_info *info, int (*fn)(const char *function, void *ctx),
			    void *ctx);

#endif /* SYMBOLS_NAMES_DEBUG_INFO_H */
