// SPDX-License-Identifier: BSD-2-Clause
/*
 * Code that a JIT made: named by its perf map, and left by the frame pointer. V8 keeps that in all
 * its code, with a map or without. Another JIT's function must show it in its first instructions.
 */
#include "symbols/jit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>

#include "symbols/perf_map.h"
#include "symbols/perf_map_file.h"
#include "symbols/v8_name.h"
#include "target/proc.h"

#define MAX_RETRY_NS (100 * NS_PER_MS)
#define PROLOGUE_BYTES 96
#define NO_PROLOGUE (-1)
/* No smaller file has its symbols searched. */
#define MIN_V8_BYTES (8 * MIB)
#define V8_SYMBOL "_ZN2v82V810GetVersionEv"
#define NODE_FLAGS "--perf-basic-prof --interpreted-frames-native-stack"

struct jit_process {
	struct address_spaces *spaces;
	pid_t pid;
	uint64_t version;    /* of the address space, when it was searched for V8 */
	struct map searched; /* the files that were, by inode */
	char *v8_path;	     /* of the file that V8 is in, or NULL */
	uint64_t v8_bias;
	bool lacks_interpreter_flag;
	struct perf_map map;
	int map_error;
	uint64_t first_seen_ns;
	uint64_t retry_ns;
	char path[PERF_MAP_PATH_BYTES];
	char lack[128];
};

/* Only if the other flag is in sight, since a process that sets its title overwrites them. */
static bool lacks_interpreter_flag(pid_t pid)
{
	char text[32 * KIB];
	ssize_t arguments = read_text(text, sizeof(text) / 2, "/proc/%d/cmdline", pid);
	ssize_t options = arguments < 0 ? -1
					: read_text(text + arguments, sizeof(text) / 2,
						    "/proc/%d/environ", pid);
	size_t size = options < 0 ? 0 : (size_t)(arguments + options);

	return memmem(text, size, "--perf", strlen("--perf")) &&
	       !memmem(text, size, "--interpreted", strlen("--interpreted"));
}

static int note_if_v8(const struct loaded_binary *loaded, void *ctx)
{
	const struct proc_mapping *mapping = loaded->mapping;
	struct jit_process *jit = ctx;

	if (mapping->end - mapping->start < MIN_V8_BYTES ||
	    map_get(&jit->searched, mapping->inode) ||
	    map_put(&jit->searched, mapping->inode, jit) ||
	    !elf_uses_function(loaded->file, (const char *const[]){ V8_SYMBOL, NULL }))
		return 0;
	jit->v8_path = strdup(mapping->path);
	jit->v8_bias = loaded->bias;
	jit->lacks_interpreter_flag = lacks_interpreter_flag(jit->pid);
	return 1;
}

static void look_for_v8(struct jit_process *jit, const struct moment *moment)
{
	uint64_t version = address_spaces_version(jit->spaces, jit->pid);

	if (!jit->v8_path && jit->version != version)
		address_spaces_each_binary(jit->spaces, moment, note_if_v8, jit);
	jit->version = version;
}

/* A JIT may start its map at any time, but most likely as it starts, so the looks slow down. */
static void look_for_map(struct jit_process *jit, uint64_t ns)
{
	uint64_t now;

	if (jit->map.fd >= 0 || ns < jit->retry_ns)
		return;
	now = monotonic_ns();
	jit->retry_ns = now + min_u64(sub_or_zero(now, jit->first_seen_ns) / 64, MAX_RETRY_NS);
	jit->map.fd = perf_map_open(jit->pid, jit->path);
	jit->map_error = jit->map.fd < 0 ? jit->map.fd : 0;
}

static struct perf_map_entry *entry_at(struct jit_process *jit,
				       const struct thread_snapshot *thread, uint64_t address)
{
	size_t *shared_bytes = &jit->spaces->binaries.runtime_bytes;
	struct perf_map_entry *entry;

	if (jit->map.fd < 0)
		return NULL;
	jit->map.others_bytes = *shared_bytes - jit->map.bytes;
	entry = perf_map_find(&jit->map, address, thread->moment.ns);
	*shared_bytes = jit->map.others_bytes + jit->map.bytes;
	return entry;
}

/* V8's builtins are in its own file, with no unwind table. */
static bool is_v8_file(const struct jit_process *jit, const struct tracer_binary *binary)
{
	return binary && jit->v8_path && !strcmp(binary->path, jit->v8_path);
}

/* V8 maps its builtins again, within reach of a short call, and lists only the first copy. */
static uint64_t listed_address(const struct jit_process *jit, const struct tracer_frame *frame,
			       uint64_t address)
{
	return is_v8_file(jit, frame->binary) ? frame->address + jit->v8_bias : address;
}

