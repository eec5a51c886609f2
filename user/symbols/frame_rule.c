// SPDX-License-Identifier: BSD-2-Clause
/* Reading a frame's rule from .eh_frame, or from the function's first instructions; and using it.
 */
#include "symbols/frame_rule.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

#define PROLOGUE_BYTES 64

#ifdef __x86_64__
#define DWARF_FP 6
#define DWARF_SP 7
#define HAS_LINK_REGISTER false
#define CODE_ADDRESS_MASK UINT64_MAX
#else
#define DWARF_FP 29
#define DWARF_SP 31
#define HAS_LINK_REGISTER true
/* Above these bits, a return address may carry a signature. */
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1)
#endif

/* Returns false for a register that has no value in the caller. */
static bool read_register(Dwarf_Frame *frame, int number, struct saved_register *saved)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, room, &ops, &count))
		return true;
	if (!count && ops)
		return false;
	if (!count)
		saved->where = REGISTER_UNCHANGED;
	else if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
		 ops[1].atom == DW_OP_plus_uconst)
		*saved = (struct saved_register){ REGISTER_ON_STACK, (int64_t)ops[1].number };
	return true;
}

struct frame_rule frame_rule_from_table(Dwarf_CFI *cfi, uint64_t address)
{
	struct frame_rule rule = { .kind = RULE_UNKNOWN };
	Dwarf_Frame *frame;
	Dwarf_Op *ops;
	size_t count;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return rule;
	read_register(frame, DWARF_FP, &rule.fp);
	if (!read_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL),
			   &rule.return_address)) {
		rule.kind = RULE_OUTERMOST;
	} else if (!dwarf_frame_cfa(frame, &ops, &count) && count == 1 &&
		   ops->atom == DW_OP_bregx &&
		   (ops->number == DWARF_SP || ops->number == DWARF_FP)) {
		rule.kind = ops->number == DWARF_SP ? RULE_FROM_SP : RULE_FROM_FP;
		rule.cfa_offset = (int64_t)ops->number2;
	}
	free(frame);
	return rule;
}

bool keeps_frame_pointer(const struct elf_file *file, uint64_t function, uint64_t address)
{
	uint64_t offset = elf_offset_of(file, function, PF_X);
	uint32_t code[PROLOGUE_BYTES / 4];
	ssize_t size =
		pread(file->fd, code, min_u64(address - function, sizeof(code)), (off_t)offset);

	if (!offset || size <= 0)
		return false;
#ifdef __x86_64__
	/* push %rbp, and later mov %rsp, %rbp */
	const char *move = memmem(code, (size_t)size, "\x48\x89\xe5", 3);

	return move && memchr(code, 0x55, (size_t)(move - (const char *)code));
#else
	/* add x29, sp, #N */
	for (ssize_t i = 0; i < size / 4; i++)
		if ((code[i] & 0xffc003ff) == 0x910003fd)
			return true;
	return false;
#endif
}

static uint64_t restore(const struct memory_reader *memory, const struct saved_register *saved,
			uint64_t cfa, uint64_t current)
{
	if (saved->where == REGISTER_ON_STACK)
		return memory_word(memory, cfa + (uint64_t)saved->offset);
	return saved->where == REGISTER_UNCHANGED ? current : 0;
}

static uint64_t frame_address(const struct frame_rule *rule, const struct registers *frame)
{
	uint64_t base = rule->kind == RULE_FROM_SP ? frame->sp : frame->fp;

	return base ? base + (uint64_t)rule->cfa_offset : 0;
}

/* With no stack pointer to go by, a table can still show a frame record. */
static bool goes_by_frame_record(const struct frame_rule *rule, const struct registers *frame)
{
	return rule->kind == RULE_FRAME_RECORD ||
	       (!frame->sp && rule->kind == RULE_FROM_SP && rule->fp.where == REGISTER_ON_STACK &&
		(uint64_t)rule->return_address.offset == (uint64_t)rule->fp.offset + 8);
}

struct registers frame_rule_apply(const struct frame_rule *rule, const struct registers *frame,
				  const struct memory_reader *memory)
{
	struct registers caller = { 0 };

	if (goes_by_frame_record(rule, frame)) {
		if (!frame->fp || frame->fp < frame->sp)
			return caller;
		caller.fp = memory_word(memory, frame->fp);
		caller.ip = memory_word(memory, frame->fp + 8);
		/* On arm64 the record can be anywhere in its frame. */
		caller.sp = HAS_LINK_REGISTER ? 0 : frame->fp + 16;
	} else if (rule->kind == RULE_FROM_SP || rule->kind == RULE_FROM_FP) {
		caller.sp = frame_address(rule, frame);
		if (!caller.sp || caller.sp < frame->sp)
			return caller;
		caller.fp = restore(memory, &rule->fp, caller.sp, frame->fp);
		caller.ip = restore(memory, &rule->return_address, caller.sp, frame->lr);
	}
	caller.ip &= CODE_ADDRESS_MASK;
	return caller;
}
