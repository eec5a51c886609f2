// SPDX-License-Identifier: BSD-2-Clause
/*
 * Stepping through Go's frames by the sizes in its tables, and naming them. Where the runtime moves
 * between a goroutine's stack and the thread's own, only the frame pointer leads across.
 */
#include "symbols/go.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "symbols/go_table.h"

#define MAX_CACHE_BYTES (4 * MIB)
#define LITTLE_BYTES (16 * KIB)
#define CACHE_OVERHEAD_BYTES 48
/* The compiler puts nothing this large on a stack unasked. */
#define MAX_FRAME_BYTES (128 * KIB)
/* Of a ucontext_t, up to the end of the general registers on either architecture. */
#define CONTEXT_BYTES 464

enum role {
	ROLE_ORDINARY,
	ROLE_OUTERMOST,
	ROLE_SWITCH,   /* it may have moved to another stack */
	ROLE_DEAD_END, /* its caller's stack may have been moved, or be running on another thread */
	ROLE_INJECTED, /* a signal handler made it look as if the interrupted code called it */
	ROLE_HANDLER,  /* the kernel called it */
};

/* The runtime numbers these too, but anew in each version. */
static const struct {
	const char *name;
	enum role role;
} special_functions[] = {
	{ "runtime.mcall", ROLE_OUTERMOST }, /* the scheduler works for no goroutine */
	{ "runtime.morestack", ROLE_DEAD_END }, { "runtime.asyncPreempt", ROLE_INJECTED },
	{ "runtime.sigpanic", ROLE_INJECTED },	{ "runtime.sigpanic0", ROLE_INJECTED },
	{ "runtime.sigtramp", ROLE_HANDLER },
};

/* A struct go_place with no room to spare. Its texts follow it. */
struct code {
	enum role role;
	uint64_t frame_bytes;
	size_t nr_sources; /* 0 if it is not Go's */
	struct source {
		const char *function;
		const char *file;
		uint32_t line;
	} sources[];
};

struct go_process {
	struct go_table table;
	bool readable;
	uint64_t bias;
	struct map codes; /* by address in the file */
	size_t cache_bytes;
	size_t *shared_bytes;
};

static enum role role_of(const struct go_place *place)
{
	for (size_t i = 0; i < ARRAY_SIZE(special_functions); i++)
		if (!strcmp(place->sources[place->nr_sources - 1].function,
			    special_functions[i].name))
			return special_functions[i].role;
	if (place->flags & GO_TOP_FRAME)
		return ROLE_OUTERMOST;
	return place->flags & GO_WRITES_SP ? ROLE_SWITCH : ROLE_ORDINARY;
}

static struct code *read_code(const struct go_table *table, uint64_t address, size_t *size)
{
	struct go_place place;
	struct code *code;
	char *text;

	*size = sizeof(*code);
	if (!go_table_find(table, address, &place))
		return calloc(1, *size);
	for (size_t i = 0; i < place.nr_sources; i++)
		*size += sizeof(struct source) + strlen(place.sources[i].function) +
			 strlen(place.sources[i].file) + 2;
	code = malloc(*size);
	if (!code)
		return NULL;
	*code = (struct code){ role_of(&place), (uint64_t)place.frame_bytes, place.nr_sources };
	text = (char *)&code->sources[code->nr_sources];
	for (size_t i = 0; i < place.nr_sources; i++) {
		char *file = stpcpy(text, place.sources[i].function) + 1;

		code->sources[i] = (struct source){ text, file, place.sources[i].line };
		text = stpcpy(file, place.sources[i].file) + 1;
	}
	return code;
}

static void forget_codes(struct go_process *go)
{
	map_for_each(&go->codes, slot)
		free(slot->value);
	map_release(&go->codes);
	*go->shared_bytes -= go->cache_bytes;
	go->cache_bytes = 0;
}

/* Valid until the next call. NULL if the frame is not Go's. */
static const struct code *code_of(struct go_process *go, const struct call_frame *frame)
{
	uint64_t address = frame->frame.address;
	struct code *code;
	size_t size;

	if (!frame->frame.binary || frame->registers.ip - go->bias - address > 1 ||
	    address < go->table.text || address >= go->table.text_end)
		return NULL;
	code = map_get(&go->codes, address);
	if (!code) {
		if (go->cache_bytes >
		    (*go->shared_bytes > MAX_RUNTIME_BYTES ? LITTLE_BYTES : MAX_CACHE_BYTES))
			forget_codes(go);
		code = read_code(&go->table, address, &size);
		if (!code || map_put(&go->codes, address, code)) {
			free(code);
			return NULL;
		}
		go->cache_bytes += size + CACHE_OVERHEAD_BYTES;
		*go->shared_bytes += size + CACHE_OVERHEAD_BYTES;
	}
	return code->nr_sources ? code : NULL;
}

