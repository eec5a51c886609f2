/* SPDX-License-Identifier: BSD-2-Clause */
/* What the stacks of blocks and of samples share. */
#ifndef BPF_STACK_H
#define BPF_STACK_H

#include "common.h"

#define MAX_STACK_BYTES (64 << 20)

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
	return thread->behind || thread->lost_switches ||
	       bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >=
		       bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4;
}

#endif /* BPF_STACK_H */
