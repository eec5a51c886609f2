// SPDX-License-Identifier: BSD-2-Clause
/* Reading a frame's rule from .eh_frame, and using a rule. */
#include "symbols/frame_rule.h"

#include <dwarf.h>
#include <signal.h>
#include <stdlib.h>

#include "symbols/expression.h"

#define RED_ZONE_BYTES 128
#define CALL_BYTES 5
#define PROBE_BYTES 10
#define TRAMPOLINE_PUSHED_BYTES 24

#ifdef __x86_64__
#define HAS_LINK_REGISTER false
#define CODE_ADDRESS_MASK UINT64_MAX
#else
#define HAS_LINK_REGISTER true
/* Above these bits, a return address may carry a signature. */
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1)
#endif

/* With no @count, the register is unchanged if there are no @ops either, and else undefined. */
struct location {
	Dwarf_Op room[3];
	Dwarf_Op *ops;
	size_t count;
};

static bool locate(Dwarf_Frame *row, int number, struct location *location)
{
	return !dwarf_frame_register(row, number, location->room, &location->ops, &location->count);
}

static bool is_from_cfa(const struct location *at, uint8_t atom)
{
	return at->count == 2 && at->ops[0].atom == DW_OP_call_frame_cfa && at->ops[1].atom == atom;
}

/* These two return whether the rule can do without the row. */
static bool take_column(struct frame_rule *rule, int number)
{
	struct location at;
	bool found = locate(rule->row, number, &at);

	if (found && (!at.count || (number == DWARF_SP && is_from_cfa(&at, DW_OP_stack_value))))
		return true;
	rule->restored |= 1ULL << number;
	if (found && is_from_cfa(&at, DW_OP_plus_uconst) &&
	    (int64_t)at.ops[1].number == (int16_t)at.ops[1].number)
		rule->slots[number] = (int16_t)at.ops[1].number;
	return rule->slots[number];
}

static bool take_cfa(struct frame_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(rule->row, &ops, &count) || count != 1 || ops->atom != DW_OP_bregx ||
	    ops->number > INT8_MAX || (int64_t)ops->number2 != (int32_t)ops->number2)
		return false;
	rule->cfa_register = (int8_t)ops->number;
	rule->cfa_offset = (int32_t)ops->number2;
	return true;
}

struct frame_rule frame_rule_from_table(Dwarf_CFI *cfi, uint64_t address)
{
	struct frame_rule rule = { .kind = RULE_TABLE, .cfa_register = -1 };
	struct location at;
	bool is_plain;
	int column;

	if (!cfi || dwarf_cfi_addrframe(cfi, address, &rule.row))
		return (struct frame_rule){ .kind = RULE_UNKNOWN };
	column = dwarf_frame_info(rule.row, NULL, NULL, &rule.is_signal_frame);
	if (column < 0 || column >= NR_COLUMNS) {
		free(rule.row);
		return (struct frame_rule){ .kind = RULE_UNKNOWN };
	}
	rule.return_column = (uint8_t)column;
	if (locate(rule.row, column, &at) && !at.count && at.ops)
		rule.kind = RULE_OUTERMOST;
	is_plain = take_cfa(&rule);
	for (int number = 0; number < NR_COLUMNS; number++)
		is_plain &= take_column(&rule, number);
	if (is_plain) {
		free(rule.row);
		rule.row = NULL;
	}
	return rule;
}

void frame_rule_release(struct frame_rule *rule)
{
	free(rule->row);
}

/*
 * A function that realigns its stack saves registers by its frame pointer, and gcc's table goes on
 * saying so after the epilogue has restored them all.
 */
static bool is_restored_already(const struct location *at, const struct expression_input *input)
{
	const struct registers *frame = input->registers;

	return frame->interrupted && at->ops[at->count - 1].atom == DW_OP_breg0 + DWARF_FP &&
	       (frame->fp < frame->sp || frame->fp >= input->cfa);
}

static uint64_t restore(const struct frame_rule *rule, int number,
			const struct expression_input *input)
{
	struct location at;

	if (rule->slots[number])
		return memory_word(input->memory, input->cfa + (uint64_t)rule->slots[number]);
	if (rule->restored >> number & 1) {
		if (!locate(rule->row, number, &at))
			return 0;
		if (!is_restored_already(&at, input))
			return expression_contents(at.ops, at.count, input);
	}
	return number == DWARF_IP ? 0 : registers_get(input->registers, (uint64_t)number);
}

static int link_register_slot(const struct frame_rule *rule)
{
#ifdef __x86_64__
	(void)rule;
	return 0;
#else
	return rule->slots[DWARF_LR];
#endif
}

/* The canonical frame address (CFA) is the stack pointer as it was before the call. */
static uint64_t frame_address(const struct frame_rule *rule, const struct expression_input *input)
{
	const struct registers *frame = input->registers;
	Dwarf_Op *ops;
	size_t count;

	/* On arm64 a frame record loses the stack pointer, and the next one gives it back. */
	if (HAS_LINK_REGISTER && !frame->sp && frame->fp && rule->slots[DWARF_FP] &&
	    link_register_slot(rule) == rule->slots[DWARF_FP] + 8)
		return frame->fp - (uint64_t)rule->slots[DWARF_FP];
	if (rule->cfa_register >= 0) {
		uint64_t base = registers_get(frame, (uint64_t)rule->cfa_register);

		return base ? base + (uint64_t)rule->cfa_offset : 0;
	}
	return dwarf_frame_cfa(rule->row, &ops, &count) ? 0 : expression_value(ops, count, input);
}

