// SPDX-License-Identifier: BSD-2-Clause
/* Decoding the x86-64 that HotSpot emits. Zydis would do, but Debian has no static build of it. */
#include "symbols/hotspot/x86.h"

#include <stdbool.h>
#include <string.h>

#include "base/util.h"

#define MAX_INSTRUCTION_BYTES 15
#define REX_B 1
#define REX_X 2
#define REX_R 4
#define REX_W 8
#define SP 4
#define FP 5
#define NO_REGISTER (-1)

/*
 * What follows each opcode:
 *
 *	-  nothing	m  ModRM		x  invalid, or a prefix
 *	b  8 bits	B  ModRM and 8 bits	t  ModRM, and as b if it is a test
 *	z  16 or 32	Z  ModRM and 16 or 32	T  ModRM, and as z if it is a test
 *	v  up to 64
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxx"
				     "xxxxxxxxxxxxxxxx----------------"
				     "xxxmxxxxzZbBxxxxbbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm----------x-----"
				     "xxxx----bz------bbbbbbbbvvvvvvvv"
				     "BBx-xxBZx-xxxxxxmmmmxxx-mmmmmmmm"
				     "bbbbxxxxzzxbxxxxxxxxx-tT------mm";
static const char two_byte_forms[] = "mmmmx-xxxxxxxmxxmmmmmmmmmmmmmmmm"
				     "xxxxxxxxmmmmmmmmx-xxxxxxxxxxxxxx"
				     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmmBBBBmmm-mmmmmmmm"
				     "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm"
				     "xx-mBmxxxxxmBmmmmmmmmmmmmxBmmmmm"
				     "mmBmBBBm--------mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmx";

struct decoding {
	const uint8_t *next;
	uint8_t rex;
	bool narrow; /* its operands have 16 bits */
	bool vector;
	unsigned int map; /* 0 for one byte, then 0f, 0f38 and 0f3a */
	uint8_t opcode;
	int reg;
	int rm;	  /* if that operand is a register */
	int base; /* if it is in memory, with no index */
	int64_t displacement;
	int64_t immediate;
};

static int64_t take_signed(struct decoding *d, unsigned int bytes)
{
	unsigned int unused_bits = 64 - 8 * bytes;
	uint64_t value = 0;

	memcpy(&value, d->next, bytes);
	d->next += bytes;
	return bytes ? (int64_t)(value << unused_bits) >> unused_bits : 0;
}

static void take_opcode(struct decoding *d)
{
	static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";

	while (*d->next && strchr(prefixes, *d->next))
		d->narrow |= *d->next++ == 0x66;
	if (*d->next >> 4 == 4)
		d->rex = *d->next++;
	d->vector = *d->next == 0xc5 || *d->next == 0xc4 || *d->next == 0x62;
	if (d->vector) {
		d->map = *d->next == 0xc5 ? 1 : d->next[1] & 7;
		d->next += *d->next == 0xc5 ? 2 : *d->next == 0xc4 ? 3 : 4;
	} else if (*d->next == 0x0f) {
		d->map = d->next[1] == 0x38 ? 2 : d->next[1] == 0x3a ? 3 : 1;
		d->next += d->map == 1 ? 1 : 2;
	}
	d->opcode = *d->next++;
}

static void take_modrm(struct decoding *d)
{
	int mode = *d->next >> 6, low = *d->next & 7, high = d->rex & REX_B ? 8 : 0;
	bool indexed = false;

	d->reg = (*d->next++ >> 3 & 7) | (d->rex & REX_R ? 8 : 0);
	if (mode == 3) {
		d->rm = low | high;
		return;
	}
	if (low == SP) {
		indexed = (*d->next >> 3 & 7) != SP || d->rex & REX_X;
		low = *d->next++ & 7;
	}
	if (!mode && low == FP) {
		take_signed(d, 4);
		return;
	}
	d->base = indexed ? NO_REGISTER : low | high;
	d->displacement = take_signed(d, mode == 2 ? 4 : (unsigned int)mode);
}

static bool take_operands(struct decoding *d)
{
	const char forms[] = { one_byte_forms[d->opcode], two_byte_forms[d->opcode], 'm', 'B' };
	int form = d->map < sizeof(forms) ? forms[d->map] : 'x';
	unsigned int full = d->narrow && !(d->rex & REX_W) ? 2 : 4;

	if (strchr("mBZtT", form))
		take_modrm(d);
	if (form == 'b' || form == 'B' || (form == 't' && d->reg % 8 < 2))
		d->immediate = take_signed(d, 1);
	else if (form == 'z' || form == 'Z' || (form == 'T' && d->reg % 8 < 2))
		d->immediate = take_signed(d, full);
	else if (form == 'v')
		d->immediate = take_signed(d, d->rex & REX_W ? 8 : full);
	return form != 'x';
}