static bool may_be_jit_code(struct jit_process *jit, const struct thread_snapshot *thread,
			    const struct tracer_frame *frame)
{
	look_for_v8(jit, &thread->moment);
	/* Some JITs map their code twice, from a file in memory. */
	return !frame->binary || !strncmp(frame->binary->path, "/memfd:", strlen("/memfd:")) ||
	       is_v8_file(jit, frame->binary);
}

static bool jit_name(void *state, const struct thread_snapshot *thread, uint64_t address,
		     struct call_stack *stack, struct tracer_frame *frame)
{
	struct jit_process *jit = state;
	const struct perf_map_entry *entry;

	if (!may_be_jit_code(jit, thread, frame))
		return false;
	look_for_map(jit, thread->moment.ns);
	entry = entry_at(jit, thread, listed_address(jit, frame, address));
	if (!entry)
		return false;
	if (!is_v8_file(jit, frame->binary))
		*frame = (struct tracer_frame){ .kind = TRACER_FRAME_JIT };
	if (!jit->v8_path || !v8_name_read(entry->name, stack, frame))
		frame->name = call_stack_keep(stack, entry->name);
	return true;
}

static size_t read_code(const struct thread_snapshot *thread, uint64_t address, void *into,
			size_t size)
{
	struct iovec local = { into, size }, remote = { (void *)address, size };
	ssize_t got = process_vm_readv(thread->moment.pid, &local, 1, &remote, 1, 0);

	return got < 0 ? 0 : (size_t)got;
}

static struct registers step_by_record(const struct thread_snapshot *thread,
				       const struct registers *frame)
{
	return frame_rule_apply(&(struct frame_rule){ .kind = RULE_FRAME_RECORD }, frame,
				thread->memory);
}

#ifdef __x86_64__

/* push %rbp; mov %rsp, %rbp */
static int32_t find_prologue_end(const uint32_t *code, size_t size)
{
	const char *at = memmem(code, size, "\x55\x48\x89\xe5", 4)
				 ?: memmem(code, size, "\x55\x48\x8b\xec", 4);

	return at ? (int32_t)(at - (const char *)code) + 4 : NO_PROLOGUE;
}

static bool at_return(const struct thread_snapshot *thread, uint64_t ip)
{
	uint8_t opcode;

	return read_code(thread, ip, &opcode, 1) && (opcode == 0xc3 || opcode == 0xc2);
}

/* @to_go is how much of the prologue has yet to run. */
static struct registers step_without_record(const struct thread_snapshot *thread,
					    const struct registers *frame, uint64_t to_go)
{
	uint64_t slot = frame->sp + (to_go == 3 ? 8 : 0);

	return (struct registers){ .ip = memory_word(thread->memory, slot),
				   .sp = slot + 8,
				   .fp = frame->fp };
}

#else

/* add x29, sp, #N */
static int32_t find_prologue_end(const uint32_t *code, size_t size)
{
	for (size_t i = 0; i < size / 4; i++)
		if ((code[i] & 0xffc003ff) == 0x910003fd)
			return (int32_t)(4 * i + 4);
	return NO_PROLOGUE;
}

static bool at_return(const struct thread_snapshot *thread, uint64_t ip)
{
	uint32_t instruction;

	return read_code(thread, ip, &instruction, 4) == 4 && instruction == 0xd65f03c0;
}

static struct registers step_without_record(const struct thread_snapshot *thread,
					    const struct registers *frame, uint64_t to_go)
{
	(void)thread, (void)to_go;
	return (struct registers){ .ip = frame->lr, .fp = frame->fp };
}

#endif

/* How far into the function it has a frame record, or NO_PROLOGUE if it shows none. */
static int32_t prologue_bytes(const struct thread_snapshot *thread, struct perf_map_entry *entry)
{
	uint32_t code[PROLOGUE_BYTES / 4];

	if (!entry->note)
		entry->note = find_prologue_end(
			code, read_code(thread, entry->start, code,
					min_u64(sizeof(code), entry->end - entry->start)));
	return entry->note;
}

static bool is_v8_code(struct jit_process *jit, const struct thread_snapshot *thread,
		       uint64_t address)
{
	const struct place *place;

	if (entry_at(jit, thread, address))
		return true;
	place = address_spaces_place(jit->spaces, &thread->moment, address);
	return place && is_v8_file(jit, place->binary);
}

/*
 * A builtin of V8's builds a frame only on the paths that call something, and marks it with a small
 * even number, where a JavaScript function has a pointer, which is odd.
 */
static bool is_frameless_builtin(struct jit_process *jit, const struct thread_snapshot *thread,
				 const struct call_frame *frame)
{
	const struct registers *now = &frame->registers;

	return is_v8_file(jit, frame->frame.binary) && now->fp - 8 > now->sp &&
	       memory_word(thread->memory, now->fp - 8) % 2 &&
	       is_v8_code(jit, thread, step_without_record(thread, now, 0).ip - 1);
}

