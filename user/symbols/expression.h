/* SPDX-License-Identifier: BSD-2-Clause */
/* The DWARF expressions of unwind tables, which libdw parses but leaves to its caller to run. */
#ifndef SYMBOLS_EXPRESSION_H
#define SYMBOLS_EXPRESSION_H

#include <elfutils/libdw.h>

#include "symbols/registers.h"

struct expression_input {
	const struct registers *registers;
	const struct memory_reader *memory;
	uint64_t cfa; /* 0 while that itself is being worked out */
};

/* These give 0 if the expression needs anything that is not known. */
uint64_t expression_value(const Dwarf_Op *ops, size_t count, const struct expression_input *input);
/* What is in the place, in memory or a register, that the expression describes. */
uint64_t expression_contents(const Dwarf_Op *ops, size_t count,
			     const struct expression_input *input);

#endif /* SYMBOLS_EXPRESSION_H */
