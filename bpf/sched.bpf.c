// SPDX-License-Identifier: BSD-2-Clause
/*
 * Traced threads leaving and getting CPUs. For any other task this is only a note of its turn.
 */
#include "files.h"
#include "preempt_count.h"

/* A wake-up can overtake the switch that it answers, but not by this much. */
#define STALE_WAKEUP_NS 1000000

#define LONG_TURN_NS 200000

/* Who has had a CPU, traced or not. */
struct turns {
	struct ring_task long_task; /* the latest to have a long turn */
	__u64 long_ended_ns;
	__u64 runtime_before_ns; /* of the running task, when it got the CPU */
	int running;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct turns);
} turns SEC(".maps");

struct task_struct___deferred_throttle {
	bool throttled;
} __attribute__((preserve_access_index));

static __always_inline int describe_task(struct ring_task *out, struct task_struct *task)
{
	out->pid = task_pid(task);
	out->tid = task_tid(task);
	*(__u64 *)&out->name[0] = task->pid ? *(__u64 *)&task->comm[0] : 0;
	*(__u64 *)&out->name[8] = task->pid ? *(__u64 *)&task->comm[8] : 0;
	return 0;
}

static __always_inline bool kernel_throttles(struct task_struct *task)
{
	return bpf_core_field_exists(task->se.cfs_rq) &&
	       bpf_core_field_exists(task->se.cfs_rq->throttled_clock_pelt_time);
}

/* Called when the thread starts to wait for a CPU. */
static __always_inline int note_throttling(struct thread *thread, struct task_struct *task)
{
	struct task_struct___deferred_throttle *newer = (void *)task;
	struct cfs_rq *queue;

	if (!kernel_throttles(task))
		return 0;
	queue = task->se.cfs_rq;
	thread->run_queue = (__u64)queue;
	thread->run_queue_throttled_ns = queue->throttled_clock_pelt_time;
	thread->throttled = queue->throttle_count > 0 ||
			    (bpf_core_field_exists(newer->throttled) && newer->throttled);
	return 0;
}

/* The cursor caps this at the time for which the thread waited. */
static __always_inline __u64 throttled_ns(struct thread *thread, struct task_struct *task,
					  __u64 now)
{
	if (!kernel_throttles(task))
		return 0;
	if (thread->throttled)
		return now - thread->left_ns;
	if (thread->run_queue != (__u64)task->se.cfs_rq)
		return 0;
	return task->se.cfs_rq->throttled_clock_pelt_time - thread->run_queue_throttled_ns;
}

/* Outside a system call, only the kernel's stack tells a page fault from a probe that has to wait.
 */
static __always_inline struct ring_switch_out *begin_switch_out(void *ctx, struct thread *thread,
								bool with_stack, __u64 now)
{
	struct ring_trap_block *record;

	if (!with_stack)
		return ring_begin(thread, RING_SCHED, RING_SWITCH_OUT, sizeof(record->out), now);
	record = ring_begin(thread, RING_SCHED, RING_SWITCH_OUT, sizeof(*record), now);
	if (record)
		bpf_get_stack(ctx, record->kernel, sizeof(record->kernel), 0);
	return (struct ring_switch_out *)record;
}

/* Such a block is rare, and slow whatever is done here. NULL if the record was lost. */
static __always_inline struct ring_switch_out *begin_file_block(struct thread *thread,
								struct dentry *dentry, __u64 now)
{
	struct ring_file_block *record =
		ring_begin(thread, RING_SCHED, RING_FILE_BLOCK, sizeof(*record), now);

	if (record)
		describe_file(record, dentry);
	return (struct ring_switch_out *)record;
}

static __always_inline int switch_out(__u64 *ctx, struct thread *thread, struct task_struct *task,
				      struct task_struct *next, __u64 now)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	/* Its state is "running" again if a signal came before it slept. */
	bool preempted = ctx[0], blocked = !preempted && task->__state;
	bool in_trap = blocked && REGS_SYSCALL(regs) == RING_NO_SYSCALL;
	struct ring_switch_out *record;
	struct dentry *dentry = NULL;

	thread_observe(thread, task, true);
	counters_switch_out(thread);
	thread->generation++;
	thread->switches = task_switches(task);
	thread->place = OFF_CPU;
	thread->left_ns = now;
	if (!blocked || (__s64)(now - thread->woken_ns) > STALE_WAKEUP_NS)
		thread->woken_ns = 0;
	thread->blocked = blocked;
	if (blocked) {
		stack_save(thread, task);
		__builtin_memset(&thread->successor, 0, sizeof(thread->successor));
	} else {
		describe_task(&thread->successor, next);
		note_throttling(thread, task);
	}

	tbuf_drain(thread);
	if (blocked && thread->python_saved)
		python_preview(thread, task, now);
	if (blocked && !in_trap && task->__state & TASK_UNINTERRUPTIBLE)
		dentry = dentry_of_fd(task, REGS_FIRST_ARG(regs));
	record = dentry ? begin_file_block(thread, dentry, now)
			: begin_switch_out(ctx, thread, in_trap, now);
	if (!record)
		return 0;
	record->blocked = blocked;
	record->has_stack = in_trap;
	record->syscall = REGS_SYSCALL(regs);
	record->second_arg = REGS_SECOND_ARG(regs) < 0xff ? REGS_SECOND_ARG(regs) : 0xff;
	record->user_sp = REGS_SP(regs);
	record->first_arg = REGS_FIRST_ARG(regs) != 0;
	/* NOLINTNEXTLINE(clang-analyzer-core.*): the loader makes one of the macro's cases true */
	record->in_iowait = BPF_CORE_READ_BITFIELD(task, in_iowait);
	return ring_submit_small(&record->header);
}

