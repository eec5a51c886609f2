// SPDX-License-Identifier: BSD-2-Clause
/* Looking at what is stuck, and completing it. */
#include "explain/stuck/stuck.h"

#include <string.h>

#include "base/text.h"
#include "stacktree/frame_text.h"

#define RECENT_NS (50 * NS_PER_MS)

/* The innermost overdue one that can be set against others, or else the outermost. */
const struct stuck_span *waiter_span(const struct waiter *waiter)
{
	const struct stuck_span *found = NULL;

	for (const struct stuck_span *span = waiter->spans;
	     span < waiter->spans + waiter->nr_spans - waiter->has_call; span++)
		if (!found ||
		    (span->overdue && (!found->overdue || span->p50_ns != TRACER_UNKNOWN)))
			found = span;
	return found;
}

static void take_stack(struct stuck_thread *thread, struct store *store,
		       const struct tracer_event *event)
{
	const struct tracer_stack *stack = event->sample->user_frames;
	struct buffer text = { 0 };
	struct frame_text room;

	if (thread->tid != event->thread->tid || thread->state != TIME_ON_CPU || !stack)
		return;
	for (uint32_t i = 0; i < stack->nr_frames; i++)
		store->out_of_memory |= buffer_printf(&text, "%s%s", i ? "\n" : "",
						      frame_text(stack->frames[i], &room)) != 0;
	if (text.size)
		thread->stack =
			(struct tail_stack){ .user = store_text(store, (const char *)text.data,
								text.size),
					     .cut = stack->flags & TRACER_STACK_CUT };
	buffer_release(&text);
}

bool stuck_wants_sample(const struct stuck *stuck, uint64_t ts_ns, uint64_t end_ns)
{
	return stuck->nr_waiters && ts_ns + RECENT_NS >= end_ns;
}

void stuck_take_sample(struct stuck *stuck, struct store *store, const struct tracer_event *event)
{
	for (size_t i = 0; i < stuck->nr_waiters; i++) {
		take_stack(&stuck->waiters[i].thread, store, event);
		take_stack(&stuck->waiters[i].blocker, store, event);
	}
}