#ifdef __x86_64__

#define USER_CODE_SEGMENT 0x33
#define CONTEXT_OFFSET 0

/* Where the frame pointer points, once the prologue has run. */
static uint64_t record_of(const struct code *code, const struct registers *frame)
{
	return frame->sp + code->frame_bytes - 8;
}

static struct registers step_by_size(const struct code *code, const struct registers *frame,
				     const struct memory_reader *memory)
{
	uint64_t record = record_of(code, frame);

	return (struct registers){ .ip = memory_word(memory, record + 8),
				   .sp = record + 16,
				   .fp = frame->fp == record ? memory_word(memory, record)
							     : frame->fp };
}

static uint64_t sp_above(uint64_t record, uint64_t next_record)
{
	(void)next_record;
	return record + 16;
}

static struct registers interrupted_registers(const ucontext_t *context)
{
	const greg_t *saved = context->uc_mcontext.gregs;

	if ((uint16_t)saved[REG_CSGSFS] != USER_CODE_SEGMENT)
		return (struct registers){ 0 };
	return (struct registers){ .ip = (uint64_t)saved[REG_RIP],
				   .sp = (uint64_t)saved[REG_RSP],
				   .fp = (uint64_t)saved[REG_RBP] };
}

#else

#define CONTEXT_OFFSET sizeof(siginfo_t)

static uint64_t record_of(const struct code *code, const struct registers *frame)
{
	return code->frame_bytes ? frame->sp - 8 : 0;
}

static struct registers step_by_size(const struct code *code, const struct registers *frame,
				     const struct memory_reader *memory)
{
	if (!code->frame_bytes)
		return (struct registers){ .ip = frame->lr, .sp = frame->sp, .fp = frame->fp };
	return (struct registers){ .ip = memory_word(memory, frame->sp),
				   .sp = frame->sp + code->frame_bytes,
				   .fp = memory_word(memory, frame->sp - 8) };
}

static uint64_t sp_above(uint64_t record, uint64_t next_record)
{
	return next_record > record ? next_record + 8 : 0;
}

static struct registers interrupted_registers(const ucontext_t *context)
{
	const mcontext_t *saved = &context->uc_mcontext;

	return (struct registers){
		.ip = saved->pc, .sp = saved->sp, .fp = saved->regs[29], .lr = saved->regs[30]
	};
}

#endif

static struct registers leave_handler(const struct registers *caller,
				      const struct memory_reader *memory)
{
	ucontext_t context;
	struct registers found = { 0 };

	if (memory->read(memory, caller->sp + CONTEXT_OFFSET, &context, CONTEXT_BYTES) &&
	    !context.uc_link)
		found = interrupted_registers(&context);
	found.interrupted = true;
	/* A handler in C may have passed the signal on. */
	return found.ip ? found : *caller;
}

static struct registers leave_injected(struct registers caller, const struct memory_reader *memory)
{
#ifndef __x86_64__
	caller.lr = memory_word(memory, caller.sp);
	caller.sp += 16;
#endif
	(void)memory;
	caller.interrupted = true;
	return caller;
}

static struct registers step_by_record(const struct go_process *go, const struct registers *frame,
				       const struct memory_reader *memory)
{
	struct registers caller = { .ip = memory_word(memory, frame->fp + 8),
				    .fp = memory_word(memory, frame->fp) };

	if (caller.ip - go->bias - go->table.text >= go->table.text_end - go->table.text)
		return (struct registers){ 0 };
	caller.sp = sp_above(frame->fp, caller.fp);
	return caller;
}

static struct registers leave_switch(const struct go_process *go, const struct code *code,
				     const struct registers *frame,
				     const struct memory_reader *memory)
{
	/* In its prologue or its epilogue, the frame pointer is the caller's. */
	if (frame->interrupted && frame->fp != record_of(code, frame) &&
	    frame->fp - frame->sp < MAX_FRAME_BYTES)
		return (struct registers){ 0 };
	return step_by_record(go, frame, memory);
}

/* Of a stack that the thread has left, only the frame records were copied. */
static struct registers leave_function(const struct go_process *go, const struct code *code,
				       const struct registers *frame,
				       const struct memory_reader *memory)
{
	struct registers caller = step_by_size(code, frame, memory);

	if (caller.ip || code->frame_bytes || frame->fp - frame->sp >= MAX_FRAME_BYTES)
		return caller;
	return step_by_record(go, frame, memory);
}

