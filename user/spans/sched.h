/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Following a thread on and off the CPU. Time off it is charged to the innermost open span, which
 * hands it to its parent when it ends; what is left of a span's duration was on the CPU.
 */
#ifndef SPANS_SCHED_H
#define SPANS_SCHED_H

#include "spans/stack.h"

enum sched_state {
	STATE_RUNNING,
	STATE_PREEMPTED,
	STATE_BLOCKED,
	STATE_UNKNOWN,
};

/* Zeroed is running. */
struct thread_sched {
	enum sched_state state;
	enum tracer_wait wait;
	uint64_t since_ns;
	bool traced; /* the stream has the thread's switches */
};

/* For an event that shows the thread running: what it did since its last switch is unknown. */
void sched_catch_up(struct thread_sched *sched, struct span_stack *stack, uint64_t now_ns);
/* From now on switches are all seen, or may be missed. */
void sched_set_known(struct thread_sched *sched, struct span_stack *stack, uint64_t now_ns,
		     bool known);

/* These take the members of those events (abi/stream.h). */
void sched_switch_out(struct thread_sched *sched, struct span_stack *stack, uint64_t now_ns,
		      uint64_t reason);
/* Sets @off to the time since the thread left, and returns what it waited for. */
enum tracer_wait sched_switch_in(struct thread_sched *sched, struct span_stack *stack,
				 uint64_t now_ns, uint64_t woken, uint64_t throttled_ns,
				 struct tracer_off_cpu *off);

#endif /* SPANS_SCHED_H */
