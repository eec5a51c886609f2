// SPDX-License-Identifier: BSD-2-Clause
/* A sample, with the spans that are open on its thread. */
#include "cursor/samples.h"

void sample_decode(struct spans *spans, struct thread_spans *thread, struct bytes in,
		   struct stack_reader *reader)
{
	struct tracer_sample sample = { .period_ns = spans->info->sample_period_ns,
					.path = thread->stack.path,
					.depth = thread->stack.depth };
	struct stack_numbers numbers = stack_numbers_get(&in);
	struct tracer_event event;

	sample.flags = (uint32_t)varint_get(&in);
	sample.cpu = (uint32_t)varint_get(&in);
	if (!dispatch_consume(spans->dispatch, TRACER_KIND_SAMPLE) || in.bad)
		return;
	reader->unread = (struct unread_stacks){ numbers, .sample = &sample };
	if (spans->dispatch->wants_stacks[TRACER_KIND_SAMPLE])
		stack_reader_catch_up(reader);
	event = spans_make_event(spans, thread, TRACER_KIND_SAMPLE, spans->names->sample);
	event.sample = &sample;
	dispatch_event(spans->dispatch, &event);
	reader->unread.sample = NULL;
}
