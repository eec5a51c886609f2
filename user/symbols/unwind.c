// SPDX-License-Identifier: BSD-2-Clause
/*
 * Walking a stack. A caller is taken only from where the callee's own file or runtime says that it
 * is, so libc needs no frame pointers, and a stack that cannot be followed is cut, never guessed
 * at.
 */
#include "symbols/unwind.h"

#include <stdio.h>
#include <stdlib.h>

#include "abi/ring/stacks.h"
#include "base/frame_slot.h"
#include "target/proc.h"

struct process_runtimes {
	uint64_t image;
	uint64_t version; /* of its address space, when the runtimes were last asked */
	void *states[MAX_RUNTIMES];
};

struct walk {
	struct unwinder *unwinder;
	const struct thread_snapshot *thread;
	struct process_runtimes *process; /* may be NULL */
	struct call_stack *stack;
};

/* The runtime at @index if the process runs it, and else one with no hooks. */
static const struct runtime *runtime_at(const struct walk *walk, size_t index)
{
	static const struct runtime none;

	return walk->process && walk->process->states[index] ? walk->unwinder->runtimes[index]
							     : &none;
}

static void process_free(const struct unwinder *unwinder, struct process_runtimes *process)
{
	for (size_t i = 0; process && i < MAX_RUNTIMES; i++)
		if (process->states[i])
			unwinder->runtimes[i]->detach(process->states[i]);
	free(process);
}

static void forget_process(struct address_spaces *spaces, pid_t pid)
{
	struct unwinder *unwinder = container_of(spaces, struct unwinder, spaces);

	process_free(unwinder, map_remove(&unwinder->processes, (uint64_t)pid));
}

static struct process_runtimes *process_of(struct unwinder *unwinder, const struct moment *moment)
{
	struct process_runtimes *process = map_get(&unwinder->processes, (uint64_t)moment->pid);

	if (process && process->image == moment->image)
		return process;
	forget_process(&unwinder->spaces, moment->pid);
	process = calloc(1, sizeof(*process));
	if (!process || map_put(&unwinder->processes, (uint64_t)moment->pid, process)) {
		free(process);
		return NULL;
	}
	process->image = moment->image;
	return process;
}

/* Looking an address up may have shown new code, so this follows each look. */
static void attach_runtimes(struct walk *walk)
{
	struct unwinder *unwinder = walk->unwinder;
	const struct moment *moment = &walk->thread->moment;
	uint64_t version = address_spaces_version(&unwinder->spaces, moment->pid);
	struct process_runtimes *process = walk->process;

	if (!process || process->version == version)
		return;
	process->version = version;
	for (size_t i = 0; i < MAX_RUNTIMES && unwinder->runtimes[i]; i++)
		if (!process->states[i])
			process->states[i] =
				unwinder->runtimes[i]->attach(&unwinder->spaces, moment);
}

/* What a frame's file says of its caller. */
struct native_step {
	enum step_result result;
	bool is_sure; /* a prologue says nothing of the epilogue, so a runtime may know better */
	struct registers caller;
};

static void take_place(struct walk *walk, const struct place *place, struct call_frame *frame,
		       struct native_step *native)
{
	const struct frame_rule *rule = &place->rule;

	frame->frame = (struct tracer_frame){ .id = place->id,
					      .kind = TRACER_FRAME_NATIVE,
					      .binary = place->binary,
					      .address = place->address,
					      .name = call_stack_keep(walk->stack, place->name) };
	if (!frame->frame.name && place->function &&
	    place->address - place->function <= UINT32_MAX) {
		frame->frame.address = place->function;
		frame->frame.offset = (uint32_t)(place->address - place->function);
	}
	if (rule->kind == RULE_UNKNOWN)
		return;
	native->result = rule->kind == RULE_OUTERMOST ? STEP_OUTERMOST : STEP_CALLER;
	native->is_sure = rule->kind != RULE_FRAME_RECORD;
	native->caller = frame_rule_apply(rule, &frame->registers, walk->thread->memory);
}

static void name_frame(struct walk *walk, struct call_frame *frame, struct native_step *native)
{
	/* A return address may be the first of the next function. */
	uint64_t address = frame->registers.ip - !frame->registers.interrupted;
	const struct place *place =
		address_spaces_place(&walk->unwinder->spaces, &walk->thread->moment, address);

	if (place)
		take_place(walk, place, frame, native);
	attach_runtimes(walk);
	for (size_t i = 0; i < MAX_RUNTIMES && !frame->frame.name; i++) {
		const struct runtime *runtime = runtime_at(walk, i);

		if (runtime->name && runtime->name(walk->process->states[i], walk->thread, address,
						   walk->stack, &frame->frame)) {
			frame->frame.id = 0;
			break;
		}
	}
}

static enum step_result step(const struct walk *walk, const struct native_step *native,
			     const struct call_frame *frame, struct registers *caller)
{
	for (size_t i = 0; !native->is_sure && i < MAX_RUNTIMES; i++) {
		const struct runtime *runtime = runtime_at(walk, i);
		enum step_result result;

		if (!runtime->step)
			continue;
		*caller = (struct registers){ 0 };
		result = runtime->step(walk->process->states[i], walk->thread, frame, caller);
		if (result != STEP_UNKNOWN)
			return result;
	}
	*caller = native->caller;
	return native->result;
}

