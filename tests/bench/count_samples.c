// SPDX-License-Identifier: BSD-2-Clause
/* Prints how many samples a recording has, how many reach their thread's entry, and the lost
 * events. */
#include <stdio.h>

#include <tracer/consumer.h>

#include "targets/target.h"

struct counts {
	unsigned long samples;
	unsigned long whole;
	unsigned long lost_events;
};

static int on_sample(const struct tracer_event *event, void *ctx)
{
	const struct tracer_stack *stack = event->sample->user_frames;
	struct counts *counts = ctx;

	counts->samples += !(event->sample->flags & TRACER_SAMPLE_INTERRUPT);
	counts->whole += stack && !(stack->flags & (TRACER_STACK_CUT | TRACER_STACK_LOST));
	return 0;
}

static int on_lost(const struct tracer_event *event, void *ctx)
{
	const struct tracer_loss *loss = event->loss;

	if (loss->cause != TRACER_LOSS_PROBES_OFF)
		((struct counts *)ctx)->lost_events +=
			loss->events == TRACER_UNKNOWN ? 1 : loss->events + loss->sched_events;
	return 0;
}

int main(int argc, char **argv)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .sample = on_sample, .lost = on_lost);
	TRACER_OPTS(tracer_cursor_opts, opts, .callbacks = &callbacks);
	struct tracer_cursor *cursor = argc == 2 ? tracer_cursor_open(argv[1], &opts, NULL) : NULL;
	struct counts counts = { 0 };

	must(cursor);
	while (!tracer_cursor_done(cursor))
		must(tracer_cursor_poll(cursor, &counts, 0) >= 0);
	say("%lu %lu %lu", counts.samples, counts.whole, counts.lost_events);
	tracer_cursor_free(cursor);
	return 0;
}
