// SPDX-License-Identifier: BSD-2-Clause
/*
 * Copying events from the current thread's buffer (abi/thread_buffer.h) into the ring. The thread
 * is not running its own code meanwhile, so nothing races, and nothing here writes to its memory.
 */
#include "common.h"

#define SMALLEST_COPY_BYTES 32
#define FEW_BYTES 64
/* A larger copy takes long enough to show in the span that it is made at the begin of. */
#define QUICK_COPY_BYTES 1024

/* The thread buffers that were in use before the attach, which their threads have no reason to
 * announce. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, RING_MAX_THREADS);
	__type(key, struct tbuf_owner);
	__type(value, __u64);
} known_tbufs SEC(".maps");

/* The consumer raises it when it has added some. */
__u32 known_tbufs_generation;

struct copy {
	__u64 from;
	__u32 size;
	__u32 count;
	__u32 flags;
};

#define COPY_IF_UP_TO(room)                                                            \
	if (size <= (room)) {                                                          \
		void *to = bpf_dynptr_data(record, sizeof(struct ring_events), room);  \
		long err = to ? bpf_probe_read_user(to, size, (void *)from) : -ENOSPC; \
                                                                                       \
		keep_branch_apart(room);                                               \
		return err;                                                            \
	}
#define COPY_IF_UP_TO_8_TIMES(room) \
	COPY_IF_UP_TO(room)         \
	COPY_IF_UP_TO(2 * (room)) COPY_IF_UP_TO(4 * (room)) COPY_IF_UP_TO(8 * (room))

/*
 * The verifier wants a constant size for the memory that is copied to, so a record has room for the
 * next power of two. With a dynptr only these few lines are verified once for each size.
 */
static __always_inline long copy_into(struct bpf_dynptr *record, const struct copy *copy)
{
	__u64 size = copy->size, from = copy->from;

	_Static_assert(SMALLEST_COPY_BYTES << 12 == TBUF_MAX_BYTES, "each size has its branch");
	/*
	 * Or clang compares one register and passes another, which older verifiers cannot follow.
	 */
	barrier_var(size);
	COPY_IF_UP_TO_8_TIMES(SMALLEST_COPY_BYTES);
	COPY_IF_UP_TO_8_TIMES(SMALLEST_COPY_BYTES << 4);
	COPY_IF_UP_TO_8_TIMES(SMALLEST_COPY_BYTES << 8);
	COPY_IF_UP_TO(TBUF_MAX_BYTES);
	return -ENOSPC;
}

static __always_inline __u32 room_for(__u32 size)
{
	__u32 below = (size ? size - 1 : 0) | (SMALLEST_COPY_BYTES - 1);

	below |= below >> 1;
	below |= below >> 2;
	below |= below >> 4;
	below |= below >> 8;
	return (below | below >> 16) + 1;
}

static __always_inline void describe_copy(struct ring_events *events, struct thread *thread,
					  const struct copy *copy, struct ring_reading *reading)
{
	if (reading) {
		reading->superseded = reading->of_begin && copy->size > QUICK_COPY_BYTES;
		if (reading->superseded)
			reading->header.ns = clock_now();
		events->reading = *reading;
		if (!reading->superseded)
			reading->site = RING_NO_SITE;
	} else {
		events->reading.site = RING_NO_SITE;
	}
	ring_describe(&events->header, thread, RING_BUFFERS, RING_EVENTS,
		      reading ? reading->header.ns : clock_now());
	events->header.flags = (events->header.flags & ~RING_BEHIND) | copy->flags;
	events->size = copy->size;
	events->count = copy->count;
}

static __always_inline int send_any(struct thread *thread, const struct copy *copy,
				    struct ring_reading *reading)
{
	struct ring_events *events;
	struct bpf_dynptr record;
	long err;

	bpf_ringbuf_reserve_dynptr(&ring, sizeof(*events) + room_for(copy->size), 0, &record);
	err = copy_into(&record, copy);
	events = bpf_dynptr_data(&record, 0, sizeof(*events));
	if (err || !events) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return events ? -EFAULT : -ENOSPC;
	}
	describe_copy(events, thread, copy, reading);
	bpf_ringbuf_submit_dynptr(&record, ring_wakeup(false));
	return 0;
}

/*
 * What a counted probe mostly finds is its own event and the one before, and this saves five calls.
 */
static __always_inline int send_few(struct thread *thread, const struct copy *copy, __u64 size,
				    struct ring_reading *reading)
{
	struct ring_events *events = bpf_ringbuf_reserve(&ring, sizeof(*events) + FEW_BYTES, 0);