/* Returns whether it reached the thread's entry point. */
static bool walk_frames(struct walk *walk)
{
	struct registers next = walk->thread->registers;
	enum step_result result = STEP_CALLER;

	next.interrupted = true;
	while (result == STEP_CALLER && next.ip) {
		struct call_frame frame = { .registers = next };
		struct native_step native = { .result = STEP_UNKNOWN };

		name_frame(walk, &frame, &native);
		result = step(walk, &native, &frame, &next);
		/* It may not be code at all. */
		if (result == STEP_UNKNOWN && frame.frame.kind == TRACER_FRAME_UNKNOWN)
			return false;
		if (!call_stack_push(walk->stack, &frame))
			return false;
	}
	return result == STEP_OUTERMOST;
}

/* Where there is no room for the functions that were inlined, the stack is whole without them. */
static void add_sources(struct walk *walk, size_t index)
{
	struct call_stack *stack = walk->stack;
	const struct call_frame *old = &stack->frames[index];
	struct call_frame frames[MAX_SOURCE_FRAMES];
	const struct sources *sources;
	size_t first;

	if (old->frame.kind != TRACER_FRAME_NATIVE || !old->frame.binary || old->frame.file)
		return;
	sources = binary_sources(&walk->unwinder->spaces.binaries, old->frame.binary,
				 old->frame.address + old->frame.offset);
	if (!sources)
		return;
	first = stack->size + sources->count - 1 > CALL_STACK_MAX_FRAMES ? sources->count - 1 : 0;
	for (size_t i = first; i < sources->count; i++) {
		struct tracer_frame frame = sources_frame(sources, i, &old->frame);

		if (frame.name != old->frame.name)
			frame.name = call_stack_keep(stack, frame.name ?: "");
		frame.file = call_stack_keep(stack, frame.file ?: "");
		if (frame.id)
			frame.id += (sources->count * MAX_SOURCE_FRAMES + i) << FRAME_VARIANT_SHIFT;
		frames[i] = (struct call_frame){ frame, old->registers };
	}
	call_stack_splice(stack, index, 1, frames + first, sources->count - first);
}

static struct advice advice_at(const struct walk *walk, size_t index)
{
	const struct runtime *runtime = runtime_at(walk, index);

	return runtime->advise ? runtime->advise(walk->process->states[index], walk->stack)
			       : (struct advice){ 0 };
}

static void add_advice(const struct walk *walk)
{
	char text[512];

	for (size_t i = 0; i < MAX_RUNTIMES; i++) {
		struct advice advice = advice_at(walk, i);

		if (!advice.lack)
			continue;
		snprintf(text, sizeof(text), "%s%s%s", advice.lack, advice.remedy ? "; " : "",
			 advice.remedy ?: "");
		walk->stack->advice = call_stack_keep(walk->stack, text);
		return;
	}
}

void unwind(struct unwinder *unwinder, const struct thread_snapshot *thread,
	    struct call_stack *stack)
{
	struct walk walk = { unwinder, thread, NULL, stack };

	call_stack_clear(stack);
	if (!thread->registers.ip)
		return;
	walk.process = process_of(unwinder, &thread->moment);
	stack->whole = walk_frames(&walk);
	for (size_t i = 0; i < MAX_RUNTIMES; i++)
		if (runtime_at(&walk, i)->rewrite)
			unwinder->runtimes[i]->rewrite(walk.process->states[i], thread, stack);
	/* Last, since the runtimes go by whole functions, and have their own files and lines. */
	for (size_t i = 0, size; (size = stack->size) > i; i += 1 + stack->size - size)
		add_sources(&walk, i);
	add_advice(&walk);
}

void unwinder_advise(struct unwinder *unwinder, pid_t pid,
		     void (*fn)(const struct advice *advice, void *ctx), void *ctx)
{
	struct thread_snapshot thread = { 0 };
	struct walk walk = { unwinder, &thread, NULL, NULL };
	uint64_t start_code, start_stack;

	if (!proc_layout(pid, &start_code, &start_stack))
		return;
	thread.moment = (struct moment){ pid, ring_image(start_code, start_stack), monotonic_ns() };
	address_spaces_refresh(&unwinder->spaces, pid);
	walk.process = process_of(unwinder, &thread.moment);
	attach_runtimes(&walk);
	for (size_t i = 0; i < MAX_RUNTIMES; i++) {
		struct advice advice = advice_at(&walk, i);

		fn(&advice, ctx);
	}
}

void unwinder_init(struct unwinder *unwinder, const struct runtime *const *runtimes)
{
	*unwinder = (struct unwinder){ .spaces.on_drop = forget_process, .runtimes = runtimes };
}

void unwinder_release(struct unwinder *unwinder)
{
	map_for_each(&unwinder->processes, slot)
		process_free(unwinder, slot->value);
	map_release(&unwinder->processes);
	address_spaces_release(&unwinder->spaces);
}
