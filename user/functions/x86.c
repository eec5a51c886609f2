// SPDX-License-Identifier: BSD-2-Clause
/* x86-64 instructions, by Zydis. It is loaded on request, since there is no static build of it. */
#include "functions/instruction.h"

#ifdef __x86_64__
#include <Zydis/Zydis.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "base/library.h"

#define FLAGS_REGISTER 18 /* in struct pt_regs */

struct zydis {
	ZydisDecoder decoder;
	struct {
		typeof(ZydisDecoderInit) *init;
		typeof(ZydisDecoderDecodeFull) *decode;
	} lib;
};

struct decoded {
	ZydisDecodedInstruction insn;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* Its place in struct pt_regs. */
static uint8_t register_number(ZydisRegister name)
{
	static const uint8_t numbers[] = { 10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0 };

	return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
		       ? numbers[name - ZYDIS_REGISTER_RAX]
		       : USDT_NO_REGISTER;
}

static bool has_prefix(const ZydisDecodedInstruction *insn, uint8_t prefix)
{
	for (size_t i = 0; i < insn->raw.prefix_count; i++)
		if (insn->raw.prefixes[i].value == prefix)
			return true;
	return false;
}

/* No compiler emits these, and two zero bytes are an add. */
static bool is_implausible(const ZydisDecodedInstruction *insn, const uint8_t *code)
{
	return (insn->length == 2 && !code[0] && !code[1]) ||
	       insn->meta.category == ZYDIS_CATEGORY_IO ||
	       insn->meta.category == ZYDIS_CATEGORY_IOSTRINGOP ||
	       insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	       (insn->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED &&
		insn->mnemonic != ZYDIS_MNEMONIC_HLT);
}

/*
 * Fewer than the kernel accepts. It takes a VEX opcode for the one-byte opcode of that value, and
 * would emulate vpor as a jump. A NOP may be a USDT's, whose uprobe must name its semaphore.
 */
static bool is_probeable(const ZydisDecodedInstruction *insn)
{
	static const uint8_t refused_prefixes[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };

	for (size_t i = 0; i < sizeof(refused_prefixes); i++)
		if (has_prefix(insn, refused_prefixes[i]))
			return false;
	if (insn->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return false;
	switch (insn->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return insn->opcode < 0x90 && !has_prefix(insn, 0x66);
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_RET:
	case ZYDIS_CATEGORY_UNCOND_BR:
		return !has_prefix(insn, 0x66);
	case ZYDIS_CATEGORY_DATAXFER:
		return insn->opcode_map != ZYDIS_OPCODE_MAP_DEFAULT || insn->opcode != 0x8e;
	case ZYDIS_CATEGORY_PUSH:
	case ZYDIS_CATEGORY_POP:
		return insn->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
		       (insn->opcode & 0xfe) != 0x9c;
	case ZYDIS_CATEGORY_MISC:
		return insn->mnemonic == ZYDIS_MNEMONIC_LEA;
	case ZYDIS_CATEGORY_BINARY:
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_BMI1:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_CONVERT:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_LOGICAL_FP:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_SSE:
	case ZYDIS_CATEGORY_X87_ALU:
		return true;
	default:
		return false;
	}
}

static bool is_emulated(const ZydisDecodedInstruction *insn, const struct instruction *out)
{
	return out->target ||
	       (insn->mnemonic == ZYDIS_MNEMONIC_PUSH && insn->opcode >> 3 == 0x50 >> 3);
}

static bool keeps_registers(const struct decoded *decoded)
{
	for (size_t i = 0; i < decoded->insn.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
		    operand->reg.value >= ZYDIS_REGISTER_AL &&
		    operand->reg.value <= ZYDIS_REGISTER_R15)
			return false;
	}
	return decoded->insn.meta.category != ZYDIS_CATEGORY_SYSCALL;
}

/* Memory that the stack pointer is compared with is Go's limit of the stack, and is there. */
static bool only_compares(const struct decoded *decoded)
{
	const ZydisDecodedOperand *operands = decoded->operands;

	return (decoded->insn.mnemonic == ZYDIS_MNEMONIC_CMP ||
		decoded->insn.mnemonic == ZYDIS_MNEMONIC_TEST) &&
	       operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       (operands[1].type != ZYDIS_OPERAND_TYPE_MEMORY ||
		operands[0].reg.value == ZYDIS_REGISTER_RSP);
}

static void note_reference(const struct decoded *decoded, struct instruction *out)
{
	for (size_t i = 0; i < decoded->insn.operand_count_visible; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		const ZydisDecodedOperandMem *memory = &operand->mem;

		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
		    memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS)
			continue;
		if (memory->base == ZYDIS_REGISTER_RIP)
			out->reference = out->address + out->size + (uint64_t)memory->disp.value;
		else if (memory->base == ZYDIS_REGISTER_NONE &&
			 memory->type == ZYDIS_MEMOP_TYPE_MEM)
			out->reference = (uint64_t)memory->disp.value;
		if (memory->type == ZYDIS_MEMOP_TYPE_MEM)
			out->reference_bytes = operand->size / 8 ?: 1;
	}
}

