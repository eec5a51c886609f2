// SPDX-License-Identifier: BSD-2-Clause
/* Counting traps for the overhead budget, those of processes that are not traced too. */
#include "common.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct budget_counts);
} budget SEC(".maps");

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sched_info___optional {
	__u64 run_delay;
};

struct task_struct___sched_info {
	struct sched_info___optional sched_info;
};
#pragma clang attribute pop

static __always_inline void count_for_thread(struct budget_counts *counts, struct thread *thread,
					     __u64 start, __u64 weight)
{
	struct task_struct___sched_info *task = (void *)bpf_get_current_task_btf();
	__u64 queued_ns =
		bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;

	if (thread->traps < start) {
		thread->traps = start;
		thread->queued_before_ns = queued_ns;
	}
	thread->traps += weight;
	if (thread->traps > counts->busiest_thread) {
		counts->busiest_thread = thread->traps;
		counts->busiest_queued_ns = queued_ns - thread->queued_before_ns;
	}
}

/* A preemption here can lose a count, which an estimate can afford. */
__hot bool budget_takes_probe(struct thread *thread, __u64 cookie)
{
	__u64 weight = 1 + (cookie >> COOKIE_SURCHARGE_SHIFT & COOKIE_MAX_SURCHARGE);
	__u32 first = 0, period = shared.budget_period;
	struct budget_counts *counts;

	if (thread && !thread_takes_probe(thread, cookie))
		return false;
	counts = period ? bpf_map_lookup_elem(&budget, &first) : NULL;
	if (!counts)
		return true;
	counts->traps[(cookie >> COOKIE_GROUP_SHIFT) % BUDGET_GROUPS] += weight;
	if (thread)
		count_for_thread(counts, thread, (__u64)period << 32, weight);
	return true;
}