static struct x86_instruction effect(enum x86_effect what, int64_t value)
{
	return (struct x86_instruction){ .effect = what, .value = value };
}

static struct x86_instruction effect_of_move(int to, int from)
{
	if (to == SP)
		return effect(from == FP ? X86_SP_FROM_FP : X86_LOSE_SP, 0);
	return effect(to == FP && from == SP ? X86_FP_FROM_SP : X86_NONE, 0);
}

static struct x86_instruction effect_of_arithmetic(const struct decoding *d)
{
	enum {
		ADD = 0,
		SUB = 5,
		CMP = 7
	};

	if (d->rm != SP || d->reg == CMP)
		return effect(X86_NONE, 0);
	if (d->reg != ADD && d->reg != SUB)
		return effect(X86_LOSE_SP, 0);
	return effect(X86_ADD_SP, d->reg == ADD ? d->immediate : -d->immediate);
}

static struct x86_instruction effect_of_one_byte(const struct decoding *d)
{
	bool is_fp = d->opcode % 8 == FP && !(d->rex & REX_B);

	switch (d->opcode) {
	case 0x01: /* add, sub */
	case 0x29:
		return effect(d->rm == SP ? X86_LOSE_SP : X86_NONE, 0);
	case 0x03:
	case 0x2b:
		return effect(d->reg == SP ? X86_LOSE_SP : X86_NONE, 0);
	case 0x50 ... 0x57: /* push */
		return effect(is_fp ? X86_PUSH_FP : X86_ADD_SP, -8);
	case 0x68:
	case 0x6a:
	case 0x9c:
		return effect(X86_ADD_SP, -8);
	case 0x58 ... 0x5f: /* pop */
		return effect(is_fp ? X86_POP_FP : X86_ADD_SP, 8);
	case 0x8f:
	case 0x9d:
		return effect(X86_ADD_SP, 8);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return effect(X86_BRANCH, d->immediate);
	case 0x81:
	case 0x83:
		return effect_of_arithmetic(d);
	case 0x85:
		return effect(!d->reg && d->base != NO_REGISTER ? X86_POLL : X86_NONE, 0);
	case 0x89:
		if (d->reg == FP && d->base == SP)
			return effect(X86_STORE_FP, d->displacement);
		return effect_of_move(d->rm, d->reg);
	case 0x8b:
		return effect_of_move(d->reg, d->rm);
	case 0x8d: /* lea */
		if (d->reg == SP && (d->base == SP || d->base == FP))
			return effect(d->base == SP ? X86_ADD_SP : X86_SP_FROM_FP, d->displacement);
		return effect_of_move(d->reg, NO_REGISTER);
	case 0xc3:
		return effect(X86_RETURN, 0);
	case 0xc9:
		return effect(X86_LEAVE, 0);
	case 0xe8:
		return effect(X86_CALL, 0);
	case 0xe9:
	case 0xeb:
		return effect(X86_JUMP, d->immediate);
	case 0xff:
		if (d->reg == 2 || d->reg == 4)
			return effect(d->reg == 2 ? X86_CALL : X86_JUMP_INDIRECT, 0);
		return effect(d->reg == 6 ? X86_ADD_SP : X86_NONE, -8);
	default:
		return effect(X86_NONE, 0);
	}
}

struct x86_instruction x86_decode(const uint8_t *code, size_t size)
{
	/* With room for any operands after nothing but prefixes. */
	uint8_t padded[3 * MAX_INSTRUCTION_BYTES] = { 0 };
	struct decoding d = { .next = padded, .rm = NO_REGISTER, .base = NO_REGISTER };
	struct x86_instruction instruction = effect(X86_NONE, 0);

	size = min_u64(size, MAX_INSTRUCTION_BYTES);
	memcpy(padded, code, size);
	take_opcode(&d);
	if ((d.vector && !d.map) || !take_operands(&d) || d.next > padded + size)
		return effect(X86_STOP, 0);
	if (!d.map)
		instruction = effect_of_one_byte(&d);
	else if (d.map == 1 && !d.vector && d.opcode >> 4 == 8)
		instruction = effect(X86_BRANCH, d.immediate);
	instruction.size = (uint32_t)(d.next - padded);
	return instruction;
}

size_t x86_find_after(const uint8_t *code, size_t start, size_t end, const char *pattern)
{
	const uint8_t *found = memmem(code + start, end - start, pattern, strlen(pattern));

	return found ? (size_t)(found - code) + strlen(pattern) : 0;
}
