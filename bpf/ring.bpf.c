// SPDX-License-Identifier: BSD-2-Clause
/* The ring buffer: record headers, loss, and waking the consumer. */
#include "common.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct ring_settings settings;
struct ring_shared shared;

#define SMALL_RECORD_BYTES 512

/* Exchanges, since a nested program may add to these at any point. */
#define TAKE(var) (READ_ONCE(var) ? __sync_lock_test_and_set(&(var), 0) : 0)

__hot int ring_describe(struct ring_header *header, struct thread *thread,
			enum ring_collector collector, __u8 kind, __u64 ns)
{
	header->collector = collector;
	header->kind = kind;
	header->flags = TAKE(thread->flags) | (thread->behind ? RING_BEHIND : 0);
	header->cpu = bpf_get_smp_processor_id();
	header->faults = TAKE(thread->faults);
	header->pid = thread->pid;
	header->tid = thread->tid;
	header->ns = ns;
	header->lost_events = TAKE(thread->lost_events);
	header->lost_switches = TAKE(thread->lost_switches);
	return 0;
}

/* A wake-up costs more than a probe does. Short of a good batch, the consumer's timer will do. */
__hot __u32 ring_wakeup(bool urgent)
{
	if (!shared.consumer_waiting ||
	    (!urgent && bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < settings.wakeup_bytes))
		return BPF_RB_NO_WAKEUP;
	shared.consumer_waiting = 0;
	return BPF_RB_FORCE_WAKEUP;
}

__hot int ring_submit(void *record, bool urgent)
{
	bpf_ringbuf_submit(record, ring_wakeup(urgent));
	return 0;
}

/* Looking at the ring is a call too, so of small records one in 16 does. Their times pick them. */
static __always_inline __u32 seldom_wakeup(const struct ring_header *record)
{
	return record->ns * 0x9e3779b97f4a7c15ULL >> 60 ? BPF_RB_NO_WAKEUP : ring_wakeup(false);
}

__hot int ring_submit_small(struct ring_header *record)
{
	bpf_ringbuf_submit(record, seldom_wakeup(record));
	return 0;
}

__hot int ring_send(struct thread *thread, enum ring_collector collector, __u8 kind,
		    struct ring_header *record, __u64 size)
{
	ring_describe(record, thread, collector, kind, clock_now());
	if (!bpf_ringbuf_output(&ring, record, size,
				size <= SMALL_RECORD_BYTES ? seldom_wakeup(record)
							   : ring_wakeup(false)))
		return 0;
	/* Its next record has to report what this one would have. */
	__sync_fetch_and_or(&thread->flags, record->flags & ~RING_BEHIND);
	__sync_fetch_and_add(&thread->lost_events, record->lost_events);
	__sync_fetch_and_add(&thread->lost_switches, record->lost_switches);
	__sync_fetch_and_add(&thread->faults, record->faults);
	return ring_lose(thread, 1, 0);
}

void bpf_preempt_disable(void) __ksym __weak;
void bpf_preempt_enable(void) __ksym __weak;

__hot int ring_hold_cpu(void)
{
	if (settings.can_hold_cpu)
		bpf_preempt_disable();
	return 0;
}

__hot int ring_release_cpu(void)
{
	if (settings.can_hold_cpu)
		bpf_preempt_enable();
	return 0;
}

__hidden __noinline int ring_lose(struct thread *thread, __u32 events, __u32 switches)
{
	__sync_fetch_and_add(&thread->lost_events, events);
	__sync_fetch_and_add(&thread->lost_switches, switches);
	__sync_fetch_and_add(&shared.lost_events, events);
	__sync_fetch_and_add(&shared.lost_switches, switches);
	return 0;
}

__hidden __noinline int ring_lose_some(struct thread *thread)
{
	if (!(__sync_fetch_and_or(&thread->flags, RING_LOST_SOME) & RING_LOST_SOME))
		__sync_fetch_and_add(&shared.lost_some, 1);
	return 0;
}

__verified_once int ring_send_lifecycle(struct thread *thread, enum ring_lifecycle_kind kind,
					__u64 ns, __u64 value)
{
	/* Probes are missing until the consumer has acted on these. */
	bool urgent = kind == RING_EXEC || kind == RING_NEW_CODE || kind == RING_WIDEN;
	struct ring_lifecycle *record;

	if (!thread)
		return -EINVAL;
	ring_hold_cpu();
	record = ring_begin(thread, RING_LIFECYCLE, kind, sizeof(*record), ns);
	if (record) {
		record->value = value;
		__builtin_memcpy(record->name, thread->name, sizeof(record->name));
		ring_submit(record, urgent);
	}
	ring_release_cpu();
	return record ? 0 : -ENOSPC;
}
