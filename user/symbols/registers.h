/* SPDX-License-Identifier: BSD-2-Clause */
/* A frame's registers, and the memory that they point to. */
#ifndef SYMBOLS_REGISTERS_H
#define SYMBOLS_REGISTERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* DWARF's numbers for them. */
#ifdef __x86_64__
#define DWARF_FP 6
#define DWARF_SP 7
#define DWARF_IP 16
#define DWARF_LR (-1)
#define NR_GENERAL_REGISTERS 16
#define CALLEE_SAVED_REGISTERS 0xf048 /* rbx, rbp, r12 to r15 */
#else
#define DWARF_FP 29
#define DWARF_LR 30
#define DWARF_SP 31
#define DWARF_IP 32
#define NR_GENERAL_REGISTERS 31
#define CALLEE_SAVED_REGISTERS 0x3ff80000 /* x19 to x29 */
#endif

/* 0 is unknown. */
struct registers {
	uint64_t ip;
	uint64_t sp;
	uint64_t fp;
	uint64_t lr;
	uint64_t general[NR_GENERAL_REGISTERS]; /* the others, by DWARF's numbers */
	bool interrupted; /* @ip is the next instruction to run, and no return address */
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

/* From the first words of the kernel's struct pt_regs. */
struct registers registers_from_kernel(const uint64_t *words);
uint64_t registers_get(const struct registers *registers, uint64_t number);
/* @number is below NR_GENERAL_REGISTERS. */
void registers_set(struct registers *registers, int number, uint64_t value);

#endif /* SYMBOLS_REGISTERS_H */