/* A jump through a fixed slot, as of the GOT, always leaves. */
static struct branch_test destination_of(const ZydisDecodedOperand *operand)
{
	const ZydisDecodedOperandMem *memory = &operand->mem;
	struct usdt_arg arg;

	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return (struct branch_test){ .kind = TEST_DESTINATION,
					     .operand = register_arg(
						     register_number(operand->reg.value)) };
	if (memory->base == ZYDIS_REGISTER_RIP || memory->segment == ZYDIS_REGISTER_FS ||
	    memory->segment == ZYDIS_REGISTER_GS)
		return (struct branch_test){ .kind = TEST_ALWAYS };
	arg = register_arg(register_number(memory->base));
	arg.flags = USDT_ARG_MEMORY;
	arg.offset = memory->disp.value;
	arg.index = register_number(memory->index);
	arg.shift = (uint8_t)__builtin_ctz(memory->scale ?: 1);
	return (struct branch_test){ .kind = TEST_DESTINATION, .operand = arg };
}

static void note_flow(const struct decoded *decoded, struct instruction *out)
{
	const ZydisDecodedInstruction *insn = &decoded->insn;
	ZydisInstructionCategory category = insn->meta.category;
	bool direct = insn->raw.imm[0].is_relative;

	if (direct)
		out->target = out->address + out->size + insn->raw.imm[0].value.u;
	if (category == ZYDIS_CATEGORY_CALL) {
		out->flow = FLOW_CALL;
	} else if (category == ZYDIS_CATEGORY_RET) {
		out->flow = FLOW_RETURN;
	} else if (direct) {
		out->flow = FLOW_JUMP;
		if (category == ZYDIS_CATEGORY_COND_BR)
			out->test = (struct branch_test){ TEST_X86_FLAGS, insn->opcode & 15, 0,
							  register_arg(FLAGS_REGISTER) };
	} else if (insn->mnemonic == ZYDIS_MNEMONIC_JMP) {
		out->flow = FLOW_JUMP_INDIRECT;
		out->test = destination_of(&decoded->operands[0]);
		out->flags |= has_prefix(insn, 0x3e) ? INSN_SWITCH : 0; /* notrack */
	} else if (insn->mnemonic == ZYDIS_MNEMONIC_INT3 || insn->mnemonic == ZYDIS_MNEMONIC_HLT ||
		   insn->mnemonic == ZYDIS_MNEMONIC_UD1 || insn->mnemonic == ZYDIS_MNEMONIC_UD2) {
		out->flow = FLOW_TRAP;
	}
}

static bool decode(const struct instruction_decoder *decoder, const uint8_t *code, size_t size,
		   struct instruction *out)
{
	const struct zydis *zydis = decoder->state;
	struct decoded decoded;
	const ZydisDecodedInstruction *insn = &decoded.insn;
	const ZydisDecodedOperand *operands = decoded.operands;

	if (ZYAN_FAILED(zydis->lib.decode(&zydis->decoder, code, size, &decoded.insn,
					  decoded.operands)))
		return false;
	out->size = insn->length;
	note_flow(&decoded, out);
	if (insn->mnemonic != ZYDIS_MNEMONIC_NOP)
		note_reference(&decoded, out);
	out->flags |= (is_implausible(insn, code) ? INSN_IMPLAUSIBLE : 0) |
		      (is_probeable(insn) ? INSN_PROBEABLE : 0) |
		      (is_emulated(insn, out) ? INSN_EMULATED : 0) |
		      (keeps_registers(&decoded) ? INSN_KEEPS_REGISTERS : 0) |
		      (only_compares(&decoded) ? INSN_COMPARES : 0);
	if (insn->mnemonic == ZYDIS_MNEMONIC_ADD &&
	    operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	    operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER) {
		out->flags |= INSN_SUMS;
		out->sum = register_number(operands[0].reg.value);
	}
	return true;
}

int x86_decoder_open(struct instruction_decoder *decoder, struct tracer_error *error)
{
	unsigned int major = ZYDIS_VERSION_MAJOR(ZYDIS_VERSION);
	unsigned int minor = ZYDIS_VERSION_MINOR(ZYDIS_VERSION);
	static const char *const names[] = { "ZydisDecoderInit", "ZydisDecoderDecodeFull", NULL };
	char name[32], package[48];
	struct zydis zydis;

	if (!getauxval(AT_BASE)) {
		error_set(
			error, ELIBACC,
			"this static build of tracer lacks Zydis, which finds where functions return");
		error_remedy(error, "use a build that is not static");
		return -ELIBACC;
	}
	snprintf(name, sizeof(name), "libZydis.so.%u.%u", major, minor);
	snprintf(package, sizeof(package), "libzydis%u.%u, or zydis", major, minor);
	if (library_load(&(struct library){ name, "Zydis, which finds where functions return",
					    package, names },
			 &zydis.lib, error))
		return -ELIBACC;
	if (ZYAN_FAILED(zydis.lib.init(&zydis.decoder, ZYDIS_MACHINE_MODE_LONG_64,
				       ZYDIS_STACK_WIDTH_64)))
		return error_system(error, ELIBBAD, "cannot start %s", name);
	*decoder = (struct instruction_decoder){ .decode = decode, .state = malloc(sizeof(zydis)) };
	if (!decoder->state)
		return error_no_memory(error);
	*(struct zydis *)decoder->state = zydis;
	return 0;
}
#endif /* __x86_64__ */
