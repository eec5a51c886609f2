// SPDX-License-Identifier: BSD-2-Clause
/*
 * The threads that are blocked right now. A block's stacks are otherwise sent when it ends, which
 * that of a stuck thread does not. The consumer runs this; no thread is stopped or woken.
 */
#include "abi/blocked.h"
#include "stack.h"

#define RWSEM_WRITER_OR_WAITERS 3
#define MUTEX_CONTENDED 2
#ifdef __TARGET_ARCH_x86
#define NR_FUTEX 202
#else
#define NR_FUTEX 98
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

struct mm_struct___lock {
	struct {
		struct {
			long counter;
		} count;
	} mmap_lock;
};

#pragma clang attribute pop

/* There is one reader. */
static struct blocked_record blocked_record;
static __u8 blocked_pages[BLOCKED_STACK_PAGES][PAGE_BYTES];

/* How many more threads get their stacks copied. */
__u32 blocked_stacks_left;

/* The copy takes the mmap lock, and the consumer must not queue for that. */
static __always_inline bool copy_from(struct task_struct *task, void *to, __u32 size, __u64 from)
{
	struct mm_struct___lock *mm = (void *)task->mm;

	if (bpf_core_field_exists(mm->mmap_lock.count.counter) &&
	    mm->mmap_lock.count.counter & RWSEM_WRITER_OR_WAITERS)
		return false;
	return !bpf_copy_from_user_task(to, size, (void *)from, task, 0);
}

static __always_inline __u32 copy_blocked_stack(struct task_struct *task, __u64 sp)
{
	__u64 first = sp & ~(PAGE_BYTES - 1ULL), ceiling = stack_ceiling(task, sp);
	__u32 count = 0;

	if (!blocked_stacks_left)
		return 0;
	blocked_stacks_left--;
	while (count < BLOCKED_STACK_PAGES && first + (__u64)count * PAGE_BYTES < ceiling &&
	       copy_from(task, blocked_pages[count], PAGE_BYTES, first + (__u64)count * PAGE_BYTES))
		count++;
	return count;
}

/* glibc's mutex starts with its futex, a count and the owner. */
static __always_inline __u32 mutex_owner(struct task_struct *task, struct pt_regs *regs)
{
	__u32 words[3];

	if (REGS_SYSCALL(regs) != NR_FUTEX ||
	    !copy_from(task, words, sizeof(words), REGS_FIRST_ARG(regs)))
		return 0;
	return words[0] == MUTEX_CONTENDED ? words[2] : 0;
}

/* Takes what was noted as it blocked. Returns false if it has run since. */
static __always_inline bool take_block(struct blocked_record *record, __u32 key)
{
	const struct thread *thread = thread_find(key);

	record->out.header.ns = 0;
	record->has_python = false;
	if (!thread || thread->place == NOT_SEEN_YET)
		return true;
	if (thread->place != OFF_CPU || !thread->blocked || thread->switches != record->switches)
		return false;
	record->out.header.ns = thread->left_ns;
	record->has_python = thread->python_saved && python_copy_saved(&record->python, key);
	return true;
}

static __always_inline void describe_blocked(struct blocked_record *record,
					     struct task_struct *task)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	long size = bpf_get_task_stack(task, record->kernel, sizeof(record->kernel), 0);

	record->nr_kernel = size > 0 ? (__u64)size / 8 : 0;
	record->out.header.tid = task_tid(task);
	record->out.syscall = REGS_SYSCALL(regs);
	record->out.first_arg = REGS_FIRST_ARG(regs) != 0;
	/* NOLINTNEXTLINE(clang-analyzer-core.*): the loader makes one of the macro's cases true */
	record->out.in_iowait = BPF_CORE_READ_BITFIELD(task, in_iowait);
	bpf_probe_read_kernel(record->name, sizeof(record->name), task->comm);
	if (task->pid != task->tgid ||
	    !copy_from(task, record->title, sizeof(record->title), task->mm->arg_start))
		record->title[0] = '\0';
	record->inner_tid = task_inner_tid(task);
	record->uninterruptible = task->__state & TASK_UNINTERRUPTIBLE;
	record->image = ring_image(task->mm->start_code, task->mm->start_stack);
	record->sp = REGS_SP(regs);
	copy_registers(record->registers, task);
	record->owner = mutex_owner(task, regs);
}

static __always_inline bool is_blocked(struct task_struct *task)
{
	return READ_ONCE(task->__state) &
	       (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE | __TASK_STOPPED | __TASK_TRACED);
}

SEC("iter.s/task")
int list_blocked(struct bpf_iter__task *ctx)
{
	struct blocked_record *record = &blocked_record;
	struct task_struct *task = ctx->task;
	__u32 pid, nr_pages;

	if (!task || !task_may_be_traced(task))
		return 0;
	pid = task_pid(task);
	if (!bpf_map_lookup_elem(&processes, &pid) || !task->mm || task->flags & PF_EXITING)
		return 0;
	record->out.header.pid = pid;
	record->switches = task_switches(task);
	if (!is_blocked(task) || !take_block(record, task->pid))
		return 0;
	describe_blocked(record, task);
	record->nr_pages = nr_pages = copy_blocked_stack(task, record->sp);
	/* If it woke meanwhile, the copy is of no one moment. */
	if (!is_blocked(task) || record->switches != task_switches(task))
		return 0;
	bpf_seq_write(ctx->meta->seq, record, sizeof(*record));
	bpf_seq_write(ctx->meta->seq, blocked_pages, nr_pages * PAGE_BYTES);
	return 0;
}
