// SPDX-License-Identifier: BSD-2-Clause
/*
 * Page faults, put in their place among a thread's events. Each drains the thread's buffer, and is
 * then only counted: the next record reports it. So a storm of faults sends next to nothing.
 */
#include "common.h"

/* It leaves room in ring_header.faults. */
#define MOST_UNREPORTED_FAULTS 0x8000

const volatile bool hooks_faults;

/* The page-faults event of each CPU, which runs on_fault(). */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} fault_events SEC(".maps");

struct fault_hook {
	__u64 runs;
	__u64 skipped; /* what the event had counted beyond those, at the last look */
	bool failing;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct fault_hook);
} fault_hooks SEC(".maps");

static __always_inline struct fault_hook *this_fault_hook(void)
{
	return bpf_map_lookup_elem(&fault_hooks, &(__u32){ 0 });
}

/*
 * A CPU that came online late has no event. And the kernel skips the program while a task that was
 * preempted on this CPU is in the midst of a map's system call.
 */
__verified_once int faults_judge_hook(void)
{
	struct fault_hook *hook = this_fault_hook();
	__u64 runs, counted;

	if (!hook)
		return 0;
	runs = READ_ONCE(hook->runs);
	counted = bpf_perf_event_read(&fault_events, BPF_F_CURRENT_CPU);
	if ((__s64)counted < 0) {
		hook->failing = true;
	} else if (runs == READ_ONCE(hook->runs)) {
		hook->failing = counted - runs != hook->skipped;
		hook->skipped = counted - runs;
	}
	return 0;
}

/* The kernel's own count is no substitute: it takes in pages that a system call populates. */
static __always_inline bool may_have_missed_faults(struct thread *thread)
{
	__u32 faults;

	if (!hooks_faults || READ_ONCE(thread->fault_seen))
		return false;
	faults = task_faults(bpf_get_current_task_btf());
	if (faults == thread->kernel_faults)
		return false;
	thread->kernel_faults = faults;
	return true;
}

static __noinline int doubt_if_failing(struct thread *thread)
{
	const struct fault_hook *hook = this_fault_hook();

	if (hook && hook->failing)
		__sync_fetch_and_or(&thread->flags, RING_FAULT_GAP);
	return 0;
}

__hot int faults_check(struct thread *thread)
{
	if (!may_have_missed_faults(thread))
		return 0;
	faults_judge_hook();
	return doubt_if_failing(thread);
}

__hot int faults_check_sleepable(struct thread *thread)
{
	return may_have_missed_faults(thread) ? doubt_if_failing(thread) : 0;
}

/* The hook may work for one turn and not for the next. */
__hot int faults_switch_in(struct thread *thread, struct task_struct *task, bool migrated)
{
	if (!hooks_faults)
		return 0;
	thread->fault_seen = false;
	thread->kernel_faults = task_faults(task);
	return migrated ? faults_judge_hook() : 0;
}

static __always_inline void report_faults(struct thread *thread)
{
	struct ring_header *record =
		ring_begin(thread, RING_COUNTERS, RING_FAULTS, sizeof(*record), clock_now());

	if (record) {
		ring_submit(record, false);
		return;
	}
	thread->faults = 0;
	__sync_fetch_and_or(&thread->flags, RING_FAULT_GAP);
}

SEC("?perf_event")
int on_fault(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct fault_hook *hook = this_fault_hook();
	struct thread *thread;

	if (hook)
		hook->runs++;
	thread = thread_of(task);
	if (!thread)
		return 0;
	thread_observe(thread, task, false);
	thread->fault_seen = true;
	if (tbuf_drain(thread)) {
		__sync_fetch_and_or(&thread->flags, RING_FAULT_GAP);
		return 0;
	}
	__sync_fetch_and_add(&thread->faults, 1);
	if (thread->faults >= MOST_UNREPORTED_FAULTS)
		report_faults(thread);
	return 0;
}