	if (!events)
		return -ENOSPC;
	if (bpf_probe_read_user(events + 1, size, (void *)copy->from)) {
		bpf_ringbuf_discard(events, BPF_RB_NO_WAKEUP);
		return -EFAULT;
	}
	describe_copy(events, thread, copy, reading);
	return ring_submit_small(&events->header);
}

static __always_inline int send_events(struct thread *thread, const struct copy *copy,
				       struct ring_reading *reading)
{
	__u64 size = copy->size;

	barrier_var(size);
	if (reading && size <= FEW_BYTES)
		return send_few(thread, copy, size, reading);
	return send_any(thread, copy, reading);
}

/* Reads from offset 0. The consumer drops what is older than the trace or the thread. */
static __always_inline void take_tbuf(struct thread *thread, __u64 tbuf,
				      const struct tbuf_head *head)
{
	thread->tbuf = tbuf;
	thread->owner = head->tid;
	thread->cursor = head->cursor & ~TBUF_OFFSET_MASK;
	thread->uncounted = head->cursor & TBUF_OFFSET_MASK;
}

static __always_inline void find_known_tbuf(struct thread *thread)
{
	__u32 generation = READ_ONCE(known_tbufs_generation);
	struct tbuf_owner owner = { .pid = thread->pid };
	struct tbuf_head head;
	__u64 *tbuf;

	if (thread->known_tbufs_generation == generation)
		return;
	owner.inner_tid = task_inner_tid(bpf_get_current_task_btf());
	tbuf = bpf_map_lookup_elem(&known_tbufs, &owner);
	if (tbuf) {
		if (bpf_probe_read_user(&head, sizeof(head), (void *)*tbuf))
			return;
		if (head.tid == owner.inner_tid)
			take_tbuf(thread, *tbuf, &head);
		bpf_map_delete_elem(&known_tbufs, &owner);
	}
	thread->known_tbufs_generation = generation;
}

/*
 * What finds the ring full is lost, and counted now, since the thread may not run again. Pages that
 * are away get another try, unless this is @finally.
 */
static __always_inline int drain_to(struct thread *thread, const struct tbuf_head *head,
				    struct ring_reading *reading, bool finally)
{
	bool same_wrap = !((head->cursor ^ thread->cursor) & TBUF_WRAP_MASK);
	__u32 start = same_wrap ? thread->cursor & TBUF_OFFSET_MASK : 0;
	__u32 end = head->cursor & TBUF_OFFSET_MASK;
	struct copy copy = {
		.from = head->data + start,
		.size = end - start,
		.count = (head->cursor >> TBUF_COUNT_SHIFT) - (thread->cursor >> TBUF_COUNT_SHIFT),
		.flags = thread->uncounted ? RING_UNCOUNTED : 0,
	};
	int err = 0;

	if (end < start || end > TBUF_MAX_BYTES) {
		ring_lose_some(thread);
	} else if ((copy.size || copy.count) && shared.started && !thread->drained_for_stop) {
		err = send_events(thread, &copy, reading);
		if (err == -EFAULT && !finally)
			return err;
		if (err && thread->uncounted)
			ring_lose_some(thread);
		else if (err)
			ring_lose(thread, copy.count, 0);
	}
	thread->cursor = head->cursor;
	thread->uncounted = false;
	thread->drained_for_stop = shared.stopping;
	return 0;
}

/* An exchange keeps the count right when programs nest. */
static __always_inline void set_behind(struct thread *thread, __u32 behind)
{
	if (READ_ONCE(thread->behind) != behind &&
	    __sync_lock_test_and_set(&thread->behind, behind) != behind)
		__sync_fetch_and_add(&shared.nr_behind, behind ? 1 : -1);
}

static __always_inline bool may_have_tbuf(const struct thread *thread)
{
	return thread->tbuf || thread->known_tbufs_generation != READ_ONCE(known_tbufs_generation);
}

static __always_inline int drain_with(struct thread *thread, struct ring_reading *reading,
				      bool finally)
{
	struct tbuf_head head;
	int err = 0;

	if (!may_have_tbuf(thread))
		return 0;
	/* The program that this one interrupted is about to copy the same events. */
	if (READ_ONCE(thread->draining)) {
		set_behind(thread, true);
		return -EBUSY;
	}
	ring_hold_cpu();
	READ_ONCE(thread->draining) = true;
	barrier();
	if (!thread->tbuf)
		find_known_tbuf(thread);
	if (!thread->tbuf)
		err = 0;
	else if (bpf_probe_read_user(&head, sizeof(head), (void *)thread->tbuf))
		err = finally ? ring_lose_some(thread) : -EFAULT;
	else if (head.tid != thread->owner)
		thread->tbuf = 0;
	else
		err = drain_to(thread, &head, reading, finally);
	barrier();
	READ_ONCE(thread->draining) = false;
	set_behind(thread, err != 0);
	ring_release_cpu();
	return err;
}

