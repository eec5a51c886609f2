/* SPDX-License-Identifier: BSD-2-Clause */
/* Decoding CPU samples. */
#ifndef CURSOR_SAMPLES_H
#define CURSOR_SAMPLES_H

#include "cursor/stacks.h"
#include "spans/spans.h"

/* Delivers the EVENT_CPU_SAMPLE with this payload. */
void sample_decode(struct spans *spans, struct thread_spans *thread, struct bytes in,
		   struct stack_reader *reader);

#endif /* CURSOR_SAMPLES_H */
