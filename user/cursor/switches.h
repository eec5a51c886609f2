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

/* These account for an EVENT_SWITCH_OUT and an EVENT_SWITCH_IN, and deliver them. */
void switch_out_decode(struct spans *spans, struct thread_spans *thread,
		       const struct bytes *payload);
void switch_in_decode(struct spans *spans, struct thread_spans *thread, const struct bytes *payload,
		      struct stack_reader *reader, struct block_stacks *stacks);
/* Hands an EVENT_BLOCKED_THREAD to the subscribers. */
void blocked_thread_decode(struct dispatch *dispatch, uint64_t now_ns, struct bytes in,
			   struct stack_reader *reader);

#endif /* CURSOR_SWITCHES_H */
