/* SPDX-License-Identifier: BSD-2-Clause */
/* From the numbers in an event to the stacks that a cursor's caller sees. */
#ifndef CURSOR_STACKS_H
#define CURSOR_STACKS_H

#include <tracer/consumer.h>

#include "base/error.h"
#include "format/stack_table.h"

/* Stacks that the event in hand has yet to be given. At most one of the two is set. */
struct unread_stacks {
	struct stack_numbers numbers;
	struct tracer_sched *sched;
	struct tracer_sample *sample;
};

/* Zeroed is empty. What it gives is valid until its next call, or the next definition. */
struct stack_reader {
	struct stack_table table;
	struct stack_room *room;
	struct unread_stacks unread;
	struct later_names *later_names; /* may be NULL */
};

/* Has it name frames by this machine's debug files too. @notifier must outlast it. */
int stack_reader_use_debug_files(struct stack_reader *reader,
				 const struct tracer_debug_files *given,
				 const struct notifier *notifier, struct tracer_error *error);

/* Either is NULL if the event has no such stack. One that cannot be read is TRACER_STACK_LOST. */
void stack_reader_get(struct stack_reader *reader, struct stack_numbers numbers,
		      const struct tracer_stack **kernel, const struct tracer_stack **user);
/* Sets all of a block's stacks, as frames and as text. */
void stack_reader_describe(struct stack_reader *reader, struct stack_numbers numbers,
			   struct tracer_sched *sched);
/* Does one of those two for @reader->unread, if there is any. */
void stack_reader_catch_up(struct stack_reader *reader);
/* Sets the text alone, from the end of an EVENT_SWITCH_IN as version 0.1 wrote it. */
void stack_reader_copy_text(struct stack_reader *reader, struct bytes in,
			    struct tracer_sched *sched);
void stack_reader_release(struct stack_reader *reader);

#endif /* CURSOR_STACKS_H */
