// SPDX-License-Identifier: BSD-2-Clause
/* Applying what is known of the code at an address to one thread's registers and stack. */
#include "symbols/hotspot/frames.h"

#include "symbols/hotspot/scopes.h"

struct frame {
	struct jvm *jvm;
	const struct thread_snapshot *thread;
	const struct registers *registers;
};

void jvm_read(struct jvm *jvm)
{
	jvm->cache.vm = &jvm->vm;
	jvm->status = vm_read_layout(&jvm->vm);
	if (jvm->status == VM_READY && !interpreter_read(&jvm->interpreter, &jvm->vm))
		jvm->status = VM_STARTING;
}

void jvm_release(struct jvm *jvm)
{
	interpreter_release(&jvm->interpreter);
	jvm_cache_clear(&jvm->cache);
}

static bool is_innermost(const struct frame *frame)
{
	return frame->registers->ip == frame->thread->registers.ip &&
	       frame->registers->sp == frame->thread->registers.sp;
}

static uint64_t register_value(const struct frame *frame, enum location_base base)
{
	/* DWARF's numbers, on x86-64. */
	static const uint8_t numbers[] = {
		[BASE_RAX] = 0, [BASE_RBX] = 3, [BASE_RDI] = 5, [BASE_R11] = 11, [BASE_R13] = 13
	};

	if (base == BASE_SP || base == BASE_FP)
		return base == BASE_SP ? frame->registers->sp : frame->registers->fp;
	return base && is_innermost(frame) ? frame->registers->general[numbers[base]] : 0;
}

/* 0 if it is not known. */
static uint64_t value_at(const struct frame *frame, struct location location)
{
	uint64_t value = register_value(frame, location.base);

	if (!value)
		return 0;
	value += (uint64_t)location.offset;
	return location.in_memory ? memory_word(frame->thread->memory, value) : value;
}

static uint64_t slot_value(const struct frame *frame, enum interpreter_slot slot)
{
	return value_at(frame, word_at(BASE_FP, slot));
}

static const struct code_place *place_at(const struct frame *frame, uint64_t pc)
{
	return jvm_cache_place(&frame->jvm->cache, pc, frame->thread->moment.ns);
}

static const struct code_place *place_of(const struct frame *frame)
{
	const struct code_place *place = place_at(frame, frame->registers->ip);
	uint64_t nmethod = place ? place->nmethod : 0;

	if (!place || !place->original_pc.base)
		return place;
	place = place_at(frame, value_at(frame, place->original_pc));
	return place && place->nmethod == nmethod ? place : NULL;
}

/*
 * The interpreter runs on for a while after it has dropped a frame, to throw an exception or to
 * enter a compiled loop. The frame pointer is then some older frame's, which is in a call.
 */
static bool owns_frame_pointer(const struct frame *frame)
{
	uint64_t call_sp = slot_value(frame, SLOT_CALL_SP), sp = frame->registers->sp;

	return sp < frame->registers->fp && (!call_sp || call_sp - sp <= 8);
}

static enum frame_phase phase_of(const struct frame *frame, struct caller_rule *rule)
{
	enum frame_phase phase =
		interpreter_phase(&frame->jvm->interpreter, frame->registers->ip, rule);

	if (phase != PHASE_RUNNING || owns_frame_pointer(frame))
		return phase;
	*rule = (struct caller_rule){ 0 };
	return PHASE_NO_FRAME;
}

static bool is_return_address(const struct frame *frame, uint64_t pc, bool may_be_native)
{
	const struct code_place *place;

	if (interpreter_holds(&frame->jvm->interpreter, pc))
		return true;
	if (!jvm_holds(frame->jvm, pc))
		return pc && may_be_native;
	place = place_at(frame, pc);
	/* Code that has gone is the stack's last frame, with no name. */
	return !place || place->is_resumed;
}