/* The ABI decides which survive a call: libdw's own defaults leave rbx out. */
static void keep_callee_saved(struct registers *caller, const struct registers *frame)
{
	for (int number = 0; number < NR_GENERAL_REGISTERS; number++)
		if (CALLEE_SAVED_REGISTERS >> number & 1)
			caller->general[number] = frame->general[number];
	caller->fp = frame->fp;
}

static void step_by_table(const struct frame_rule *rule, const struct registers *frame,
			  const struct memory_reader *memory, struct registers *caller)
{
	struct expression_input input = { frame, memory, 0 };
	uint64_t general = rule->restored & ((1ULL << NR_GENERAL_REGISTERS) - 1), sp;

	caller->interrupted = rule->is_signal_frame;
	input.cfa = frame_address(rule, &input);
	/* On arm64, glibc's lazy binder leaves out of its frame the two words that the PLT pushed.
	 */
	sp = input.cfa + (link_register_slot(rule) == 8 ? 16 : 0);
	/* A signal handler may have a stack of its own, anywhere. */
	if (!input.cfa || (sp < frame->sp && !caller->interrupted))
		return;
	keep_callee_saved(caller, frame);
	caller->sp = sp;
	for (uint64_t left = general; left; left &= left - 1) {
		int number = __builtin_ctzll(left);

		registers_set(caller, number, restore(rule, number, &input));
	}
	caller->ip = restore(rule, rule->return_column, &input);
	if (!caller->interrupted)
		caller->lr = 0;
}

static void step_by_record(const struct registers *frame, const struct memory_reader *memory,
			   struct registers *caller)
{
	if (!frame->fp || frame->fp < frame->sp)
		return;
	caller->fp = memory_word(memory, frame->fp);
	caller->ip = memory_word(memory, frame->fp + 8);
	/* On arm64 the record can be anywhere in its frame. */
	caller->sp = HAS_LINK_REGISTER ? 0 : frame->fp + 16;
}

static void step_without_frame(const struct frame_rule *rule, const struct registers *frame,
			       const struct memory_reader *memory, struct registers *caller)
{
	uint64_t sp = frame->sp + rule->pushed_bytes;

	keep_callee_saved(caller, frame);
	caller->ip = HAS_LINK_REGISTER ? frame->lr : memory_word(memory, sp);
	caller->sp = HAS_LINK_REGISTER ? sp : sp + 8;
}

/* arm64's struct sigcontext has the registers as its struct pt_regs does, after one word. */
static void leave_handler(const struct registers *frame, const struct memory_reader *memory,
			  struct registers *caller)
{
	uint64_t context = frame->sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);
	uint64_t words[33];

	if (frame->sp && memory->read(memory, context + 8, words, sizeof(words)))
		*caller = registers_from_kernel(words);
}

/* The probed function made no call of its own, so it is taken as interrupted at the kernel's. */
static void leave_trampoline(const struct frame_rule *rule, const struct registers *frame,
			     const struct memory_reader *memory, struct registers *caller)
{
	uint64_t slot = frame->sp + rule->pushed_bytes, ip = memory_word(memory, slot);

	keep_callee_saved(caller, frame);
	caller->ip = ip ? ip - CALL_BYTES : 0;
	caller->sp = slot + 8;
	caller->interrupted = true;
}

/*
 * How far a probe has moved the stack pointer. In the trampoline's system call, the kernel sets the
 * registers to the probe's and back, one at a time.
 */
static uint64_t moved_by_probe(const struct frame_rule *rule, const struct registers *frame,
			       const struct memory_reader *memory)
{
	if (!frame->interrupted)
		return 0;
	if (rule->at_probe &&
	    memory_word(memory, frame->sp + TRAMPOLINE_PUSHED_BYTES) == frame->ip + PROBE_BYTES)
		return TRAMPOLINE_PUSHED_BYTES + 8 + RED_ZONE_BYTES;
	return rule->in_probe ? RED_ZONE_BYTES : 0;
}

struct registers frame_rule_apply(const struct frame_rule *rule, const struct registers *frame,
				  const struct memory_reader *memory)
{
	struct registers caller = { 0 }, outside_probe;
	uint64_t moved = moved_by_probe(rule, frame, memory);

	if (moved) {
		outside_probe = *frame;
		outside_probe.sp += moved;
		frame = &outside_probe;
	}
	if (rule->kind == RULE_TABLE)
		step_by_table(rule, frame, memory, &caller);
	else if (rule->kind == RULE_NO_FRAME || (rule->at_return && frame->interrupted))
		step_without_frame(rule, frame, memory, &caller);
	else if (rule->kind == RULE_FRAME_RECORD)
		step_by_record(frame, memory, &caller);
	else if (rule->kind == RULE_SIGNAL_RETURN)
		leave_handler(frame, memory, &caller);
	else if (rule->kind == RULE_UPROBE_TRAMPOLINE)
		leave_trampoline(rule, frame, memory, &caller);
	caller.ip &= CODE_ADDRESS_MASK;
	return caller;
}
