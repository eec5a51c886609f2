// SPDX-License-Identifier: BSD-2-Clause
/*
 * Unwinding and naming. A caller is taken only from where the callee's own file says that it is, so
 * libc needs no frame pointers, and a stack that cannot be followed is cut and never guessed at.
 */
#include "collect/stacks.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "tracer.skel.h"

#define MAX_KERNEL_NAMES 8192
#define MAX_USER_FRAMES 128

#ifdef __x86_64__
#define HAS_LINK_REGISTER false
#define CODE_ADDRESS_MASK UINT64_MAX
#else
#define HAS_LINK_REGISTER true
/* Above these bits, a return address may carry a signature. */
#define CODE_ADDRESS_MASK ((1ULL << 48) - 1)
#endif

/* A frame's registers. 0 is unknown. */
struct registers {
	uint64_t ip;
	uint64_t sp;
	uint64_t fp;
	uint64_t lr;
};

struct stack_text {
	size_t size;
	char lines[STACK_TEXT_BYTES];
};

static bool add_line(struct stack_text *text, const char *name)
{
	size_t size = strlen(name);

	if (text->size + size + 1 >= sizeof(text->lines))
		return false;
	if (text->size)
		text->lines[text->size++] = '\n';
	memcpy(text->lines + text->size, name, size);
	text->size += size;
	return true;
}

static void forget_kernel_names(struct stacks *stacks)
{
	map_for_each(&stacks->kernel_names, slot)
		free(slot->value);
	map_release(&stacks->kernel_names);
}

static const char *kernel_name(struct stacks *stacks, uint64_t address)
{
	static const char unknown[] = "[unknown]";
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
	const char *answer = stacks->bpf->bss->kernel_name;
	char *name = map_get(&stacks->kernel_names, address);

	if (name)
		return name;
	if (stacks->kernel_names.size >= MAX_KERNEL_NAMES)
		forget_kernel_names(stacks);
	if (bpf_prog_test_run_opts(bpf_program__fd(stacks->bpf->progs.name_kernel_address), &run))
		return unknown;
	/* A bare address would give the kernel's layout away to the recording's readers. */
	name = strndup(*answer && *answer != '0' ? answer : unknown, RING_SYMBOL_BYTES);
	if (name && !map_put(&stacks->kernel_names, address, name))
		return name;
	free(name);
	return unknown;
}

bool stacks_in_uprobe(struct stacks *stacks, const __u64 *kernel)
{
	for (size_t i = 0; i < RING_KERNEL_FRAMES && kernel[i]; i++)
		if (strstr(kernel_name(stacks, kernel[i] - 1), "uprobe"))
			return true;
	return false;
}

static bool within(uint64_t offset, uint64_t bytes)
{
	return bytes >= 8 && offset <= bytes - 8 && offset % 8 == 0;
}

/* The word that was at @address, or 0 if BPF did not copy it. */
static uint64_t word_at(const struct ring_user_stack *stack, uint64_t address)
{
	if (within(address - stack->sp, min_u64(stack->top_bytes, sizeof(stack->top))))
		return stack->top[(address - stack->sp) / 8];
	if (within(address - stack->base_address, min_u64(stack->base_bytes, sizeof(stack->base))))
		return stack->base[(address - stack->base_address) / 8];
	for (size_t i = 0; i < min_u64(stack->nr_frames, RING_STACK_FRAMES); i++) {
		const struct ring_frame *frame = &stack->frames[i];

		if (within(address - frame->address, sizeof(frame->words)))
			return frame->words[(address - frame->address) / 8];
	}
	return 0;
}

static uint64_t restore(const struct ring_user_stack *stack, const struct saved_register *saved,
			uint64_t cfa, uint64_t current)
{
	if (saved->where == REGISTER_ON_STACK)
		return word_at(stack, cfa + (uint64_t)saved->offset);
	return saved->where == REGISTER_UNCHANGED ? current : 0;
}

