/* SPDX-License-Identifier: BSD-2-Clause */
/* What V8 calls a JavaScript function in a perf map. */
#ifndef SYMBOLS_V8_NAME_H
#define SYMBOLS_V8_NAME_H

#include "symbols/call_stack.h"

/* Sets the frame's name, file and line, and returns true, if @text is such a name. */
bool v8_name_read(const char *text, struct call_stack *stack, struct tracer_frame *frame);

#endif /* SYMBOLS_V8_NAME_H */
