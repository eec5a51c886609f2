/* SPDX-License-Identifier: BSD-2-Clause */
/* What the stacks of blocks and of samples share. */
#ifndef BPF_STACK_H
#define BPF_STACK_H

#include "abi/ring/stacks.h"
#include "common.h"

#define MAX_STACK_BYTES (64 << 20)
#define MAX_INSTRUCTION_BYTES 15
#ifdef __TARGET_ARCH_x86
#define IP_WORD 16
#else
#define IP_WORD 32
#endif

/* The kernel may be stepping a copy of a probed instruction, in a page that has no table. */
static __always_inline void copy_registers(__u64 *words, struct task_struct *task)
{
	struct uprobe_task *probe = task->utask;

	bpf_probe_read_kernel(words, RING_REGISTERS * sizeof(*words),
			      (void *)bpf_task_pt_regs(task));
	if (probe && probe->xol_vaddr && words[IP_WORD] - probe->xol_vaddr <= MAX_INSTRUCTION_BYTES)
		words[IP_WORD] += probe->vaddr - probe->xol_vaddr;
}

/* libc puts a thread's own data right above its stack, and its libraries may come next. */
static __always_inline __u64 stack_ceiling(struct task_struct *task, __u64 sp)
{
	__u64 first_stack = task->mm->start_stack;

	if (THREAD_POINTER(task) - sp < MAX_STACK_BYTES)
		return THREAD_POINTER(task);
	return first_stack - sp < MAX_STACK_BYTES ? first_stack : sp + MAX_STACK_BYTES;
}

/* Stacks are large, and give way to events: a consumer that is falling behind gets none. */
static __always_inline bool must_give_way(const struct thread *thread)
{
	return thread->behind || thread->lost_switches || ring_is_filling();
}

#endif /* BPF_STACK_H */
