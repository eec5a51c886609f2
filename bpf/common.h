/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the BPF files share. They are compiled as one unit.
 *
 * A thread's state is written only on the CPU that the thread is on, wake-ups aside, so there are
 * no locks. Programs do nest, though: any can be interrupted by the drain IPI, and all but those
 * that run under a scheduler lock can be preempted.
 */
#ifndef BPF_COMMON_H
#define BPF_COMMON_H

#include "abi/ring/buffers.h"
#include "abi/ring/sched.h"
#include "abi/thread_buffer.h"
#include "kernel.h"

#define READ_ONCE(x) (*(volatile typeof(x) *)&(x))

#define PAGE_BYTES RING_PAGE_BYTES

/* For what every probe runs: with the mitigations for speculation, a return costs some 10 ns. */
#define __hot __hidden __attribute__((always_inline))

/*
 * A global function. The verifier goes through it once for each program, and not for each path that
 * leads to it. Its pointers may be NULL, and it cannot be called while the CPU is held.
 */
#define __verified_once __noinline

/*
 * Ends a branch whose calls differ from another's only in the constant @tag. Clang would make one
 * of them, and a verifier that joins states would fail there and start again, many times over.
 */
#define keep_branch_apart(tag) asm volatile("" ::"i"(tag))

struct thread {
	__u32 pid;
	__u32 tid;
	bool live; /* from its RING_START to its RING_EXIT */
	/* What its next record will report. */
	__u32 flags;
	__u32 lost_events;
	__u32 lost_switches;
	__u32 faults;

	/* thread_buffer.bpf.c */
	__u32 known_tbufs_generation;
	__u64 tbuf;   /* the address of its tbuf_head, or 0 */
	__u64 cursor; /* how far that has been read */
	__u32 owner;  /* its tid when it was found; another means that it was given back */
	__u32 behind; /* the last drain failed */
	bool uncounted;
	bool draining;
	bool drained_for_good; /* it will not write to its buffer again */
	bool drained_for_stop;

	/* thread.bpf.c */
	__u64 name[RING_NAME_BYTES / 8];
	__u64 mm;
	__u64 code_pages;
	__u32 switches;	  /* the kernel's count when last seen */
	__u32 nr_left;	  /* the times that it left a CPU, up to a limit */
	__u32 generation; /* changes at each switch, so that a preempted program can tell */
	__u32 cpu;
	enum {
		NOT_SEEN_YET,
		ON_CPU,
		OFF_CPU
	} place;

	/* counters.bpf.c */
	__u32 epoch;
	bool has_base;
	__u16 missing;		       /* the counters that the CPU lacks */
	__u64 base[RING_MAX_COUNTERS]; /* the CPU's counts when the thread got it */
	__u64 total[RING_MAX_COUNTERS];

	/* faults.bpf.c */
	__u32 kernel_faults; /* the kernel's count when last seen */
	bool fault_seen;     /* in this turn on a CPU */

	/* budget.bpf.c */
	__u64 traps; /* as budget_counts.busiest_thread */
	__u64 queued_before_ns;

	/* tls.bpf.c */
	struct tls_call {
		__u64 stack_pointer; /* or 0 outside one */
		__u64 session;
		__u64 buffer;
		__u64 size_pointer;
		__u64 ns;
	} tls_call;

	/* sched.bpf.c */
	__u32 migrations; /* the kernel's count when it last got a CPU */
	bool throttled;
	bool blocked;
	bool stack_saved;
	bool python_saved;
	__u64 left_ns;
	__u64 woken_ns;
	__u64 run_queue; /* the address of its cfs_rq, and how long that had been throttled */
	__u64 run_queue_throttled_ns;
	struct ring_task waker;
	struct ring_task successor;

	/* socket_transfer.bpf.c */
	bool transfer_seen; /* by a program whose twin has yet to run */

	/* The kernel's own tid, or 0 while this slot of "threads" is free. It has to come last. */
	__u32 key;
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} ring SEC(".maps");

