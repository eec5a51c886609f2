// SPDX-License-Identifier: BSD-2-Clause
/* The parts of a switch that only subscribers care about: who else took part, and the stacks. */
#include "cursor/switches.h"

static void task_get(struct bytes *in, struct tracer_task *task)
{
	struct bytes name;

	task->pid = (pid_t)(varint_get(in) & INT32_MAX);
	task->tid = (pid_t)(varint_get(in) & INT32_MAX);
	name = blob_get(in);
	memcpy(task->name, name.pos, min_u64(bytes_left(&name), sizeof(task->name) - 1));
}

void switch_decode(struct spans *spans, struct thread_spans *thread,
		   const struct packed_event *packed, struct stack_reader *reader,
		   struct block_stacks *stacks)
{
	struct bytes in = packed->payload;
	struct tracer_sched sched = { .cpu = (uint32_t)varint_get(&in) };
	uint64_t second = varint_get(&in);
	struct tracer_event event;

	if (packed->number == EVENT_SWITCH_IN)
		sched_switch_in(&thread->sched, &thread->stack, thread->now_ns, second,
				varint_get(&in), &sched);
	else
		sched_switch_out(&thread->sched, &thread->stack, thread->now_ns, second, &sched);
	if (!dispatch_consume(spans->dispatch, TRACER_KIND_SCHED))
		return;
	if (packed->number == EVENT_SWITCH_IN) {
		task_get(&in, &sched.waker);
		task_get(&in, &sched.holder);
		if (bytes_left(&in))
			stack_reader_copy_text(reader, in, &sched);
		else if (stacks->ns == thread->now_ns)
			stack_reader_describe(reader, stacks->numbers, &sched);
		stacks->numbers = (struct stack_numbers){ STACK_NONE, STACK_NONE };
	}
	event = spans_make_event(spans, thread, TRACER_KIND_SCHED, spans->names->sched[sched.kind]);
	event.sched = &sched;
	dispatch_event(spans->dispatch, &event);
}
