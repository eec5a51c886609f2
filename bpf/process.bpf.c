// SPDX-License-Identifier: BSD-2-Clause
/* Fork, exec, signals and exit: following children, and saving a thread's last events. */
#include "common.h"

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0], *child_task = (void *)ctx[1];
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
		bin_drain(parent);
		ring_send_news(parent, RING_FORK_PARENT, now, pid);
		if (!settings.follow)
			return 0;
		shared.widening = 1;
		shared.pid_hints[pid % RING_PID_HINTS] = 1;
		if (bpf_map_update_elem(&processes, &pid, &flags, BPF_ANY))
			__sync_fetch_and_add(&shared.untracked, 1);
	}
	child = thread_adopt(child_task, now);
	if (!child || !new_process)
		return 0;
	ring_send_news(child, RING_FORK_CHILD, now, parent->pid);
	/* A child of vfork() has its parent's very bin, until it execs. */
	if (child_task->mm == task->mm)
		return 0;
	child->bin = parent->bin;
	child->owner = parent->owner;
	child->cursor = parent->cursor;
	parent_flags = bpf_map_lookup_elem(&processes, &parent->pid);
	if (parent_flags && *parent_flags & PROCESS_NARROW)
		ring_send_news(child, RING_WIDEN, now, 0);
	return 0;
}

static __noinline int drain_before_exec(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);

	if (thread) {
		thread_observe(thread, task, false);
		bin_drain_finally(thread);
		thread->drained_for_exec = true;
	}
	return 0;
}

static __noinline int drain_before_exit(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);

	if (thread) {
		thread_observe(thread, task, false);
		bin_drain_finally(thread);
		bin_forget(thread);
	}
	return 0;
}

/* The last moments with the old memory. The consumer loads the first of each kind that works. */
SEC("?tp_btf/sched_prepare_exec")
int exec_tracepoint(void *ctx)
{
	return drain_before_exec();
}

SEC("?fentry/begin_new_exec")
int exec_fentry(void *ctx)
{
	return drain_before_exec();
}

SEC("?kprobe/begin_new_exec")
int exec_kprobe(void *ctx)
{
	return drain_before_exec();
}

/* These are for kernels whose sched_process_exit comes after the memory has gone. */
SEC("?fentry/do_exit")
int exit_fentry(void *ctx)
{
	return drain_before_exit();
}

SEC("?kprobe/do_exit")
int exit_kprobe(void *ctx)
{
	return drain_before_exit();
}

/* A core dump can take minutes, and the exit comes only after it. */
SEC("tp_btf/signal_deliver")
int on_signal(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);

	if (thread) {
		thread_observe(thread, task, false);
		bin_drain(thread);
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
		ring_send_news(thread, RING_WIDEN, now, 0);
	}
}

static __always_inline void lose_bin(struct thread *thread)
{
	if (thread->bin && !thread->drained_for_exec)
		ring_lose_some(thread);
	thread->drained_for_exec = false;
	bin_forget(thread);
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
	old = old_key != task->pid ? bpf_map_lookup_elem(&threads, &old_key) : NULL;
	if (old) {
		lose_bin(old);
		ring_send_news(old, RING_EXIT, now, 0);
		bpf_map_delete_elem(&threads, &old_key);
		stack_forget(old_key);
	}
	lose_bin(thread);
	thread_observe(thread, task, false);
	ring_send_news(thread, RING_EXEC, now, 0);
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct thread *thread = thread_of(task);
	bool last = !task->signal->live.counter;
	__u32 key = task->pid, pid;

	if (thread) {
		__u64 now;

		bin_drain_finally(thread);
		now = clock_now();
		if (key == task->tgid && !last && !(task->signal->flags & SIGNAL_GROUP_EXIT))
			first_thread_gone(thread, now);
		ring_send_news(thread, RING_EXIT, now, task->exit_code);
		bpf_map_delete_elem(&threads, &key);
		stack_forget(key);
	}
	if (last) {
		pid = task_pid(task);
		bpf_map_delete_elem(&processes, &pid);
	}
	return 0;
}
