/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether libdw can be trusted with an .eh_frame: one instruction can have it allocate 2 GiB. */
#ifndef SYMBOLS_UNWIND_CHECK_H
#define SYMBOLS_UNWIND_CHECK_H

#include "symbols/unwind_table.h"

/* @entries is the section, which is at @address. @table has its index, if there is one. */
bool unwind_table_is_safe(const struct unwind_table *table, Elf *elf, Elf_Data *entries,
			  uint64_t address);

#endif /* SYMBOLS_UNWIND_CHECK_H */
