// SPDX-License-Identifier: BSD-2-Clause
/*
 * Following a thread on and off the CPU. Time off it is charged to the innermost open span, which
 * hands it to its parent when it ends; what is left of a span's duration was on the CPU.
 */
#include "base/off_cpu.h"
#include "cursor/cursor.h"

static void charge(struct thread *thread, const struct tracer_off_cpu *off_cpu)
{
	if (thread->depth)
		frame_add_off_cpu(&thread->frames[thread->depth - 1], off_cpu);
}

static void enter(struct thread *thread, enum thread_state state)
{
	thread->state = state;
	thread->state_since_ns = thread->event_ns;
}

void sched_catch_up(struct thread *thread)
{
	if (thread->depth)
		charge(thread, &(struct tracer_off_cpu){ .unknown_ns = thread->event_ns -
								       thread->state_since_ns });
	enter(thread, thread->state == THREAD_UNKNOWN ? THREAD_UNKNOWN : THREAD_RUNNING);
}

static void task_get(struct bytes *in, struct tracer_task *task)
{
	struct bytes name;

	task->pid = (pid_t)(varint_get(in) & INT32_MAX);
	task->tid = (pid_t)(varint_get(in) & INT32_MAX);
	name = blob_get(in);
	memcpy(task->name, name.pos, min_u64(bytes_left(&name), sizeof(task->name) - 1));
}

/* Splits the time since the thread left the CPU. @woken is 1 + the ns since its wake-up, or 0. */
static void split_absence(const struct thread *thread, uint64_t woken, uint64_t throttled_ns,
			  struct tracer_off_cpu *off)
{
	uint64_t away_ns = thread->event_ns - thread->state_since_ns;

	if (thread->state == THREAD_PREEMPTED) {
		off->run_queue_ns = away_ns;
	} else if (thread->state == THREAD_BLOCKED && woken) {
		off->run_queue_ns = min_u64(woken - 1, away_ns);
		off->blocked_ns = off->blocked_by_ns[thread->wait] = away_ns - off->run_queue_ns;
	} else if (thread->state != THREAD_RUNNING) {
		off->unknown_ns = away_ns;
	}
	off->throttled_ns = min_u64(throttled_ns, off->run_queue_ns);
}

static void switch_in(struct tracer_cursor *cursor, struct thread *thread, struct bytes in,
		      struct tracer_sched *sched)
{
	uint64_t woken = varint_get(&in);

	sched->kind = TRACER_SCHED_RESUMED;
	sched->wait = thread->state == THREAD_BLOCKED ? thread->wait : TRACER_WAIT_OTHER;
	split_absence(thread, woken, varint_get(&in), &sched->off_cpu);
	charge(thread, &sched->off_cpu);
	enter(thread, THREAD_RUNNING);
	if (!cursor->callbacks[TRACER_KIND_SCHED])
		return;
	task_get(&in, &sched->waker);
	task_get(&in, &sched->holder);
	if (bytes_left(&in))
		stack_reader_copy_text(&cursor->stacks, in, sched);
	else if (thread->block_stacks_ns == thread->event_ns)
		stack_reader_describe(&cursor->stacks, thread->block_stacks, sched);
	thread->block_stacks = (struct stack_numbers){ STACK_NONE, STACK_NONE };
}

static void switch_out(struct thread *thread, struct bytes in, struct tracer_sched *sched)
{
	uint64_t reason = varint_get(&in);

	if (thread->state != THREAD_RUNNING)
		sched_catch_up(thread);
	sched->kind = reason ? TRACER_SCHED_BLOCKED : TRACER_SCHED_PREEMPTED;
	if (reason && reason <= NR_WAITS)
		sched->wait = (enum tracer_wait)(reason - 1);
	thread->wait = sched->wait;
	enter(thread, reason ? THREAD_BLOCKED : THREAD_PREEMPTED);
}

void sched_step(struct tracer_cursor *cursor, struct thread *thread)
{
	struct bytes in = thread->event.payload;
	uint64_t number = thread->event.number;
	struct tracer_sched sched = { 0 };
	struct tracer_event event;

	if (number == EVENT_BLOCK_STACKS) {
		thread->block_stacks = stack_numbers_get(&in);
		thread->block_stacks_ns = thread->event_ns;
		return;
	}
	if (number == EVENT_SCHED_UNKNOWN || number == EVENT_SCHED_KNOWN) {
		if (thread->state != THREAD_RUNNING)
			sched_catch_up(thread);
		enter(thread, number == EVENT_SCHED_KNOWN ? THREAD_RUNNING : THREAD_UNKNOWN);
		return;
	}
	sched.cpu = (uint32_t)varint_get(&in);
	if (number == EVENT_SWITCH_IN)
		switch_in(cursor, thread, in, &sched);
	else
		switch_out(thread, in, &sched);
	cursor->info.sched_events++;
	if (event_wanted(cursor, TRACER_KIND_SCHED)) {
		event = event_now(cursor, thread, TRACER_KIND_SCHED,
				  cursor->sched_names[sched.kind]);
		event.sched = &sched;
		event_deliver(cursor, &event);
	}
}
