// SPDX-License-Identifier: BSD-2-Clause
/*
 * CPU samples. A cpu-clock event on each CPU interrupts whatever runs there. For a traced thread
 * this sends the kernel's stack, the user's registers and a copy of the user's stack.
 */
#include "abi/ring/samples.h"
#include "preempt_count.h"
#include "stack.h"

/* A leaf function may keep its variables, and its caller's registers, below the stack pointer. */
#define RED_ZONE_BYTES 128
/* How much to take of a stack whose end is not known, such as a goroutine's. */
#define UNBOUNDED_STACK_BYTES (32 * 1024)

struct stack_reading {
	struct bpf_dynptr *record;
	__u64 from;
	__u32 wanted_bytes;
	__u32 bytes;
	bool has_end;
};

/*
 * A page at a time, since a stack may end at any, and a large frame may have pages that were never
 * touched, which are left as zeros. The record has a page of room to spare.
 */
static long copy_stack_page(__u64 turn, struct stack_reading *stack)
{
	__u64 at = stack->from + stack->bytes, size = PAGE_BYTES - at % PAGE_BYTES;
	void *to = bpf_dynptr_data(stack->record, sizeof(struct ring_sample_stacks) + stack->bytes,
				   PAGE_BYTES);

	if (size > stack->wanted_bytes - stack->bytes)
		size = stack->wanted_bytes - stack->bytes;
	barrier_var(size);
	if (!to || !size || size > PAGE_BYTES)
		return 1;
	if (bpf_probe_read_user(to, size, (void *)at) && !stack->has_end)
		return 1;
	stack->bytes += size;
	return 0;
}

static __always_inline void find_end(struct stack_reading *stack, struct task_struct *task)
{
	__u64 bytes = stack_ceiling(task, stack->from) - stack->from;

	stack->has_end = bytes < MAX_STACK_BYTES;
	if (!stack->has_end)
		bytes = UNBOUNDED_STACK_BYTES;
	stack->wanted_bytes = bytes < SAMPLE_MAX_STACK_BYTES ? bytes : SAMPLE_MAX_STACK_BYTES;
}

static __always_inline bool send_with_stacks(void *ctx, struct thread *thread,
					     struct task_struct *task, __u64 flags, __u64 now)
{
	struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	bool has_user = task->mm && !(flags & SAMPLE_IN_SOFTIRQ);
	struct bpf_dynptr record;
	struct stack_reading stack = { .record = &record, .from = REGS_SP(regs) - RED_ZONE_BYTES };
	struct ring_sample_stacks *head;
	long size;

	if (has_user && python_save())
		python_send(thread, task, now);
	if (has_user)
		find_end(&stack, task);
	bpf_ringbuf_reserve_dynptr(&ring, sizeof(*head) + stack.wanted_bytes + PAGE_BYTES, 0,
				   &record);
	bpf_loop(SAMPLE_MAX_STACK_BYTES / PAGE_BYTES + 1, copy_stack_page, &stack, 0);
	head = bpf_dynptr_data(&record, 0, sizeof(*head));
	if (!head) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return false;
	}
	ring_describe(&head->sample.header, thread, RING_SAMPLES, RING_CPU_SAMPLE, now);
	head->sample.flags = flags | SAMPLE_HAS_STACKS;
	size = bpf_get_stack(ctx, head->kernel, sizeof(head->kernel), 0);
	head->nr_kernel = size > 0 ? (__u64)size / 8 : 0;
	head->stack_address = stack.from;
	head->stack_bytes = stack.bytes;
	head->image = has_user ? ring_image(task->mm->start_code, task->mm->start_stack) : 0;
	copy_registers(head->registers, task);
	/* If Go has left a goroutine's stack, the copy misses the goroutine. */
	head->nr_frames = has_user ? stack_find_goroutine(task, head->frames) : 0;
	bpf_ringbuf_submit_dynptr(&record, ring_wakeup(false));
	return true;
}

SEC("?perf_event")
int on_sample(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	struct ring_sample *record;
	__u64 flags, now;
	int interrupts;

	/* In the midst of a drain it would show only us, and could not be put in its place. */
	if (!thread || !shared.started || shared.stopping || READ_ONCE(thread->draining))
		return 0;
	if (stack_is_due())
		return 0;
	thread_observe(thread, task, false);
	/* The sample belongs to the spans that are open, so their begins go first. */
	tbuf_drain(thread);
	now = clock_now();
	interrupts = interrupts_of(task);
	flags = interrupts > 0 && interrupts & SERVING_SOFTIRQ ? SAMPLE_IN_SOFTIRQ : 0;
	if (!must_give_way(thread) && send_with_stacks(ctx, thread, task, flags, now))
		return 0;
	record = ring_begin(thread, RING_SAMPLES, RING_CPU_SAMPLE, sizeof(*record), now);
	if (!record)
		return 0;
	record->flags = flags;
	ring_submit(record, false);
	return 0;
}
