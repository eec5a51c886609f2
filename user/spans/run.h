/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Runs: the entries that stand for async spans on the threads' stacks.
 *
 * One of the program's own nests with the program's scopes, and stays until its suspend even if its
 * span has ended or moved on. A loose one (abi/async.h) nests with nothing, takes nothing from the
 * self time of the span around it, and goes as soon as its span stops running there.
 */
#ifndef SPANS_RUN_H
#define SPANS_RUN_H

#include "spans/async_time.h"

/* @async is not running, and the stack has room. */
void run_start(struct thread_spans *thread, struct async_span *async, const struct site *site);
/* Closes the state of @async, running or not, and puts it in another. */
void run_leave_for(struct async_table *table, struct async_span *async,
		   enum tracer_async_state state, uint64_t now_ns);
/* Takes out the run at @depth, which is no span's any longer. The spans inside it stay open. */
void run_remove(struct span_stack *stack, uint32_t depth, uint64_t now_ns);
/* The innermost entry is a run, which goes without its suspend. Returns its span, or NULL. */
struct async_span *run_lose(struct span_stack *stack);

/* Takes the innermost entry, a run, out of the way of the spans around it, and puts it back. */
void run_lift(struct async_table *table, struct thread_spans *thread, struct span *lifted);
void run_put_back(struct thread_spans *thread, const struct span *lifted);

/* The innermost run among the first @depth entries, of span @id or with 0 of any; or NULL. */
struct span *run_find(const struct span_stack *stack, uint32_t depth, uint64_t id);

/*
 * These two give a place in the call tree, as a path of at most @most names, and return its length.
 *
 * There an async span is below its parent, wherever it ran, and the spans that began in its runs
 * are below it. But a loose run does not come between two spans of the thread's.
 */

/* Of an async span that begins now in @run, which is its parent's. */
uint32_t run_path_of_child(const struct span_stack *stack, const struct span *run,
			   const struct interned *name, uint32_t *path, uint32_t most);
/* Of a span that nests, during the delivery of its end. */
uint32_t run_path_of_ending(const struct span_stack *stack, const struct tracer_span *span,
			    uint32_t *path, uint32_t most);

/* If not, the place of each span is its path on the stack. */
static inline bool runs_may_move_spans(const struct span_stack *stack)
{
	return stack->nr_runs || stack->outlasted;
}

/* Whether the inner of the two has to end first. A foreign probe, which has no line, need not. */
static inline bool run_nests_with(const struct span *run, const struct span *other)
{
	return !run->loose && !other->loose && other->site->descriptor.line;
}

/* For an event about the program's innermost span. Returns whether there is one to put back. */
static inline bool run_lift_loose(struct async_table *table, struct thread_spans *thread,
				  struct span *lifted)
{
	if (likely(!thread->stack.loose) || !span_stack_top(&thread->stack)->loose)
		return false;
	run_lift(table, thread, lifted);
	return true;
}

/* Tells the subscribers of the state that @async is now in. */
static inline void async_deliver_state(struct spans *spans, const struct tracer_thread *thread,
				       uint64_t now_ns, const struct async_span *async)
{
	if (dispatch_consume(spans->dispatch, TRACER_KIND_SPAN_STATE)) {
		struct tracer_span_state state = { async->id, async->state, async->waiting_for,
						   async->since_ns };
		struct tracer_event event = dispatch_make_event(
			spans->dispatch, TRACER_KIND_SPAN_STATE, thread, now_ns, async->span.name);

		event.site = &async->span.site->public;
		event.span_state = &state;
		dispatch_event(spans->dispatch, &event);
	}
}

#endif /* SPANS_RUN_H */
