// SPDX-License-Identifier: BSD-2-Clause
/* Where the kernel's own arming of uprobes goes wrong: misplaced semaphores, and copied code. */
#include "common.h"

#define HOLD_NS 2000000000
/* bpf_loop() takes at most this many turns, which last a tenth of a second or more. */
#define MAX_TURNS (1 << 23)
#define HOLD_ROUNDS 20

/* The pids that wait in on_start(). The consumer lets one go by deleting it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 64);
	__type(key, __u32);
	__type(value, __u8);
} held SEC(".maps");

struct hold {
	__u32 pid;
	__u64 until_ns;
};

static long hold_is_over(__u64 turn, struct hold *hold)
{
	return !bpf_map_lookup_elem(&held, &hold->pid) || bpf_ktime_get_ns() > hold->until_ns;
}

/*
 * At the initialiser of a launched object whose semaphores the consumer has to raise. It waits here
 * and not in a stop or under ptrace, which its parent would see and which the tracer's death would
 * leave behind.
 */
SEC("uprobe.s")
int on_start(struct pt_regs *regs)
{
	struct thread *thread = thread_of(bpf_get_current_task_btf());
	struct hold hold = { .until_ns = bpf_ktime_get_ns() + HOLD_NS };
	__u8 yes = 1;

	keep_thread_stack(regs);
	if (!thread || shared.stopping)
		return 0;
	hold.pid = thread->pid;
	if (bpf_map_update_elem(&held, &hold.pid, &yes, BPF_ANY)) {
		shared.hold_failed = 1;
		return 0;
	}
	ring_send_lifecycle(thread, RING_NEW_CODE, 0, 0);
#pragma nounroll
	for (int round = 0; round < HOLD_ROUNDS; round++)
		bpf_loop(MAX_TURNS, hold_is_over, &hold, 0);
	if (!bpf_map_delete_elem(&held, &hold.pid))
		shared.hold_failed = 1;
	return 0;
}

static long note_inode(struct task_struct *task, struct vm_area_struct *vma, __u64 *inode)
{
	*inode = BPF_CORE_READ(vma, vm_file, f_inode, i_ino);
	return 0;
}

/*
 * A process that moves its code, as to huge pages, copies our breakpoints with it, and outside the
 * file's mapping the kernel answers them with SIGTRAP. That process may be any that runs the file,
 * so this looks at the kernel's own records of it, and at none of its memory.
 */
__hidden __noinline int arming_check_trap(struct task_struct *task, bool traced)
{
	__u64 address = REGS_BREAKPOINT((struct pt_regs *)bpf_task_pt_regs(task)), inode = 0;
	struct mm_struct *mm = task->mm;
	bool moved;

	if (!shared.probed_offsets[traced ? PROBED_FOR_TARGETS : PROBED_FOR_ALL]
				  [address % PAGE_BYTES] ||
	    bpf_find_vma(task, address, note_inode, &inode, 0))
		return 0;
	if (address >= mm->start_code && address < mm->end_code)
		moved = inode != BPF_CORE_READ(mm, exe_file, f_inode, i_ino);
	else
		moved = traced && !inode;
	if (!moved || shared.stray_trap_seen)
		return 0;
	shared.stray_trap.pid = task_pid(task);
	__builtin_memcpy(shared.stray_trap.name, task->comm, sizeof(task->comm));
	__sync_fetch_and_add(&shared.stray_trap_seen, 1);
	return 0;
}
