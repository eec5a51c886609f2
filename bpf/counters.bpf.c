// SPDX-License-Identifier: BSD-2-Clause
/*
 * Counters for each thread, out of one group for each CPU: what the CPU counts while a thread has
 * it is added to that thread's totals. A counted site sends the totals as they stand.
 */
#include "common.h"

#define READ_TRIES 3

/* Bit i says that counter i is a perf event's. The consumer tallies the others. */
const volatile __u32 perf_counters;
#define ENOENT 2

/* RING_MAX_COUNTERS slots for each CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} counters SEC(".maps");

#define for_each_counter(i) for (__u32 i = 0; i < RING_MAX_COUNTERS && perf_counters >> i; i++)

/*
 * Some kernels refuse bpf_perf_event_read_value() here. Its times are not needed: the group is
 * pinned, so it is never multiplexed, and once it has lost the PMU the read of its leader fails.
 * Returns a mask of the counters that this CPU lacks, or -1 after such a failure.
 */
static __always_inline int read_cpu(__u64 *values)
{
	__u64 first = (__u64)bpf_get_smp_processor_id() * RING_MAX_COUNTERS;
	int missing = 0;

	for_each_counter(i) {
		values[i] = 0;
		if (perf_counters >> i & 1)
			values[i] = bpf_perf_event_read(&counters, first + i);
		if ((__s64)values[i] >= 0)
			continue;
		if ((__s64)values[i] != -ENOENT)
			return -1;
		missing |= 1 << i;
	}
	return missing;
}

/* Totals compare only while the same counters are being added up. */
static __noinline int take_base(struct thread *thread)
{
	int missing = read_cpu(thread->base);

	if (missing != thread->missing)
		counters_break(thread);
	thread->missing = missing;
	thread->has_base = missing >= 0;
	return 0;
}

__hot int counters_switch_in(struct thread *thread)
{
	return perf_counters ? take_base(thread) : 0;
}

static __noinline int add_turn(struct thread *thread)
{
	__u64 now[RING_MAX_COUNTERS] = {};

	if (!thread->has_base || read_cpu(now) < 0) {
		counters_break(thread);
		return 0;
	}
	for_each_counter(i)
		thread->total[i] += now[i] - thread->base[i];
	return 0;
}

__hot int counters_switch_out(struct thread *thread)
{
	return perf_counters ? add_turn(thread) : 0;
}

/* If it is preempted, the totals and the base change under it, and it has to start again. */
static __always_inline bool try_read(struct thread *thread, struct task_struct *task,
				     struct ring_reading *reading)
{
	__u32 generation = READ_ONCE(thread->generation);
	bool rebased = !READ_ONCE(thread->has_base);

	barrier();
	if (rebased)
		take_base(thread);
	reading->valid = thread->has_base && read_cpu(reading->values) >= 0;
	reading->missing = thread->missing;
	reading->epoch = thread->epoch;
	for_each_counter(i)
		reading->values[i] += thread->total[i] - thread->base[i];
	barrier();
	if (generation == READ_ONCE(thread->generation) &&
	    task_switches(task) == READ_ONCE(thread->switches))
		return true;
	if (rebased)
		counters_break(thread);
	reading->valid = false;
	return false;
}

__hot int counters_read(struct thread *thread, struct task_struct *task,
			struct ring_reading *reading)
{
#pragma nounroll
	for (int i = 0; i < READ_TRIES && !try_read(thread, task, reading); i++)
		;
	return 0;
}

/* The same for the rare cases, which would multiply the paths through on_counted(). */
__verified_once int counters_read_again(struct thread *thread, struct ring_reading *reading)
{
	return thread && reading ? counters_read(thread, bpf_get_current_task_btf(), reading) : 0;
}

SEC("uprobe")
int on_counted(struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	__u64 cookie = bpf_get_attach_cookie(regs);
	struct ring_reading reading = { .site = cookie, .of_begin = !!(cookie & COOKIE_BEGIN) },
			    *record;

	keep_thread_stack(regs);
	if (!budget_takes_probe(thread, cookie) || !thread)
		return 0;
	thread_observe(thread, task, false);
	if (!try_read(thread, task, &reading))
		counters_read_again(thread, &reading);
	reading.header.ns = clock_now();
	tbuf_drain_with(thread, &reading);
	if (reading.site == RING_NO_SITE)
		return 0;
	if (reading.superseded) {
		reading.superseded = false;
		counters_read_again(thread, &reading);
	}

	ring_hold_cpu();
	record =
		ring_begin(thread, RING_COUNTERS, RING_READING, sizeof(*record), reading.header.ns);
	if (record) {
		reading.header = record->header;
		*record = reading;
		ring_submit_small(&record->header);
	}
	ring_release_cpu();
	return 0;
}
