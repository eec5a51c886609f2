// SPDX-License-Identifier: BSD-2-Clause
/*
 * Fork, exec, signals and exit: following children, and saving a thread's last events.
 *
 * While a thread is preempted inside a tracepoint's or an fentry program, the kernel's guard
 * against recursion skips that program for every other thread on the CPU. So forks are seen under
 * the scheduler's lock, a missed exec or exit is made up for later, and the last drains have twins.
 * Two threads can take up both of those at once, so a kprobe, which is not preempted, backs them.
 */
#include "common.h"

SEC("tp_btf/sched_wakeup_new")
int on_fork(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf(), *child_task = (void *)ctx[0];
	struct thread *parent = thread_of(task), *child;
	bool new_process = child_task->tgid != task->tgid;
	__u32 pid, flags = 0, *parent_flags;
	__u64 now;

	if (!parent)
		return 0;
	pid = task_pid(child_task);
	now = clock_now();
	if (new_process) {
		thread_observe(parent, task, false);
		tbuf_drain(parent);
		ring_send_lifecycle(parent, RING_FORK_PARENT, now, pid);
		if (!settings.follow)
			return 0;
		parent_flags = bpf_map_lookup_elem(&processes, &parent->pid);
		flags = parent_flags ? *parent_flags & PROCESS_HAS_REQUESTS : 0;
		shared.widening = 1;
		shared.pid_hints[pid % RING_PID_HINTS] = 1;
		if (bpf_map_update_elem(&processes, &pid, &flags, BPF_ANY))
			__sync_fetch_and_add(&shared.untracked, 1);
	}
	child = thread_adopt(child_task, now);
	if (!child || !new_process)
		return 0;
	ring_send_lifecycle(child, RING_FORK_CHILD, now, parent->pid);
	/* A child of vfork() has its parent's very buffer, until it execs. */
	if (child_task->mm == task->mm)
		return 0;
	child->tbuf = parent->tbuf;
	child->owner = parent->owner;
	child->cursor = parent->cursor;
	parent_flags = bpf_map_lookup_elem(&processes, &parent->pid);
	if (parent_flags && *parent_flags & PROCESS_NARROW)
		ring_send_lifecycle(child, RING_WIDEN, now, 0);
	return 0;
}

static __noinline int drain_for_good(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);

	if (thread) {
		thread_observe(thread, task, false);
		tbuf_drain_finally(thread);
	}
	return 0;
}

/* The last moments with the old memory. The consumer loads the first kind that works. */
#define LAST_DRAIN(name, section)        \
	SEC("?" section)                 \
	int name(void *ctx)              \
	{                                \
		return drain_for_good(); \
	}

LAST_DRAIN(exec_tracepoint, "tp_btf/sched_prepare_exec")
LAST_DRAIN(exec_tracepoint_twin, "tp_btf/sched_prepare_exec")
LAST_DRAIN(exec_fentry, "fentry/begin_new_exec")
LAST_DRAIN(exec_fentry_twin, "fentry/begin_new_exec")
LAST_DRAIN(exec_kprobe, "kprobe/begin_new_exec")

/* Where sched_process_exit comes before the memory goes, on_exit() is this one's twin. */
LAST_DRAIN(exit_tracepoint, "tp_btf/sched_process_exit")
LAST_DRAIN(exit_fentry, "fentry/do_exit")
LAST_DRAIN(exit_fentry_twin, "fentry/do_exit")
LAST_DRAIN(exit_kprobe, "kprobe/do_exit")

/* A core dump can take minutes, and the exit comes only after it. */
SEC("tp_btf/signal_deliver")
int on_signal(__u64 *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct kernel_siginfo *info = (void *)ctx[1];
	struct thread *thread = thread_of(task);
	int signal = ctx[0];

	/* A positive code means that no process sent it. */
	if (signal == SIGTRAP && BPF_CORE_READ(info, si_code) > 0)
		arming_check_trap(task, thread);
	if (thread) {
		thread_observe(thread, task, false);
		/* The other threads of a process that ends get this one too. */
		if (!tbuf_drain(thread) && signal == SIGKILL)
			thread->drained_for_good = true;
	}
	return 0;
}

/* Probes filtered by PID hang on the process's first thread. */
static __always_inline void first_thread_gone(struct thread *thread, __u64 now)
{
	__u32 *flags = bpf_map_lookup_elem(&processes, &thread->pid);

	if (flags && *flags & PROCESS_NARROW) {
		shared.widening = 1;
		*flags &= ~PROCESS_NARROW;
		ring_send_lifecycle(thread, RING_WIDEN, now, 0);
	}
}

static __always_inline void end_thread(struct thread *thread, __u32 key, __u64 now, __u32 status)
{
	/* No record of a nested program may follow the last. */
	thread->live = false;
	barrier();
	tbuf_forget(thread);
	ring_send_lifecycle(thread, RING_EXIT, now, status);
	thread_delete(thread);
	stack_forget(key);
}

static __always_inline void forget_old_program(struct thread *thread, struct task_struct *task)
{
	__u32 *flags = bpf_map_lookup_elem(&processes, &thread->pid);

	if (flags)
		*flags &= ~PROCESS_HAS_REQUESTS;
	tbuf_forget(thread);
	thread->mm = (__u64)task->mm;
}

__hidden __noinline int process_missed_exec(struct thread *thread, struct task_struct *task)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.*): the loader makes one of the macro's cases true */
	if (!task->mm || BPF_CORE_READ_BITFIELD(task, in_execve))
		return tbuf_forget(thread);
	forget_old_program(thread, task);
	__builtin_memcpy(thread->name, task->comm, sizeof(thread->name));
	return ring_send_lifecycle(thread, RING_EXEC, 0, 0);
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct thread *thread = thread_of(task), *old;
	__u32 old_key = ctx[1];
	__u64 now;

	if (!thread)
		return 0;
	now = clock_now();
	/* A thread other than the first takes over the first's id. */
	old = old_key != task->pid ? thread_find(old_key) : NULL;
	if (old && old->live)
		end_thread(old, old_key, now, 0);
	forget_old_program(thread, task);
	thread_observe(thread, task, false);
	ring_send_lifecycle(thread, RING_EXEC, now, 0);
	return 0;
}

__hidden __noinline int process_thread_exit(struct thread *thread, struct task_struct *task)
{
	bool last = !task->signal->live.counter;
	__u32 pid = thread->pid;
	__u64 now = clock_now();

	if (task->pid == task->tgid && !last && !(task->signal->flags & SIGNAL_GROUP_EXIT))
		first_thread_gone(thread, now);
	end_thread(thread, task->pid, now, task->exit_code);
	if (last)
		bpf_map_delete_elem(&processes, &pid);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct thread *thread = thread_of(task);
	__u32 pid;

	if (thread) {
		tbuf_drain_finally(thread);
		return process_thread_exit(thread, task);
	}
	if (!task->signal->live.counter) {
		pid = task_pid(task);
		bpf_map_delete_elem(&processes, &pid);
	}
	return 0;
}
