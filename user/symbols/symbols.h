/* SPDX-License-Identifier: BSD-2-Clause */
/* The functions of an ELF file, by address. Their names stay in the file until they are wanted. */
#ifndef SYMBOLS_SYMBOLS_H
#define SYMBOLS_SYMBOLS_H

#include "symbols/demangle.h"
#include "target/elf.h"

/* Zeroed is empty. */
struct symbols {
	int fd; /* borrowed */
	uint64_t names_offset;
	struct symbol *items;
	size_t size;
	bool is_whole; /* it has the static functions too, and none was left out */
};

/* What cannot be read is left out. */
void symbols_read(struct symbols *symbols, const struct elf_file *file);
size_t symbols_bytes(const struct symbols *symbols);
void symbols_release(struct symbols *symbols);

/* Of a function's names, people know the one with the fewest underscores, and then the shortest. */
size_t symbol_obscurity(const char *name);
/* Returns the start of the function that holds @address, with its name demangled; or else 0. */
uint64_t symbols_find(const struct symbols *symbols, uint64_t address, char name[SYMBOL_MAX_BYTES]);

#endif /* SYMBOLS_SYMBOLS_H */
