// SPDX-License-Identifier: BSD-2-Clause
/* The parts of a switch that only subscribers care about: who else took part, and the stacks. */
#include "cursor/switches.h"

#include "base/off_cpu.h"

/* @to is zeroed. */
static void name_get(struct bytes *in, char *to, size_t capacity)
{
	struct bytes name = blob_get(in);

	memcpy(to, name.pos, min_u64(bytes_left(&name), capacity - 1));
}

/* NULL if it is empty, missing or damaged. */
static const char *text_get(struct bytes *in)
{
	struct bytes text = blob_get(in);

	return bytes_left(&text) > 1 && !text.end[-1] ? (const char *)text.pos : NULL;
}

static void task_get(struct bytes *in, struct tracer_task *task)
{
	task->pid = (pid_t)(varint_get(in) & INT32_MAX);
	task->tid = (pid_t)(varint_get(in) & INT32_MAX);
	name_get(in, task->name, sizeof(task->name));
}

static void deliver(struct spans *spans, const struct thread_spans *thread,
		    const struct tracer_sched *sched)
{
	struct tracer_event event = spans_make_event(spans, thread, TRACER_KIND_SCHED,
						     spans->names->sched[sched->kind]);

	event.sched = sched;
	dispatch_event(spans->dispatch, &event);
}

void switch_out_decode(struct spans *spans, struct thread_spans *thread,
		       const struct bytes *payload)
{
	struct bytes in = *payload;
	uint64_t cpu = varint_get(&in), reason = varint_get(&in);
	struct tracer_sched sched;

	sched_switch_out(&thread->sched, &thread->stack, thread->now_ns, reason);
	if (!dispatch_consume(spans->dispatch, TRACER_KIND_SCHED))
		return;
	sched = (struct tracer_sched){ .kind = reason ? TRACER_SCHED_BLOCKED
						      : TRACER_SCHED_PREEMPTED,
				       .cpu = (uint32_t)cpu,
				       .wait = thread->sched.wait };
	if (bytes_left(&in)) {
		sched.on_disk = varint_get(&in) == 1;
		sched.file = text_get(&in);
		sched.device = text_get(&in);
	}
	deliver(spans, thread, &sched);
}

void switch_in_decode(struct spans *spans, struct thread_spans *thread, const struct bytes *payload,
		      struct stack_reader *reader, struct block_stacks *stacks)
{
	struct bytes in = *payload;
	uint64_t cpu = varint_get(&in), woken = varint_get(&in), throttled_ns = varint_get(&in);
	struct tracer_off_cpu off;
	enum tracer_wait wait = sched_switch_in(&thread->sched, &thread->stack, thread->now_ns,
						woken, throttled_ns, &off);
	struct tracer_sched sched;

	if (!dispatch_consume(spans->dispatch, TRACER_KIND_SCHED))
		return;
	sched = (struct tracer_sched){
		.kind = TRACER_SCHED_RESUMED, .cpu = (uint32_t)cpu, .wait = wait, .off_cpu = off
	};
	task_get(&in, &sched.waker);
	task_get(&in, &sched.holder);
	if (bytes_left(&in))
		stack_reader_copy_text(reader, in, &sched);
	else if (stacks->ns == thread->now_ns)
		reader->unread = (struct unread_stacks){ stacks->numbers, .sched = &sched };
	if (reader->unread.sched && spans->dispatch->wants_stacks[TRACER_KIND_SCHED])
		stack_reader_catch_up(reader);
	stacks->numbers = (struct stack_numbers){ STACK_NONE, STACK_NONE };
	deliver(spans, thread, &sched);
	reader->unread.sched = NULL;
}

void blocked_thread_decode(struct dispatch *dispatch, uint64_t now_ns, struct bytes in,
			   struct stack_reader *reader)
{
	struct stack_numbers numbers = stack_numbers_get(&in);
	struct blocked_thread thread = { .ts_ns = now_ns, .block.kind = TRACER_SCHED_BLOCKED };
	uint64_t age, wait;

	task_get(&in, &thread.task);
	age = varint_get(&in);
	wait = varint_get(&in);
	thread.since_ns = age ? sub_or_zero(now_ns, age - 1) : 0;
	thread.block.wait = wait < NR_WAITS ? (enum tracer_wait)wait : TRACER_WAIT_OTHER;
	thread.uninterruptible = varint_get(&in);
	thread.inner_tid = (pid_t)(varint_get(&in) & INT32_MAX);
	thread.inner_owner = (pid_t)(varint_get(&in) & INT32_MAX);
	if (bytes_left(&in))
		name_get(&in, thread.title, sizeof(thread.title));
	if (in.bad)
		return;
	stack_reader_describe(reader, numbers, &thread.block);
	dispatch_blocked(dispatch, &thread);
}
