/* SPDX-License-Identifier: BSD-2-Clause */
/* How to get from a place in a function to its caller. */
#ifndef SYMBOLS_FRAME_RULE_H
#define SYMBOLS_FRAME_RULE_H

#include "symbols/registers.h"
#include "target/elf.h"

struct Dwarf_CFI_s;
struct Dwarf_Frame_s;

#define NR_COLUMNS (NR_GENERAL_REGISTERS + 1)

/* Zeroed is unknown. */
struct frame_rule {
	enum {
		RULE_UNKNOWN,
		RULE_OUTERMOST,
		RULE_TABLE,
		/* The rest are for code that has no table. */
		RULE_FRAME_RECORD, /* the function points its frame pointer at one */
		RULE_NO_FRAME,	   /* the return address is where the call left it */
		RULE_SIGNAL_RETURN,
		RULE_UPROBE_TRAMPOLINE,
	} kind;
	/* Nearly every row of a table comes down to these, which spare a step the calls of libdw.
	 */
	uint64_t restored;	   /* a bit for each column that has a place */
	int16_t slots[NR_COLUMNS]; /* that place, from the CFA; 0 if only @row can tell */
	int32_t cfa_offset;
	int8_t cfa_register; /* -1 if only @row can tell */
	uint8_t return_column;
	bool is_signal_frame;
	struct Dwarf_Frame_s *row; /* NULL if they say it all */

	uint8_t pushed_bytes; /* by a stub or the trampoline */
	/* These hold only for a frame that was interrupted here. */
	bool at_return;
	bool at_probe; /* a long NOP */
	bool in_probe; /* between the two instructions that the kernel puts in that */
};

/* @cfi may be NULL. Addresses are those at link time. */
struct frame_rule frame_rule_from_table(struct Dwarf_CFI_s *cfi, uint64_t address);
void frame_rule_release(struct frame_rule *rule);

/* The caller's registers; its @ip is 0 if it cannot be found. */
struct registers frame_rule_apply(const struct frame_rule *rule, const struct registers *frame,
				  const struct memory_reader *memory);

#endif /* SYMBOLS_FRAME_RULE_H */