/* The traced pids, with their enum process_flags. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RING_MAX_PROCESSES);
	__type(key, __u32);
	__type(value, __u32);
} processes SEC(".maps");

/*
 * Unlike task storage, these can be looked up when programs nest. A thread has the slot of its key
 * if that is free, since the lookup of an array takes no call.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, RING_MAX_THREADS);
	__type(key, __u32);
	__type(value, struct thread);
} threads SEC(".maps");

/* Each thread's slot, by its key. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RING_MAX_THREADS);
	__type(key, __u32);
	__type(value, __u32);
} thread_slots SEC(".maps");

/* ring.bpf.c */
extern const volatile struct ring_settings settings;
extern struct ring_shared shared;

/*
 * Every uprobe program starts with this. From Linux 6.13, the JIT gives a program one stack for
 * each CPU (bpf_enable_priv_stack()), which the next thread overwrites if this one is preempted or
 * sleeps. A program with a tail call in it keeps the thread's stack, even if the call is dead code.
 */
static __always_inline void keep_thread_stack(void *ctx)
{
	if (settings.never)
		bpf_tail_call(ctx, NULL, 0);
}

/* CLOCK_MONOTONIC as the consumer sees it. */
static __always_inline __u64 clock_now(void)
{
	return bpf_ktime_get_ns() + settings.clock_offset_ns;
}

/* Fills in a record's header, and moves what the thread had to report into it. */
__hidden int ring_describe(struct ring_header *header, struct thread *thread,
			   enum ring_collector collector, __u8 kind, __u64 ns);
/* The flags to submit a record with. */
__hidden __u32 ring_wakeup(bool urgent);
__hidden int ring_submit(void *record, bool urgent);
/* For a record of a few hundred bytes at most, of which many may come. */
__hidden int ring_submit_small(struct ring_header *record);
__hidden int ring_lose(struct thread *thread, __u32 events, __u32 switches);
__hidden int ring_lose_some(struct thread *thread);
int ring_send_lifecycle(struct thread *thread, enum ring_lifecycle_kind kind, __u64 ns,
			__u64 value);

/*
 * The consumer cannot read past a record that is reserved, so a program that is preempted with
 * one holds up every thread's events. Newer kernels let it keep the CPU meanwhile.
 */
__hidden int ring_hold_cpu(void);
__hidden int ring_release_cpu(void);

/* A record, or NULL after counting the loss. @collector and @size are constants. */
static __always_inline void *ring_begin(struct thread *thread, enum ring_collector collector,
					__u8 kind, __u64 size, __u64 ns)
{
	void *record = bpf_ringbuf_reserve(&ring, size, 0);
	enum ring_loss loss = ring_loss_of(collector);

	if (record)
		ring_describe(record, thread, collector, kind, ns);
	else if (loss == LOSS_OF_OWN)
		__sync_fetch_and_add(&shared.lost_own[collector], 1);
	else
		ring_lose(thread, loss == LOSS_OF_EVENTS, loss == LOSS_OF_SWITCHES);
	return record;
}

/* Sends a record of LOSS_OF_EVENTS that was put together elsewhere, or counts the loss. */
__hidden int ring_send(struct thread *thread, enum ring_collector collector, __u8 kind,
		       struct ring_header *record, __u64 size);

/* From here on, what is large and can be done without gives way to events. */
static __always_inline bool ring_is_filling(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >=
	       bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4;
}

/* thread.bpf.c */
/* Ids as the tracer sees them; 0 for a task outside its PID namespace. */
__hidden __u32 pid_number(struct pid *pid);
__hidden __u32 task_pid(struct task_struct *task);
__hidden __u32 task_tid(struct task_struct *task);
/* The id that a task has in its own namespace. */
__hidden __u32 task_inner_tid(struct task_struct *task);
/* Spares the rest of the machine the lookups, unless the tracer's pids are not the kernel's. */
static __always_inline bool task_may_be_traced(struct task_struct *task)
{
	return settings.pid_namespace || shared.pid_hints[(__u32)task->tgid % RING_PID_HINTS];
}

