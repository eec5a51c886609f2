// SPDX-License-Identifier: BSD-2-Clause
/* A stack machine. It has no branches, which compilers do not put in these tables, so it ends. */
#include "symbols/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 16
#define MAX_OPS 64

struct machine {
	uint64_t stack[MAX_DEPTH];
	size_t depth;
	bool failed;
};

static void push(struct machine *machine, uint64_t value)
{
	machine->failed |= machine->depth == MAX_DEPTH;
	if (!machine->failed)
		machine->stack[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
	machine->failed |= !machine->depth;
	return machine->failed ? 0 : machine->stack[--machine->depth];
}

static void push_sum(struct machine *machine, uint64_t base, uint64_t offset)
{
	machine->failed |= !base;
	push(machine, base + offset);
}

static void pick(struct machine *machine, uint64_t index)
{
	machine->failed |= index >= machine->depth;
	if (!machine->failed)
		push(machine, machine->stack[machine->depth - 1 - index]);
}

static void load(struct machine *machine, const struct memory_reader *memory, uint64_t size)
{
	uint64_t value = 0;

	if (size > sizeof(value) || !memory->read(memory, pop(machine), &value, size))
		machine->failed = true;
	push(machine, value);
}

static uint64_t combine(struct machine *machine, uint8_t atom)
{
	uint64_t right = pop(machine), left = pop(machine);

	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? left >> right : 0;
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	default:
		machine->failed = true;
		return 0;
	}
}

static void run(struct machine *machine, const Dwarf_Op *op, const struct expression_input *input)
{
	switch (op->atom) {
	case DW_OP_call_frame_cfa:
		push_sum(machine, input->cfa, 0);
		break;
	case DW_OP_bregx:
		push_sum(machine, registers_get(input->registers, op->number), op->number2);
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_sum(machine, registers_get(input->registers, op->atom - DW_OP_breg0),
			 op->number);
		break;
	case DW_OP_lit0 ... DW_OP_lit31:
		push(machine, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push(machine, op->number);
		break;
	case DW_OP_plus_uconst:
		push(machine, pop(machine) + op->number);
		break;
	case DW_OP_deref:
	case DW_OP_deref_size:
		load(machine, input->memory, op->atom == DW_OP_deref ? 8 : op->number);
		break;
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		pick(machine, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over);
		break;
	case DW_OP_drop:
		pop(machine);
		break;
	case DW_OP_nop:
		break;
	default:
		push(machine, combine(machine, op->atom));
	}
}

uint64_t expression_value(const Dwarf_Op *ops, size_t count, const struct expression_input *input)
{
	struct machine machine;

	machine.depth = 0;
	machine.failed = count > MAX_OPS;
	for (size_t i = 0; i < count && !machine.failed; i++)
		run(&machine, &ops[i], input);
	return pop(&machine);
}

uint64_t expression_contents(const Dwarf_Op *ops, size_t count,
			     const struct expression_input *input)
{
	uint64_t address;

	if (count == 1 && ops->atom == DW_OP_regx)
		return registers_get(input->registers, ops->number);
	if (count && ops[count - 1].atom == DW_OP_stack_value)
		return expression_value(ops, count - 1, input);
	address = expression_value(ops, count, input);
	return address ? memory_word(input->memory, address) : 0;
}
