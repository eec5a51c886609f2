/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The samples that belong in a profile under the cursor's filter. The cursor leaves two things to
 * this. With slower_than_ns, a sample counts only if one of its spans turns out to be slower, so it
 * is held until that is known. And off the CPU, each block with a stack is made into a sample,
 * whose period is the time blocked.
 */
#ifndef CURSOR_SAMPLE_PICKER_H
#define CURSOR_SAMPLE_PICKER_H

#include "cursor/async_map.h"

/* Set the members up to @ctx, and zero the rest. */
struct sample_picker {
	struct tracer_cursor *cursor;
	bool off_cpu;
	tracer_event_fn fn; /* gets events of TRACER_KIND_SAMPLE, and returns 0 or -errno */
	void *ctx;
	struct held_samples *threads; /* by index */
	size_t nr_threads;
	struct async_map async_spans;
};

/* Whether it needs the ends of spans, besides the samples or the scheduler's events. */
bool sample_picker_holds(const struct sample_picker *picker);
/* A tracer_event_fn for the cursor's events of any kind. Returns 0 or -errno. */
int sample_picker_add(const struct tracer_event *event, void *picker);
/* Gives up the samples of spans that are still open, and slower by now. Returns 0 or -errno. */
int sample_picker_flush(struct sample_picker *picker);
void sample_picker_release(struct sample_picker *picker);

#endif /* CURSOR_SAMPLE_PICKER_H */