/* The state of a tid as the kernel has it, live or not; or NULL. */
__hidden struct thread *thread_find(__u32 key);
__hidden int thread_delete(struct thread *thread);
/* NULL unless the task is traced. */
__hidden struct thread *thread_of(struct task_struct *task);
/* Makes its state. @born_ns is 0 for a thread that is not new. */
__hidden struct thread *thread_adopt(struct task_struct *task, __u64 born_ns);
/* For the current task: notices missed switches, a missed exec, a new name and new code. */
__hidden int thread_observe(struct thread *thread, struct task_struct *task, bool leaving);
__hidden int thread_missed_switch(struct thread *thread);
/* Of a probe that is attached twice, by PID and for all, each process takes only one. */
__hidden bool thread_takes_probe(struct thread *thread, __u64 cookie);

#define GO_SIGNAL_STACK_BYTES (32 * 1024)

static __always_inline bool task_may_run_go(struct task_struct *task)
{
	return task->sas_ss_size == GO_SIGNAL_STACK_BYTES;
}

static __always_inline __u32 task_switches(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline __u32 task_faults(struct task_struct *task)
{
	return task->min_flt + task->maj_flt;
}

/* process.bpf.c. For the current task. */
__hidden int process_missed_exec(struct thread *thread, struct task_struct *task);
__hidden int process_thread_exit(struct thread *thread, struct task_struct *task);

/* arming.bpf.c. For a signal that the current task takes. */
__hidden int arming_check_trap(struct task_struct *task, bool traced);

/* thread_buffer.bpf.c. These act on the current thread, and return 0 or -errno. */
__hidden int tbuf_drain(struct thread *thread);
/* Sends @reading along with the events, if there are any, and clears its site if that will do. */
__hidden int tbuf_drain_with(struct thread *thread, struct ring_reading *reading);
/* For when there will be no other chance: what cannot be read is lost. */
__hidden int tbuf_drain_finally(struct thread *thread);
/* Its memory is gone, or about to go. Unless it was drained for good, events may be lost. */
__hidden int tbuf_forget(struct thread *thread);

/* budget.bpf.c. Counts the trap, unless thread_takes_probe() says no. @thread may be NULL. */
__hidden bool budget_takes_probe(struct thread *thread, __u64 cookie);

/* stack.bpf.c */
/* For the current task, as it blocks. */
__hidden int stack_save(struct thread *thread, struct task_struct *task);
/*
 * For a task that has blocked and is about to run again. It sends them if the block was long.
 * Returns whether that record is still to come.
 */
__hidden bool stack_send(struct thread *thread, struct task_struct *task, __u64 now);
/* Whether that is so on this CPU. No other record may come before it. */
__hidden bool stack_is_due(void);
/* Fills in up to RING_STACK_FRAMES, and returns how many. */
__hidden __u32 stack_find_goroutine(struct task_struct *task, struct ring_frame *frames);
__hidden int stack_forget(__u32 key);

/* python.bpf.c */
struct python_chain;
/* Takes the current task's Python frames. Returns whether it has any. */
__hidden bool python_save(void);
/* Sends them, just before the record of @ns that has the native stack. */
__hidden int python_send(struct thread *thread, struct task_struct *task, __u64 ns);
/* Sends them as it blocks too, if the consumer may not have read those functions yet. */
__hidden int python_preview(struct thread *thread, struct task_struct *task, __u64 ns);
/* Returns whether that thread has any. */
__hidden bool python_copy_saved(struct python_chain *chain, __u32 key);
__hidden int python_forget(__u32 key);

/* faults.bpf.c */
/* For the current thread, before a drain: notices faults that the hook has missed. */
__hidden int faults_check(struct thread *thread);
/* Such a program cannot read perf events, so it goes by the last check on its CPU. */
__hidden int faults_check_sleepable(struct thread *thread);
__hidden int faults_switch_in(struct thread *thread, struct task_struct *task, bool migrated);

/* counters.bpf.c */
extern const volatile __u32 perf_counters;
__hidden int counters_read(struct thread *thread, struct task_struct *task,
			   struct ring_reading *reading);
__hidden int counters_switch_out(struct thread *thread);
__hidden int counters_switch_in(struct thread *thread);

/* The thread's totals no longer compare with those from before. */
static __always_inline void counters_break(struct thread *thread)
{
	thread->has_base = false;
	thread->epoch++;
}

#endif /* BPF_COMMON_H */