/* Notes every switch, and returns this CPU's turns. It reads the clock only after a long turn. */
static __always_inline struct turns *end_turn(struct task_struct *prev, struct task_struct *next)
{
	__u32 zero = 0;
	struct turns *cpu = bpf_map_lookup_elem(&turns, &zero);
	__u64 turn_ns;

	if (!cpu)
		return NULL;
	turn_ns = prev->pid && prev->pid == cpu->running
			  ? prev->se.sum_exec_runtime - cpu->runtime_before_ns
			  : 0;
	cpu->running = next->pid;
	cpu->runtime_before_ns = next->se.sum_exec_runtime;
	if (turn_ns >= LONG_TURN_NS) {
		describe_task(&cpu->long_task, prev);
		cpu->long_ended_ns = clock_now();
	}
	return cpu;
}

/*
 * The latest task to have a long turn while the thread waited for this CPU. Failing that, the one
 * that took its CPU, or else the one that gives this one up: either may have had only a moment.
 */
static __always_inline void name_holder(struct ring_task *holder, struct thread *thread,
					struct task_struct *prev, const struct turns *cpu)
{
	bool preempted = thread->successor.name[0];
	__u64 ready_ns = preempted ? thread->left_ns : thread->woken_ns;

	if (cpu && prev->pid && ready_ns && cpu->long_ended_ns > ready_ns + LONG_TURN_NS &&
	    (!preempted || thread->cpu == bpf_get_smp_processor_id()))
		*holder = cpu->long_task;
	else if (preempted)
		*holder = thread->successor;
	else
		describe_task(holder, prev);
}

static __always_inline int switch_in(struct thread *thread, struct task_struct *task,
				     struct task_struct *prev, const struct turns *turn, __u64 now)
{
	__u32 cpu = bpf_get_smp_processor_id();
	bool missed = thread->place != OFF_CPU || thread->switches != task_switches(task);
	/* As for perf, several moves while it waits for a CPU are one migration. */
	bool migrated = thread->migrations != (__u32)task->se.nr_migrations;
	struct ring_switch_in *record;
	bool stack_follows;

	if (missed) {
		thread_missed_switch(thread);
		thread->blocked = false;
	}
	stack_follows = thread->blocked && stack_send(thread, task, now);
	record = ring_begin(thread, RING_SCHED, RING_SWITCH_IN, sizeof(*record), now);
	if (record) {
		record->header.flags |= stack_follows ? RING_BEHIND : 0;
		record->woken_ns = thread->woken_ns;
		record->throttled_ns = throttled_ns(thread, task, now);
		record->migrated = migrated;
		record->waker = thread->waker;
		name_holder(&record->holder, thread, prev, turn);
		ring_submit_small(&record->header);
	}
	/* It was drained as it left, and runs none of its own code again. */
	if (!thread->behind && !missed && task->pending.signal.sig[0] & 1 << (SIGKILL - 1))
		thread->drained_for_good = true;
	thread->woken_ns = 0;
	thread->throttled = false;
	thread->generation++;
	thread->switches = task_switches(task);
	thread->migrations = task->se.nr_migrations;
	thread->cpu = cpu;
	thread->place = ON_CPU;
	if (!shared.cpu_in_use[cpu % RING_MAX_CPUS])
		shared.cpu_in_use[cpu % RING_MAX_CPUS] = 1;
	faults_switch_in(thread, task, migrated);
	return counters_switch_in(thread);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *prev = (void *)ctx[1], *next = (void *)ctx[2];
	const struct turns *turn = end_turn(prev, next);
	struct thread *thread = thread_of(prev);
	__u64 now = 0;

	if (thread && prev->__state == TASK_DEAD) {
		process_thread_exit(thread, prev);
	} else if (thread) {
		now = clock_now();
		switch_out(ctx, thread, prev, next, now);
	}
	thread = thread_of(next);
	if (thread)
		switch_in(thread, next, prev, turn, now ?: clock_now());
	return 0;
}

/* In an interrupt, the current task is only a bystander. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0], *waker = bpf_get_current_task_btf();
	struct thread *thread =
		task->pid && task_may_be_traced(task) ? thread_find(task->pid) : NULL;

	if (!thread)
		return 0;
	thread->woken_ns = clock_now();
	if (!interrupts_of(waker))
		describe_task(&thread->waker, waker);
	else
		__builtin_memset(&thread->waker, 0, sizeof(thread->waker));
	note_throttling(thread, task);
	return 0;
}
