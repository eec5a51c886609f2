/* SPDX-License-Identifier: BSD-2-Clause */
/* A file's .eh_frame, which also tells where its functions start. */
#ifndef SYMBOLS_UNWIND_TABLE_H
#define SYMBOLS_UNWIND_TABLE_H

#include "symbols/frame_rule.h"

/* Zeroed is empty. */
struct unwind_table {
	struct Dwarf_CFI_s *cfi;
	size_t bytes;
	uint64_t index_address;
	const int32_t (*index)[2]; /* from that address: a function's start, and its entry */
	size_t nr_functions;
};

/* What cannot be read is left out. It lasts no longer than @file. */
void unwind_table_read(struct unwind_table *table, const struct elf_file *file);
void unwind_table_release(struct unwind_table *table);
/* For an @address that the table covers, the start of its function; or 0. */
uint64_t unwind_table_function(const struct unwind_table *table, uint64_t address);

#endif /* SYMBOLS_UNWIND_TABLE_H */
