/* SPDX-License-Identifier: BSD-2-Clause */
/* Decoding the scheduler's events. */
#ifndef CURSOR_SWITCHES_H
#define CURSOR_SWITCHES_H

#include "cursor/stacks.h"
#include "spans/spans.h"

/* The last EVENT_BLOCK_STACKS of a thread. */
struct block_stacks {
	struct stack_numbers numbers;
	uint64_t ns;
};

/* Accounts for an EVENT_SWITCH_IN or EVENT_SWITCH_OUT, and delivers it. */
void switch_decode(struct spans *spans, struct thread_spans *thread,
		   const struct packed_event *packed, struct stack_reader *reader,
		   struct block_stacks *stacks);

#endif /* CURSOR_SWITCHES_H */