static enum step_result go_step(void *state, const struct thread_snapshot *thread,
				const struct call_frame *frame, struct registers *caller)
{
	const struct code *code = code_of(state, frame);

	if (!code)
		return STEP_UNKNOWN;
	if (code->role == ROLE_OUTERMOST)
		return STEP_OUTERMOST;
	if (code->role == ROLE_SWITCH)
		*caller = leave_switch(state, code, &frame->registers, thread->memory);
	else if (code->role != ROLE_DEAD_END && frame->registers.sp)
		*caller = leave_function(state, code, &frame->registers, thread->memory);
	if (code->role == ROLE_HANDLER)
		*caller = leave_handler(caller, thread->memory);
	else if (code->role == ROLE_INJECTED)
		*caller = leave_injected(*caller, thread->memory);
	return STEP_CALLER;
}

/* With no frame of its own, as a switch has none before Go 1.21, the record is its caller's. */
static bool missed_caller(const struct code *code, const struct call_stack *stack, size_t index)
{
	const struct call_frame *frame = &stack->frames[index];

	return !code->frame_bytes && (code->role == ROLE_ORDINARY || code->role == ROLE_SWITCH) &&
	       index + 1 < stack->size && frame[1].registers.sp - frame->registers.sp > 8;
}

/* Returns how many frames it put in @frames. */
static size_t expand(const struct code *code, struct call_stack *stack, size_t index,
		     struct call_frame *frames)
{
	size_t count = code->nr_sources;

	for (size_t i = 0; i < count; i++) {
		struct tracer_frame *frame = &frames[i].frame;

		frames[i] = stack->frames[index];
		frame->id = 0;
		frame->flags = i + 1 < count ? TRACER_FRAME_INLINED : 0;
		frame->name = call_stack_keep(stack, code->sources[i].function);
		frame->file = call_stack_keep(stack, code->sources[i].file);
		frame->line = code->sources[i].line;
	}
	if (missed_caller(code, stack, index))
		frames[count++] = (struct call_frame){ 0 };
	return count;
}

/* A goroutine that is preempted enters the scheduler through morestack, and is no longer its
 * caller. */
static bool is_in_scheduler(const struct call_stack *stack)
{
	const char *last = stack->size ? stack->frames[stack->size - 1].frame.name : NULL;

	for (size_t i = 0; last && !strcmp(last, "runtime.morestack") && i < stack->size; i++)
		if (!strcmp(stack->frames[i].frame.name ?: "", "runtime.schedule"))
			return true;
	return false;
}

static void go_rewrite(void *state, const struct thread_snapshot *thread, struct call_stack *stack)
{
	struct call_frame frames[GO_MAX_INLINED + 2];

	(void)thread;
	for (size_t i = stack->size; i--;) {
		const struct code *code = code_of(state, &stack->frames[i]);

		if (code)
			call_stack_splice(stack, i, 1, frames, expand(code, stack, i, frames));
	}
	stack->whole |= is_in_scheduler(stack);
}

static struct advice go_advise(void *state, const struct call_stack *stack)
{
	const struct go_process *go = state;

	if (go->readable)
		return (struct advice){ .works = "Go's frames are read from its own tables" };
	if (stack && stack->whole)
		return (struct advice){ 0 };
	return (struct advice){ .lack = "the tables of this Go program cannot be read",
				.remedy = "those of Go 1.18 to 1.26 can" };
}

static int try_binary(const struct loaded_binary *loaded, void *ctx)
{
	struct go_process *go = ctx;
	int err = go_table_open(&go->table, loaded->file);

	go->readable = !err;
	go->bias = loaded->bias;
	return err != -ENOENT;
}

static void go_detach(void *state)
{
	struct go_process *go = state;

	forget_codes(go);
	go_table_close(&go->table);
	free(go);
}

static void *go_attach(struct address_spaces *spaces, const struct moment *moment)
{
	struct go_process *go = calloc(1, sizeof(*go));

	if (!go)
		return NULL;
	go->shared_bytes = &spaces->binaries.runtime_bytes;
	if (address_spaces_each_binary(spaces, moment, try_binary, go))
		return go;
	free(go);
	return NULL;
}

const struct runtime go_runtime = {
	.attach = go_attach,
	.detach = go_detach,
	.step = go_step,
	.rewrite = go_rewrite,
	.advise = go_advise,
};
