// SPDX-License-Identifier: BSD-2-Clause
/* Counting traps for the overhead budget, those of processes that are not traced too. */
#include "common.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct budget_counts);
} budget SEC(".maps");

/* A preemption here can lose a count, which an estimate can afford. */
__hidden bool budget_takes_probe(struct thread *thread, __u64 cookie)
{
	__u32 first = 0, window = shared.budget_window;
	struct budget_counts *counts;

	if (thread && !thread_takes_probe(thread, cookie))
		return false;
	counts = window ? bpf_map_lookup_elem(&budget, &first) : NULL;
	if (!counts)
		return true;
	counts->traps[(cookie >> COOKIE_GROUP_SHIFT) % BUDGET_GROUPS]++;
	if (thread) {
		__u64 start = (__u64)window << 32;
		__u64 traps = (thread->traps > start ? thread->traps : start) + 1;

		thread->traps = traps;
		if (traps > counts->busiest_thread)
			counts->busiest_thread = traps;
	}
	return true;
}
