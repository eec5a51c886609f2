/* SPDX-License-Identifier: BSD-2-Clause */
/* Of a machine instruction, where it leads and whether a uprobe can be put on it. */
#ifndef FUNCTIONS_INSTRUCTION_H
#define FUNCTIONS_INSTRUCTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "abi/ring/usdt.h"
#include "base/error.h"

enum instruction_flow {
	FLOW_ONWARD,
	FLOW_CALL, /* to @target, or with 0 through a pointer */
	FLOW_RETURN,
	FLOW_JUMP,	    /* to @target, if its @test passes */
	FLOW_JUMP_INDIRECT, /* to the value of its test's operand */
	FLOW_TRAP,
};

enum branch_test_kind {
	TEST_ALWAYS,
	TEST_X86_FLAGS, /* @code is the instruction's condition */
	TEST_ARM64_FLAGS,
	TEST_ZERO, /* the bits of @mask are all clear */
	TEST_NOT_ZERO,
	TEST_DESTINATION, /* of an indirect jump */
};

/* What a probe on a jump has to read, to tell where that will go. */
struct branch_test {
	enum branch_test_kind kind;
	uint8_t code;
	uint64_t mask;
	struct usdt_arg operand;
};

enum instruction_flags {
	INSN_PROBEABLE = 1 << 0,
	INSN_EMULATED = 1 << 1,	       /* by the kernel, which takes a second trap for any other */
	INSN_KEEPS_REGISTERS = 1 << 2, /* those that pass arguments, and the stack pointer */
	INSN_COMPARES = 1 << 3,	       /* and does nothing else, so it cannot fault */
	INSN_IMPLAUSIBLE = 1 << 4,     /* data that happens to decode */
	INSN_SWITCH = 1 << 5,	       /* an indirect jump that is marked as one through a table */
	INSN_SUMS = 1 << 6,	       /* it adds two registers, into @sum */
	INSN_LOAD_EXCLUSIVE = 1 << 7,
	INSN_STORE_EXCLUSIVE = 1 << 8,
};

struct instruction {
	uint64_t address;
	uint64_t target;
	uint64_t reference;	  /* an address that it reads, writes or takes; or 0 */
	uint16_t reference_bytes; /* 0 if it only takes it */
	uint16_t flags;
	uint8_t size;
	uint8_t sum;
	enum instruction_flow flow;
	struct branch_test test;
};

struct instruction_decoder {
	/* Returns false if @code does not start with an instruction. @out is zeroed but for its
	 * address. */
	bool (*decode)(const struct instruction_decoder *decoder, const uint8_t *code, size_t size,
		       struct instruction *out);
	uint8_t fixed_bytes; /* the size of every instruction, or 0 */
	void *state;	     /* for free() */
};

extern const struct instruction_decoder arm64_decoder;
/* Loads Zydis. Returns 0 or -errno. */
int x86_decoder_open(struct instruction_decoder *decoder, struct tracer_error *error);

/* For a test of flags or bits, given the value of its operand. */
bool branch_is_taken(const struct branch_test *test, uint64_t value);

static inline struct usdt_arg register_arg(uint8_t number)
{
	return (struct usdt_arg){ .size_bytes = sizeof(uint64_t),
				  .base = number,
				  .index = USDT_NO_REGISTER };
}

#endif /* FUNCTIONS_INSTRUCTION_H */
