// SPDX-License-Identifier: BSD-2-Clause
/* Registers by the kernel's order, and by DWARF's numbers. */
#include "symbols/registers.h"

struct registers registers_from_kernel(const uint64_t *words)
{
#ifdef __x86_64__
	static const uint8_t word_of[NR_GENERAL_REGISTERS] = { 10, 12, 11, 5, 13, 14, 4, 19,
							       9,  8,  7,  6, 3,  2,  1, 0 };
	struct registers registers = { .ip = words[16], .interrupted = true };

	for (int i = 0; i < NR_GENERAL_REGISTERS; i++)
		registers_set(&registers, i, words[word_of[i]]);
#else
	struct registers registers = { .ip = words[32], .sp = words[31], .interrupted = true };

	for (int i = 0; i < NR_GENERAL_REGISTERS; i++)
		registers_set(&registers, i, words[i]);
#endif
	return registers;
}

uint64_t registers_get(const struct registers *registers, uint64_t number)
{
	if (number == DWARF_IP || number == DWARF_SP)
		return number == DWARF_IP ? registers->ip : registers->sp;
	if (number >= NR_GENERAL_REGISTERS)
		return 0;
	if (number == DWARF_FP || (int)number == DWARF_LR)
		return number == DWARF_FP ? registers->fp : registers->lr;
	return registers->general[number];
}

void registers_set(struct registers *registers, int number, uint64_t value)
{
	if (number == DWARF_SP)
		registers->sp = value;
	else if (number == DWARF_FP)
		registers->fp = value;
	else if (number == DWARF_LR)
		registers->lr = value;
	else
		registers->general[number] = value;
}
