/* SPDX-License-Identifier: BSD-2-Clause */
/* Opening a file with libdw, at a cost in memory that is known beforehand. */
#ifndef SYMBOLS_NAMES_DWARF_FILE_H
#define SYMBOLS_NAMES_DWARF_FILE_H

#include <elfutils/libdw.h>

#include "symbols/names/debug_file.h"

/* Zeroed is closed. */
struct dwarf_file {
	struct elf_file file;
	Dwarf *dwarf;
	size_t bytes;
	const Elf_Data *lines; /* .debug_line, or NULL */
};

/* Returns false if it has no debug information, or more than @max_bytes. It does not keep @fd. */
bool dwarf_file_open(struct dwarf_file *file, int fd, size_t max_bytes);
void dwarf_file_close(struct dwarf_file *file);

#endif /* SYMBOLS_NAMES_DWARF_FILE_H */
