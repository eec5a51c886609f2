/* SPDX-License-Identifier: BSD-2-Clause */
/* Of an x86-64 instruction, only its length and what it does to the flow and to the stack. */
#ifndef SYMBOLS_HOTSPOT_X86_H
#define SYMBOLS_HOTSPOT_X86_H

#include <stddef.h>
#include <stdint.h>

enum x86_effect {
	X86_STOP, /* it traps, or is not an instruction */
	X86_NONE,
	X86_POLL, /* test %eax, (reg), as a safepoint poll is */
	X86_CALL,
	X86_RETURN,
	X86_JUMP,   /* by @value */
	X86_BRANCH, /* likewise, or not at all */
	X86_JUMP_INDIRECT,
	X86_ADD_SP,	/* sp += @value */
	X86_LOSE_SP,	/* any other change of it */
	X86_SP_FROM_FP, /* sp = fp + @value */
	X86_FP_FROM_SP,
	X86_PUSH_FP,
	X86_STORE_FP, /* at sp + @value */
	X86_POP_FP,
	X86_LEAVE,
};

struct x86_instruction {
	enum x86_effect effect;
	uint32_t size;
	int64_t value;
};

struct x86_instruction x86_decode(const uint8_t *code, size_t size);
/* The offset after the first @pattern from @start to @end, or 0. */
size_t x86_find_after(const uint8_t *code, size_t start, size_t end, const char *pattern);

#endif /* SYMBOLS_HOTSPOT_X86_H */
