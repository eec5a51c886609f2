/* SPDX-License-Identifier: BSD-2-Clause */
/* How to get from a place in a function to its caller. */
#ifndef SYMBOLS_FRAME_RULE_H
#define SYMBOLS_FRAME_RULE_H

#include "target/elf.h"

struct Dwarf_CFI_s;

/* 0 is unknown. */
struct registers {
	uint64_t ip;
	uint64_t sp;
	uint64_t fp;
	uint64_t lr;
};

struct memory_reader {
	/* Gives the bytes that were there at the moment, or returns false. */
	bool (*read)(const struct memory_reader *memory, uint64_t address, void *into, size_t size);
};

/* 0 if it cannot be read. */
static inline uint64_t memory_word(const struct memory_reader *memory, uint64_t address)
{
	uint64_t word;

	return memory->read(memory, address, &word, sizeof(word)) ? word : 0;
}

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

/* The caller's registers; its @ip is 0 if it cannot be found. */
struct registers frame_rule_apply(const struct frame_rule *rule, const struct registers *frame,
				  const struct memory_reader *memory);

#endif /* SYMBOLS_FRAME_RULE_H */
