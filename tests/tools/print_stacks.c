// SPDX-License-Identifier: BSD-2-Clause
/*
 * Prints a recording's user stacks, one a line, with tabs between these:
 *
 *	sample|block, span (for a sample in one) or -, whole|cut, the frames, advice
 *
 * A frame is "<NAME@FILE:LINE>", with * before the name of one that is inlined.
 */
#include <stdio.h>
#include <string.h>

#include <tracer/consumer.h>

static void print(const char *kind, const char *span, const struct tracer_stack *stack)
{
	if (!stack || stack->flags & TRACER_STACK_LOST)
		return;
	printf("%s\t%s\t%s\t", kind, span, stack->flags & TRACER_STACK_CUT ? "cut" : "whole");
	for (uint32_t i = 0; i < stack->nr_frames; i++) {
		const struct tracer_frame *frame = stack->frames[i];

		printf("<%s%s@%s:%u>", frame->flags & TRACER_FRAME_INLINED ? "*" : "",
		       frame->name ?: "?", basename(frame->file ?: ""), frame->line);
	}
	printf("\t%s\n", stack->advice ?: "");
}

static int on_sample(const struct tracer_event *event, void *ctx)
{
	const struct tracer_sample *sample = event->sample;

	print("sample", sample->depth ? "span" : "-", sample->user_frames);
	return 0;
}

static int on_sched(const struct tracer_event *event, void *ctx)
{
	print("block", "-", event->sched->user_frames);
	return 0;
}

int main(int argc, char **argv)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .sample = on_sample, .sched = on_sched);
	struct tracer_cursor *cursor = argc == 2 ? tracer_cursor_open(argv[1], NULL, NULL) : NULL;
	int result = 0;

	if (!cursor)
		return 2;
	tracer_cursor_set_callbacks(cursor, &callbacks);
	while (result >= 0 && !tracer_cursor_done(cursor))
		result = tracer_cursor_poll(cursor, NULL, 0);
	tracer_cursor_free(cursor);
	return result < 0;
}