static uint64_t frame_address(const struct frame_rule *rule, const struct registers *frame)
{
	uint64_t base = rule->kind == RULE_FROM_SP ? frame->sp : frame->fp;

	return base ? base + (uint64_t)rule->cfa_offset : 0;
}

/* The caller's registers; its @ip is 0 if it cannot be found. */
static struct registers step_out(const struct ring_user_stack *stack, const struct frame_rule *rule,
				 const struct registers *frame)
{
	struct registers caller = { 0 };

	if (rule->kind == RULE_FRAME_RECORD && frame->fp && frame->fp >= frame->sp) {
		caller.fp = word_at(stack, frame->fp);
		caller.ip = word_at(stack, frame->fp + 8);
		/* On arm64 the record can be anywhere in its frame. */
		caller.sp = HAS_LINK_REGISTER ? 0 : frame->fp + 16;
	} else if (rule->kind == RULE_FROM_SP || rule->kind == RULE_FROM_FP) {
		caller.sp = frame_address(rule, frame);
		if (!caller.sp || caller.sp < frame->sp)
			return caller;
		caller.fp = restore(stack, &rule->fp, caller.sp, frame->fp);
		caller.ip = restore(stack, &rule->return_address, caller.sp, frame->lr);
	}
	caller.ip &= CODE_ADDRESS_MASK;
	return caller;
}

/* Returns whether it reached the thread's entry point. */
static bool unwind(struct stacks *stacks, const struct ring_long_block *record,
		   struct stack_text *text)
{
	const struct ring_user_stack *stack = &record->stacks.user;
	const struct moment moment = { (pid_t)record->in.header.pid, stack->image,
				       record->in.header.ns };
	struct registers frame = { stack->ip, stack->sp, stack->fp, stack->lr };

	for (size_t depth = 0; frame.ip && depth < MAX_USER_FRAMES; depth++) {
		/* A return address may be the first of the next function. */
		const struct place *place =
			spaces_place(&stacks->spaces, &moment, frame.ip - (depth != 0));
		struct frame_rule rule;

		if (!place || !add_line(text, place->name))
			return false;
		rule = place->rule;
		if (rule.kind == RULE_OUTERMOST)
			return true;
		/* With no stack pointer to go by, a table can still show a frame record. */
		if (!frame.sp && rule.kind == RULE_FROM_SP && rule.fp.where == REGISTER_ON_STACK &&
		    rule.return_address.offset == rule.fp.offset + 8)
			rule.kind = RULE_FRAME_RECORD;
		frame = step_out(stack, &rule, &frame);
	}
	return false;
}

uint8_t *stacks_put(struct stacks *stacks, uint8_t *out, const struct ring_long_block *record)
{
	struct stack_text text;
	bool whole;

	if (!stacks->kept)
		return out;
	text.size = 0;
	for (size_t i = 0; i < min_u64(record->stacks.nr_kernel, RING_KERNEL_FRAMES); i++)
		if (!add_line(&text, kernel_name(stacks, record->stacks.kernel[i] - 1)))
			break;
	out = blob_put(out, text.lines, text.size);
	text.size = 0;
	whole = record->stacks.has_user && unwind(stacks, record, &text);
	return varint_put(blob_put(out, text.lines, text.size), !whole);
}

void stacks_see_process(struct stacks *stacks, pid_t pid)
{
	if (stacks->kept)
		spaces_refresh(&stacks->spaces, pid);
}

void stacks_see_lifecycle(struct stacks *stacks, const struct ring_lifecycle *record)
{
	const struct ring_header *header = &record->header;

	if (!stacks->kept)
		return;
	spaces_advance(&stacks->spaces, header->ns);
	if (header->kind == RING_FORK_CHILD)
		spaces_fork(&stacks->spaces, (pid_t)record->value, (pid_t)header->pid, header->ns);
	else if (header->kind == RING_NEW_CODE)
		spaces_expect_code(&stacks->spaces, (pid_t)header->pid);
}

void stacks_release(struct stacks *stacks)
{
	forget_kernel_names(stacks);
	spaces_release(&stacks->spaces);
}
