/* SPDX-License-Identifier: BSD-2-Clause */
/* All that names the code of one binary: its own symbols, and what its debug file adds. */
#ifndef SYMBOLS_NAMES_NAMES_H
#define SYMBOLS_NAMES_NAMES_H

#include "base/map.h"
#include "symbols/names/debug_info.h"
#include "symbols/symbols.h"

/* The functions at one address, innermost first. The last is the one that was not inlined. */
struct sources {
	size_t count;
	struct source_frame frames[]; /* demangled */
};

struct names {
	int debug_fd; /* or negative */
	struct elf_file debug_file;
	struct symbols own_symbols;
	struct symbols debug_symbols;
	size_t symbol_bytes;

	int info_fd; /* borrowed; negative once it has been read, or if there is none */
	struct debug_info *info;
	struct map sources; /* by address */
	size_t source_bytes;
};

/* @own is the binary's file, which must outlast them, or NULL. What cannot be read is left out. */
void names_open(struct names *names, const struct debug_search *search,
		const struct tracer_binary *binary, const struct elf_file *own);
void names_close(struct names *names);

/* As symbols_find(). */
uint64_t names_function(const struct names *names, uint64_t address, char name[SYMBOL_MAX_BYTES]);
/*
 * NULL if nothing is known; valid until the next call. The first call reads the debug information,
 * as debug_info_open() does.
 */
const struct sources *names_sources(struct names *names, const struct debug_search *search,
				    size_t *room_bytes, uint64_t address);
/* One of the frames that @sources makes of @frame. Its texts are theirs. */
struct tracer_frame sources_frame(const struct sources *sources, size_t index,
				  const struct tracer_frame *frame);

#endif /* SYMBOLS_NAMES_NAMES_H */
