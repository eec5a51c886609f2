/* SPDX-License-Identifier: BSD-2-Clause */
/* Giving stacks their numbers, and defining each in the stream when it is first seen. */
#ifndef FORMAT_STACK_WRITER_H
#define FORMAT_STACK_WRITER_H

#include "base/frame_slot.h"
#include "format/source.h"

/* Zero it, then set @sink. A stream has one. */
struct stack_writer {
	struct record_sink *sink;
	struct intern_set defined; /* each is a record's type, and its body after the number */
	size_t defined_bytes;
	uint64_t nr_forgotten;
	struct known_frame {
		uint64_t id;
		uint64_t number;
	} known[FRAME_SLOTS];
};

/*
 * Returns the stack's number, or STACK_LOST when out of memory. A frame's id is the caller's own:
 * 0, or a promise that all frames with that id are the same.
 */
uint64_t stack_writer_put(struct stack_writer *writer, const struct tracer_stack *stack);
void stack_writer_release(struct stack_writer *writer);

#endif /* FORMAT_STACK_WRITER_H */
