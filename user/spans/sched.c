// SPDX-License-Identifier: BSD-2-Clause
/* A thread's state, and how the time between two of its switches is split. */
#include "spans/sched.h"

#include "base/off_cpu.h"

static const struct tally one_switch = { .counts[TALLY_SWITCHES] = 1 };
static const struct tally missed_switches = { .unknown = TALLIES_OF_SCHEDULER };

static void charge(struct span_stack *stack, const struct tracer_off_cpu *off_cpu)
{
	if (stack->depth)
		span_add_off_cpu(span_stack_top(stack), off_cpu);
}

static void enter(struct thread_sched *sched, enum sched_state state, uint64_t now_ns)
{
	sched->state = state;
	sched->since_ns = now_ns;
}

void sched_catch_up(struct thread_sched *sched, struct span_stack *stack, uint64_t now_ns)
{
	if (sched->state == STATE_RUNNING)
		return;
	charge(stack, &(struct tracer_off_cpu){ .unknown_ns = now_ns - sched->since_ns });
	span_stack_tally(stack, &missed_switches);
	enter(sched, sched->state == STATE_UNKNOWN ? STATE_UNKNOWN : STATE_RUNNING, now_ns);
}

void sched_set_known(struct thread_sched *sched, struct span_stack *stack, uint64_t now_ns,
		     bool known)
{
	sched_catch_up(sched, stack, now_ns);
	enter(sched, known ? STATE_RUNNING : STATE_UNKNOWN, now_ns);
}

void sched_switch_out(struct thread_sched *sched, struct span_stack *stack, uint64_t now_ns,
		      uint64_t reason)
{
	sched_catch_up(sched, stack, now_ns);
	sched->wait =
		reason && reason <= NR_WAITS ? (enum tracer_wait)(reason - 1) : TRACER_WAIT_OTHER;
	enter(sched, reason ? STATE_BLOCKED : STATE_PREEMPTED, now_ns);
}

/* Splits the time since the thread left the CPU. @woken is 1 + the ns since its wake-up, or 0. */
static void split_absence(const struct thread_sched *sched, uint64_t now_ns, uint64_t woken,
			  uint64_t throttled_ns, struct tracer_off_cpu *off)
{
	uint64_t away_ns = now_ns - sched->since_ns;

	if (sched->state == STATE_PREEMPTED) {
		off->run_queue_ns = away_ns;
	} else if (sched->state == STATE_BLOCKED && woken) {
		off->run_queue_ns = min_u64(woken - 1, away_ns);
		off->blocked_ns = off->blocked_by_ns[sched->wait] = away_ns - off->run_queue_ns;
	} else if (sched->state != STATE_RUNNING) {
		off->unknown_ns = away_ns;
	}
	off->throttled_ns = min_u64(throttled_ns, off->run_queue_ns);
}

enum tracer_wait sched_switch_in(struct thread_sched *sched, struct span_stack *stack,
				 uint64_t now_ns, uint64_t woken, uint64_t throttled_ns,
				 struct tracer_off_cpu *off)
{
	enum tracer_wait wait = sched->state == STATE_BLOCKED ? sched->wait : TRACER_WAIT_OTHER;
	bool seen_to_leave = sched->state == STATE_BLOCKED || sched->state == STATE_PREEMPTED;

	*off = (struct tracer_off_cpu){ 0 };
	split_absence(sched, now_ns, woken, throttled_ns, off);
	charge(stack, off);
	span_stack_tally(stack, seen_to_leave ? &one_switch : &missed_switches);
	enter(sched, STATE_RUNNING, now_ns);
	return wait;
}