__verified_once int drain(struct thread *thread, bool finally)
{
	return thread ? drain_with(thread, NULL, finally) : 0;
}

__hot int tbuf_drain(struct thread *thread)
{
	faults_check(thread);
	return may_have_tbuf(thread) ? drain(thread, false) : 0;
}

__hot int tbuf_drain_with(struct thread *thread, struct ring_reading *reading)
{
	faults_check(thread);
	return drain_with(thread, reading, false);
}

/* A switch may do the same at any point, so the two are read and written in opposite orders. */
__hidden int tbuf_forget(struct thread *thread)
{
	if (!READ_ONCE(thread->drained_for_good) && READ_ONCE(thread->tbuf))
		ring_lose_some(thread);
	READ_ONCE(thread->tbuf) = 0;
	READ_ONCE(thread->drained_for_good) = false;
	set_behind(thread, false);
	return 0;
}

__hot int tbuf_drain_finally(struct thread *thread)
{
	faults_check(thread);
	drain(thread, !thread->drained_for_good);
	thread->drained_for_good = true;
	return 0;
}

/* Swap and NUMA balancing take pages away, and only a program that may sleep can get them back. */
static __always_inline void fault_in(__u64 start, __u64 size)
{
	char byte;

	for (__u64 at = 0; at < size && at < TBUF_MAX_BYTES; at += PAGE_BYTES)
		bpf_copy_from_user(&byte, 1, (void *)(start + at));
}

/*
 * With dlmopen() a thread has two buffers in use, and only one is followed. Any part of the other
 * may have been sent already, so what it holds is lost.
 */
static __always_inline void change_tbuf(struct thread *thread, __u64 tbuf,
					const struct tbuf_head *head)
{
	bool had_one = thread->tbuf;

	take_tbuf(thread, tbuf, head);
	if (had_one && thread->uncounted) {
		thread->cursor = head->cursor;
		thread->uncounted = false;
		ring_lose_some(thread);
	}
}

static __always_inline void flush_tbuf(struct thread *thread, __u64 tbuf)
{
	struct tbuf_head head = {};

	if (tbuf && !bpf_copy_from_user(&head, sizeof(head), (void *)tbuf) &&
	    (tbuf != thread->tbuf || head.tid != thread->owner)) {
		/* The old one is an unloaded library's, or the thread's own before a fork. */
		drain(thread, true);
		/* Until this is set, a nested drain may find the thread buffer among the known
		 * ones. */
		READ_ONCE(thread->draining) = true;
		barrier();
		if (tbuf != thread->tbuf)
			change_tbuf(thread, tbuf, &head);
		barrier();
		READ_ONCE(thread->draining) = false;
	}
	if (drain(thread, false)) {
		fault_in(head.data, head.cursor & TBUF_OFFSET_MASK);
		drain(thread, true);
	}
}

static __noinline void send_lone_event(struct thread *thread, __u64 address)
{
	struct copy copy = { .from = address, .count = 1 };
	struct tbuf_event event = {};

	bpf_copy_from_user(&event, sizeof(event), (void *)address);
	copy.size = TBUF_EVENT_BYTES(event.word & TBUF_PAYLOAD_MASK);
	ring_hold_cpu();
	if (send_events(thread, &copy, NULL))
		ring_lose(thread, 1, 0);
	ring_release_cpu();
}

SEC("uprobe.s")
int on_flush(struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 tbuf = REGS_FIRST_ARG(regs), event = REGS_SECOND_ARG(regs);
	struct thread *thread = thread_of(task);

	keep_thread_stack(regs);
	if (!thread)
		return 0;
	thread_observe(thread, task, false);
	faults_check_sleepable(thread);
	flush_tbuf(thread, tbuf);
	if (event && thread_takes_probe(thread, bpf_get_attach_cookie(regs)))
		send_lone_event(thread, event);
	return 0;
}

/*
 * The consumer's timer runs this on each CPU, in an interrupt. When the call returns, all that the
 * CPU's threads wrote before it is in the ring.
 */
SEC("raw_tp")
int on_drain_ipi(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);

	shared.cpu_in_use[bpf_get_smp_processor_id() % RING_MAX_CPUS] = thread != NULL;
	if (!thread)
		return 0;
	if (!stack_is_due())
		thread_observe(thread, task, false);
	return -tbuf_drain(thread);
}
