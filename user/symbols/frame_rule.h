/* SPDX-License-Identifier: BSD-2-Clause */
/* How to get from a place in a function to its caller. */
#ifndef SYMBOLS_FRAME_RULE_H
#define SYMBOLS_FRAME_RULE_H

#include "target/elf.h"

struct Dwarf_CFI_s;

/* The frame's address (CFA) is the stack pointer as it was before the call. */
struct frame_rule {
	enum {
		RULE_UNKNOWN,
		RULE_OUTERMOST,
		RULE_FROM_SP,
		RULE_FROM_FP,
		RULE_FRAME_RECORD, /* no table, but the function points its frame pointer at one */
	} kind;
	int64_t cfa_offset;
	struct saved_register {
		enum {
			REGISTER_LOST,
			REGISTER_UNCHANGED,
			REGISTER_ON_STACK
		} where;
		int64_t offset; /* from the CFA */
	} fp, return_address;
};

/* @cfi may be NULL. Addresses are those at link time. */
struct frame_rule frame_rule_from_table(struct Dwarf_CFI_s *cfi, uint64_t address);
/* Whether the function's first instructions, up to @address, set the frame pointer. */
bool keeps_frame_pointer(const struct elf_file *file, uint64_t function, uint64_t address);

#endif /* SYMBOLS_FRAME_RULE_H */
