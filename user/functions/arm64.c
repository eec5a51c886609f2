// SPDX-License-Identifier: BSD-2-Clause
/* The few A64 encodings that matter here. What can be probed is as arm_probe_decode_insn() says. */
#include <string.h>

#include "functions/instruction.h"

#define PSTATE 33 /* in struct pt_regs */
#define ZERO_REGISTER 31

static bool is(uint32_t word, uint32_t mask, uint32_t value)
{
	return (word & mask) == value;
}

/* A signed number of words, @bits wide, from bit @from on. */
static uint64_t displacement(uint32_t word, unsigned int from, unsigned int bits)
{
	return (uint64_t)((int64_t)((uint64_t)(word >> from) << (64 - bits)) >> (62 - bits));
}

static struct usdt_arg general_register(uint32_t field)
{
	return register_arg(field % 32 == ZERO_REGISTER ? USDT_NO_REGISTER : field % 32);
}

static bool decode_direct_branch(uint32_t word, struct instruction *out)
{
	enum branch_test_kind bit_test = word >> 24 & 1 ? TEST_NOT_ZERO : TEST_ZERO;
	uint64_t distance = displacement(word, 5, 19);

	out->flow = FLOW_JUMP;
	if (is(word, 0x7c000000, 0x14000000)) { /* b, bl */
		out->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		distance = displacement(word, 0, 26);
	} else if (is(word, 0xff000000, 0x54000000)) { /* b.cond, bc.cond */
		out->test = (struct branch_test){ TEST_ARM64_FLAGS, word & 15, 0,
						  register_arg(PSTATE) };
	} else if (is(word, 0x7e000000, 0x34000000)) { /* cbz, cbnz */
		out->test = (struct branch_test){ bit_test, 0, word >> 31 ? UINT64_MAX : UINT32_MAX,
						  general_register(word) };
	} else if (is(word, 0x7e000000, 0x36000000)) { /* tbz, tbnz */
		out->test = (struct branch_test){ bit_test, 0,
						  1ULL << (word >> 31 << 5 | (word >> 19 & 31)),
						  general_register(word) };
		distance = displacement(word, 5, 14);
	} else {
		out->flow = FLOW_ONWARD;
		return false;
	}
	out->target = out->address + distance;
	out->flags = is(word, 0xff000010, 0x54000010) ? 0 : INSN_PROBEABLE | INSN_EMULATED;
	return true;
}

/* The kernel neither steps nor emulates those that authenticate a pointer, such as retaa. */
static void decode_register_branch(uint32_t word, struct instruction *out)
{
	static const enum instruction_flow flows[] = { FLOW_JUMP_INDIRECT, FLOW_CALL, FLOW_RETURN,
						       FLOW_TRAP };

	out->flow = word >> 23 & 1 ? FLOW_TRAP : flows[word >> 21 & 3];
	if (out->flow == FLOW_JUMP_INDIRECT)
		out->test = (struct branch_test){ .kind = TEST_DESTINATION,
						  .operand = general_register(word >> 5) };
	if (out->flow != FLOW_TRAP && is(word, 0x011ffc1f, 0x001f0000))
		out->flags = INSN_PROBEABLE | INSN_EMULATED;
}

static void decode_system(uint32_t word, struct instruction *out)
{
	if (is(word, 0xfffff01f, 0xd503201f)) /* nop, bti, paciasp and the other hints */
		out->flags = INSN_KEEPS_REGISTERS;
	else if (is(word, 0xfffff01f, 0xd503301f)) /* barriers */
		out->flags = INSN_KEEPS_REGISTERS;
	else if (is(word, 0xffffffe0, 0xd53bd040)) /* mrs of the thread pointer */
		out->flags = INSN_PROBEABLE;
	else if (is(word, 0xff000003, 0xd4000000)) /* brk, hlt */
		out->flow = FLOW_TRAP;
}

static void decode_other(uint32_t word, struct instruction *out)
{
	if (is(word, 0x3b000000, 0x18000000)) { /* a load of a literal */
		out->reference = out->address + displacement(word, 5, 19);
		out->reference_bytes = word >> 26 & 1 ? 4 << (word >> 30) : word >> 30 == 1 ? 8 : 4;
	} else if (is(word, 0x3f800000, 0x08000000)) {
		out->flags = word >> 22 & 1 ? INSN_LOAD_EXCLUSIVE : INSN_STORE_EXCLUSIVE;
	} else if (is(word, 0x1f000000, 0x10000000)) { /* adr, adrp */
		out->flags = INSN_PROBEABLE | INSN_EMULATED;
		if (!(word >> 31))
			out->reference =
				out->address + displacement(word, 5, 19) + (word >> 29 & 3);
	} else if (is(word, 0xff000000, 0x8b000000)) { /* add of two registers */
		out->flags = INSN_PROBEABLE | INSN_SUMS;
		out->sum = word % 32;
	} else if (is(word, 0x1e000000, 0)) { /* udf, and SME */
		out->flow = word >> 31 ? FLOW_ONWARD : FLOW_TRAP;
	} else if (!is(word, 0x3b200c00, 0x19000400)) { /* all but the three steps of a memcpy */
		out->flags = INSN_PROBEABLE;
	}
}

static bool decode(const struct instruction_decoder *decoder, const uint8_t *code, size_t size,
		   struct instruction *out)
{
	uint32_t word;

	(void)decoder;
	if (size < sizeof(word) || out->address % sizeof(word))
		return false;
	memcpy(&word, code, sizeof(word));
	out->size = sizeof(word);
	if (decode_direct_branch(word, out))
		return true;
	if (is(word, 0xfe000000, 0xd6000000))
		decode_register_branch(word, out);
	else if (is(word, 0x1c000000, 0x14000000))
		decode_system(word, out);
	else
		decode_other(word, out);
	return true;
}

const struct instruction_decoder arm64_decoder = { .decode = decode, .fixed_bytes = 4 };
