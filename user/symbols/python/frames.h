/* SPDX-License-Identifier: BSD-2-Clause */
/* Putting a chain of Python frames into the native stack that ran them. */
#ifndef SYMBOLS_PYTHON_FRAMES_H
#define SYMBOLS_PYTHON_FRAMES_H

#include "abi/ring/python.h"
#include "symbols/call_stack.h"

/* @name fills in what it knows of a frame. */
void python_place_frames(struct call_stack *stack, const struct python_chain *chain,
			 void (*name)(const struct python_frame *from, struct tracer_frame *frame,
				      void *ctx),
			 void *ctx);

#endif /* SYMBOLS_PYTHON_FRAMES_H */
