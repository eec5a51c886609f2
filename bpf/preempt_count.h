/* SPDX-License-Identifier: BSD-2-Clause */
/* Telling a thread from an interrupt that borrows it. */
#ifndef BPF_PREEMPT_COUNT_H
#define BPF_PREEMPT_COUNT_H

#include "common.h"

struct task_struct___preempt_rt {
	int softirq_disable_cnt;
} __attribute__((preserve_access_index));

/* The verifier allows no offset beyond a struct from a pointer to it. This makes it a number. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = (__u64)pointer;

	asm volatile("%0 = be64 %0; %0 = be64 %0" : "+r"(address));
	return address;
}

/*
 * On x86-64 it is a per-CPU variable, whose address a __ksym gives only with CONFIG_KALLSYMS_ALL.
 * The CPU's run queue is another, and BTF tells how far apart they are.
 */
static __always_inline long read_preempt_count(struct task_struct *current, __u32 *count)
{
#ifdef __TARGET_ARCH_x86
	if (!bpf_core_field_exists(current->se.cfs_rq->rq))
		return -ENOENT;
	return bpf_probe_read_kernel(count, sizeof(*count),
				     (void *)address_of(current->se.cfs_rq->rq) +
					     settings.preempt_count_offset);
#else
	*count = ((struct task_struct___arm64 *)current)->thread_info.preempt_count;
	return 0;
#endif
}

/* Which kinds of interrupt the CPU is in, as bits of the count; or -1 if that cannot be told. */
static __always_inline int interrupts_of(struct task_struct *current)
{
	struct task_struct___preempt_rt *rt = (void *)current;
	__u32 count;

	if (!settings.interrupt_mask || read_preempt_count(current, &count))
		return -1;
	if (bpf_core_field_exists(rt->softirq_disable_cnt))
		count |= rt->softirq_disable_cnt;
	return count & settings.interrupt_mask;
}

#endif /* BPF_PREEMPT_COUNT_H */