/* Here the frame pointer may be the caller's, and going by it would leave the caller out. */
static struct registers leave_interrupted(struct jit_process *jit,
					  const struct thread_snapshot *thread,
					  const struct call_frame *frame,
					  struct perf_map_entry *entry)
{
	const struct registers *now = &frame->registers;
	bool frameless;
	uint64_t to_go = 0;

	if (entry && prologue_bytes(thread, entry) != NO_PROLOGUE) {
		to_go = sub_or_zero(entry->start + (uint64_t)prologue_bytes(thread, entry),
				    listed_address(jit, &frame->frame, now->ip));
		frameless = to_go || at_return(thread, now->ip);
	} else {
		frameless = is_frameless_builtin(jit, thread, frame);
	}
	return frameless ? step_without_record(thread, now, to_go) : step_by_record(thread, now);
}

static enum step_result jit_step(void *state, const struct thread_snapshot *thread,
				 const struct call_frame *frame, struct registers *caller)
{
	const struct registers *now = &frame->registers;
	struct jit_process *jit = state;
	struct perf_map_entry *entry;

	if (!may_be_jit_code(jit, thread, &frame->frame))
		return STEP_UNKNOWN;
	entry = entry_at(jit, thread,
			 listed_address(jit, &frame->frame, now->ip - !now->interrupted));
	if (!jit->v8_path && (!entry || prologue_bytes(thread, entry) == NO_PROLOGUE))
		return STEP_UNKNOWN;
	*caller = now->interrupted ? leave_interrupted(jit, thread, frame, entry)
				   : step_by_record(thread, now);
	return caller->ip ? STEP_CALLER : STEP_UNKNOWN;
}

static bool has_unknown_code(const struct call_stack *stack)
{
	for (size_t i = 0; i < stack->size; i++)
		if (stack->frames[i].frame.kind == TRACER_FRAME_UNKNOWN)
			return true;
	return !stack->whole;
}

/* Without its flag, every function that is not yet compiled is this one builtin. */
static bool has_interpreter(const struct call_stack *stack)
{
	for (size_t i = 0; i < stack->size; i++) {
		const char *name = stack->frames[i].frame.name;

		if (name && !strncmp(name, "Builtin", strlen("Builtin")) &&
		    strstr(name, "InterpreterEntryTrampoline"))
			return true;
	}
	return false;
}

static struct advice about_map(struct jit_process *jit, const char *fault, const char *remedy)
{
	snprintf(jit->lack, sizeof(jit->lack), "the perf map %s %s", jit->path, fault);
	return (struct advice){ .lack = jit->lack, .remedy = remedy };
}

static struct advice advise_on_map(struct jit_process *jit)
{
	bool missing = jit->map_error == -ENOENT || jit->map_error == -ESTALE;

	if (missing && jit->v8_path)
		return (struct advice){ .lack = "JavaScript functions have no names",
					.remedy = "start node with " NODE_FLAGS };
	if (jit->map_error == -EPERM)
		return about_map(jit, "is not a plain file of the process's user",
				 "if the process changed its user, give it the file with chown");
	if (jit->map_error == -EACCES)
		return about_map(jit, "cannot be looked for or read",
				 "run the tracer with sudo, or add CAP_DAC_READ_SEARCH");
	if (jit->map.full)
		return about_map(jit, "lists more code than is kept", NULL);
	return (struct advice){ .works =
					jit->map_error ? NULL : "its perf map names a JIT's code" };
}

static struct advice jit_advise(void *state, const struct call_stack *stack)
{
	struct jit_process *jit = state;
	bool interpreted = jit->v8_path && (!stack || has_interpreter(stack));

	if (interpreted && !jit->map_error && jit->lacks_interpreter_flag)
		return (struct advice){
			.lack = "JavaScript functions have no names until they are compiled",
			.remedy = "start node with " NODE_FLAGS
		};
	if (stack && !interpreted && !has_unknown_code(stack))
		return (struct advice){ 0 };
	return advise_on_map(jit);
}

/* Any process may come to have a JIT. */
static void *jit_attach(struct address_spaces *spaces, const struct moment *moment)
{
	struct jit_process *jit = calloc(1, sizeof(*jit));

	if (!jit)
		return NULL;
	*jit = (struct jit_process){
		.spaces = spaces, .pid = moment->pid, .map.fd = -1, .first_seen_ns = moment->ns
	};
	look_for_v8(jit, moment);
	look_for_map(jit, moment->ns);
	return jit;
}

static void jit_detach(void *state)
{
	struct jit_process *jit = state;

	jit->spaces->binaries.runtime_bytes -= jit->map.bytes;
	perf_map_release(&jit->map);
	map_release(&jit->searched);
	free(jit->v8_path);
	free(jit);
}

const struct runtime jit_runtime = {
	.attach = jit_attach,
	.detach = jit_detach,
	.name = jit_name,
	.step = jit_step,
	.advise = jit_advise,
};