bool jvm_find_caller(struct jvm *jvm, const struct thread_snapshot *thread,
		     const struct registers *registers, struct registers *caller)
{
	const struct frame frame = { jvm, thread, registers };
	struct caller_rule rule;
	bool is_stub = false;

	if (interpreter_holds(&jvm->interpreter, registers->ip)) {
		phase_of(&frame, &rule);
	} else {
		const struct code_place *place = place_of(&frame);

		if (!place)
			return false;
		rule = place->rule;
		is_stub = !place->nmethod;
	}
	caller->ip = value_at(&frame, rule.ip);
	caller->sp = value_at(&frame, rule.sp);
	caller->fp = value_at(&frame, rule.fp);
	return caller->sp >= registers->sp && is_return_address(&frame, caller->ip, is_stub);
}

/* The frame has the bytecode of its latest call, and r13 the one that is running. */
static uint64_t current_bytecode(const struct frame *frame, enum frame_phase phase)
{
	if (phase == PHASE_RUNNING && is_innermost(frame))
		return register_value(frame, BASE_R13);
	return phase == PHASE_ENTERING ? 0 : slot_value(frame, SLOT_BYTECODE);
}

static const struct java_method *interpreted_method(const struct frame *frame,
						    enum frame_phase phase)
{
	uint64_t address = register_value(frame, BASE_RBX), pool_cache = 0;

	if (phase != PHASE_ENTERING) {
		pool_cache = slot_value(frame, SLOT_POOL_CACHE);
		address = pool_cache ? slot_value(frame, SLOT_METHOD) : 0;
	}
	return jvm_cache_method(&frame->jvm->cache, address, pool_cache, frame->thread->moment.ns);
}

static struct tracer_frame name_interpreted(const struct frame *frame, struct call_stack *stack)
{
	struct tracer_frame named = { .kind = TRACER_FRAME_JAVA };
	const struct java_method *method;
	struct caller_rule rule;
	enum frame_phase phase = phase_of(frame, &rule);

	if (phase == PHASE_NO_FRAME)
		return (struct tracer_frame){ .kind = TRACER_FRAME_JIT, .name = "Interpreter" };
	method = interpreted_method(frame, phase);
	if (!method)
		return named;
	named.name = call_stack_keep(stack, method->name);
	named.file = call_stack_keep(stack, method->file);
	named.line = java_method_line(method, current_bytecode(frame, phase) - method->bytecodes);
	return named;
}

static void put_frames(struct call_stack *stack, size_t index, const struct code_place *place)
{
	struct call_frame frames[MAX_SCOPES];

	for (size_t i = 0; i < place->nr_frames; i++) {
		frames[i].registers = stack->frames[index].registers;
		frames[i].frame = (struct tracer_frame){
			.kind = place->nmethod ? TRACER_FRAME_JAVA : TRACER_FRAME_JIT,
			.flags = i + 1 < place->nr_frames ? TRACER_FRAME_INLINED : 0,
			.name = call_stack_keep(stack, place->frames[i].name),
			.file = call_stack_keep(stack, place->frames[i].file),
			.line = place->frames[i].line,
		};
	}
	call_stack_splice(stack, index, 1, frames, place->nr_frames);
}

bool jvm_name_frames(struct jvm *jvm, const struct thread_snapshot *thread,
		     struct call_stack *stack)
{
	bool exact = true;

	for (size_t i = 0; i < stack->size; i++) {
		const struct frame frame = { jvm, thread, &stack->frames[i].registers };
		const struct code_place *place;

		if (interpreter_holds(&jvm->interpreter, frame.registers->ip)) {
			stack->frames[i].frame = name_interpreted(&frame, stack);
			continue;
		}
		place = jvm_holds(jvm, frame.registers->ip) ? place_of(&frame) : NULL;
		if (!place)
			continue;
		exact &= !place->hides_inlined;
		put_frames(stack, i, place);
		i += place->nr_frames - 1;
	}
	return exact;
}
