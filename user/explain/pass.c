// SPDX-License-Identifier: BSD-2-Clause
/* One pass over a recording, with state for each thread. */
#include "explain/pass.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "cursor/threads.h"
#include "explain/interval_index.h"

/* It blurs the edges of a period of slow instances, and nothing else. */
#define SLACK_NS (100 * NS_PER_US)
#define MAX_MARGIN_NS (20 * NS_PER_US)
/* All the margins after instances take up no more than one part in this many of their time. */
#define MARGIN_PARTS 16

static void set_skimming(struct pass *pass);

const char *pass_store_name(struct pass *pass, uint32_t name_id, const char *name)
{
	if (array_reserve(pass->names, pass->nr_names, (size_t)name_id + 1)) {
		pass->store->out_of_memory = true;
		return store_stand_in;
	}
	if (!pass->names[name_id])
		pass->names[name_id] = store_text(pass->store, name, strlen(name));
	return pass->names[name_id];
}

static const struct span_stack *look_up_stack(const struct pass_thread *thread)
{
	return thread->stack
		       ?: cursor_open_spans(thread->pass->cursor, thread->index, thread->serial);
}

uint32_t look_up_depth(const struct pass_thread *thread)
{
	const struct span_stack *stack = look_up_stack(thread);

	return stack->depth - stack->nr_runs;
}

const struct span *look_up_span(const struct pass_thread *thread, uint32_t depth)
{
	const struct span_stack *stack = look_up_stack(thread);

	for (uint32_t i = 0; stack->nr_runs && i <= depth; i++)
		depth += span_is_run(&stack->spans[i]);
	return &stack->spans[depth];
}

struct pass_thread *pass_find(const struct pass *pass, pid_t tid)
{
	struct pass_thread *thread = tid ? map_get(&pass->by_tid, (uint32_t)tid) : NULL;

	if (thread && pass->sieve)
		async_catch_up(&thread->pass->async, &thread->executor,
			       look_up_stack(thread)->sieved_ns);
	return thread;
}

/* Every end is visited, so the spans beyond those that were told of are the new ones. */
static inline void start_visit(struct pass *pass, struct pass_thread *thread,
			       const struct span_stack *stack, uint32_t depth)
{
	thread->stack = stack;
	if (unlikely(pass->skims || thread->nr_skims != pass->nr_skims)) {
		thread->nr_skims = pass->nr_skims;
		thread->depth = 0;
	}
	for (; pass->begin && thread->depth < depth; thread->depth++)
		pass->begin(pass, thread);
	thread->depth = depth;
}

void pass_catch_up(struct pass_thread *thread)
{
	if (thread->stack)
		return;
	start_visit(thread->pass, thread, look_up_stack(thread), look_up_depth(thread));
	thread->stack = NULL;
}

static void retire(struct pass *pass, struct pass_thread **slot)
{
	if (!*slot)
		return;
	pass_catch_up(*slot);
	if (pass->leave)
		pass->leave(pass, *slot);
	async_retire(&pass->async, &(*slot)->executor);
	if (map_get(&pass->by_tid, (uint32_t)(*slot)->tid) == *slot)
		map_remove(&pass->by_tid, (uint32_t)(*slot)->tid);
	free(*slot);
	*slot = NULL;
}

static void take_name(struct pass_thread *thread, const char *name)
{
	strncpy(thread->name, name, sizeof(thread->name) - 1);
}

static struct pass_thread *add_thread(struct pass *pass, const struct tracer_thread *given)
{
	struct pass_thread *thread = NULL;

	if (!array_reserve(pass->threads, pass->nr_threads, (size_t)given->index + 1)) {
		retire(pass, &pass->threads[given->index]);
		thread = calloc(1, pass->thread_bytes);
	}
	if (!thread || (given->tid && map_put(&pass->by_tid, (uint32_t)given->tid, thread))) {
		free(thread);
		pass->store->out_of_memory = true;
		return NULL;
	}
	thread->serial = thread->executor.serial = given->serial;
	thread->pid = given->pid;
	thread->tid = thread->executor.tid = given->tid;
	thread->index = given->index;
	thread->pass = pass;
	take_name(thread, given->name);
	pass->threads[given->index] = thread;
	if (pass->meet)
		pass->meet(pass, thread);
	return thread;
}

/* A thread that exited stays until its index is used again: it may yet turn out to be a waker. */
static inline struct pass_thread *thread_of(struct pass *pass, const struct tracer_thread *thread)
{
	struct pass_thread *known =
		thread->index < pass->nr_threads ? pass->threads[thread->index] : NULL;

	return likely(known && known->serial == thread->serial) ? known : add_thread(pass, thread);
}

static inline const struct span_stack *stack_of(const struct tracer_event *event)
{
	return &container_of(event->thread, struct thread_spans, public)->stack;
}

/* NULL when out of memory. */
static inline struct pass_thread *start_event(struct pass *pass, const struct tracer_event *event)
{
	struct pass_thread *thread = thread_of(pass, event->thread);
	const struct span_stack *stack = stack_of(event);

	if (likely(thread))
		start_visit(pass, thread, stack, stack->depth - stack->nr_runs);
	return thread;
}

static inline int finish_event(struct pass *pass, struct pass_thread *thread)
{
	if (likely(thread))
		thread->stack = NULL;
	return pass->store->out_of_memory;
}

static int on_event(const struct tracer_event *event, void *ctx)
{
	struct pass *pass = ctx;
	struct pass_thread *thread = start_event(pass, event);

	if (likely(thread))
		pass->visit(pass, thread, event);
	return finish_event(pass, thread);
}

static int on_lifecycle(const struct tracer_event *event, void *ctx)
{
	struct pass_thread *thread = thread_of(ctx, event->thread);

	if (thread)
		take_name(thread, event->thread->name);
	return on_event(event, ctx);
}

static int on_switch_or_sample(const struct tracer_event *event, void *ctx)
{
	struct pass *pass = ctx;
	struct pass_thread *thread = start_event(pass, event);

	if (unlikely(!thread))
		return 1;
	async_catch_up(&pass->async, &thread->executor, thread->stack->sieved_ns);
	/* They tell whether it waited for the GIL. */
	if (pass->async.keeps == ASYNC_KEEP_PIECES && !pass->skims &&
	    event->kind == TRACER_KIND_SCHED && event->sched->wait == TRACER_WAIT_FUTEX)
		cursor_read_stacks(pass->cursor);
	if (event->kind == TRACER_KIND_SCHED)
		async_switch(&pass->async, &thread->executor, event);
	else
		async_sample(&pass->async, &thread->executor, event->ts_ns);
	pass->visit(pass, thread, event);
	return finish_event(pass, thread);
}

/* An async span tells its state as soon as it has begun. */
static int on_state(const struct tracer_event *event, void *ctx)
{
	struct pass *pass = ctx;
	struct pass_thread *thread = start_event(pass, event);
	const struct tracer_span_state *state = event->span_state;
	struct tracked_span *span;

	if (unlikely(!thread))
		return 1;
	async_catch_up(&pass->async, &thread->executor, thread->stack->sieved_ns);
	span = async_lookup(&pass->async, thread->pid, state->id);
	if (!span) {
		const struct decoder *decoder = cursor_decoder(pass->cursor);
		const struct async_span *open =
			async_find(&decoder->spans.async, thread->pid, state->id);

		if (open)
			span = async_begin(&pass->async, &thread->executor, open,
					   pass_name(pass, event), decoder->nr_async_events + 1);
		if (unlikely(pass->skims))
			set_skimming(pass);
	}
	if (span)
		async_change(&pass->async, &thread->executor, span, event, thread->depth);
	if (pass->states)
		pass->visit(pass, thread, event);
	return finish_event(pass, thread);
}

static int on_async_end(struct pass *pass, const struct tracer_event *event)
{
	struct pass_thread *thread = start_event(pass, event);
	struct tracked_span *span;

	if (unlikely(!thread))
		return 1;
	async_catch_up(&pass->async, &thread->executor, thread->stack->sieved_ns);
	span = async_lookup(&pass->async, thread->pid, event->span->async->id);
	if (span)
		async_end(&pass->async, &thread->executor, span, event);
	pass->tracked = span;
	pass->visit(pass, thread, event);
	pass->tracked = NULL;
	if (span)
		async_forget(&pass->async, span);
	if (pass->is_between)
		set_skimming(pass);
	return finish_event(pass, thread);
}

static int on_end(const struct tracer_event *event, void *ctx)
{
	const struct span_stack *stack = stack_of(event);
	const struct tracer_span *span = event->span;
	struct pass *pass = ctx;
	struct pass_thread *thread;

	if (span->async)
		return on_async_end(pass, event);
	if (unlikely(span->status == TRACER_SPAN_NO_BEGIN))
		return on_event(event, ctx);
	thread = thread_of(pass, event->thread);
	if (unlikely(!thread))
		return 1;
	/* The cursor may have let go of the span already, but has not used its place again. */
	start_visit(pass, thread, stack, span->depth + 1 - stack->nr_runs);
	(likely(pass->end && span->status == TRACER_SPAN_COMPLETE) ? pass->end : pass->visit)(
		pass, thread, event);
	thread->depth--;
	return finish_event(pass, thread);
}

/* So a thread is known even if all that it does is to begin spans. */
static void on_batch(struct subscriber *self, const struct batch_header *header,
		     struct bytes events)
{
	struct pass *pass = self->ctx;
	const struct tracer_thread *thread =
		cursor_find_thread(pass->cursor, batch_thread_key(header));

	(void)events;
	if (thread)
		thread_of(pass, thread);
}

static void subscribe(struct pass *pass)
{
	static const struct subscriber_ops ops = { .batch = on_batch };
	struct subscriber *subscriber = &pass->subscriber;

	subscriber->callbacks = (struct tracer_callbacks){
		.span_end = on_end,
		.mark = pass->marks && !pass->skims ? on_event : NULL,
		.user = pass->marks && !pass->skims ? on_event : NULL,
		.flow_begin = pass->flows ? on_event : NULL,
		.flow_end = pass->flows ? on_event : NULL,
		.lifecycle = on_lifecycle,
		.sched = on_switch_or_sample,
		.lost = on_event,
		.sample = pass->samples ? on_switch_or_sample : NULL,
		.span_state = on_state,
	};
	subscriber->ctx = pass;
	subscriber->ops = &ops;
	subscriber->no_end_fields = !pass->fields;
	subscriber->no_stacks = true;
	subscriber->slower_than_ns = pass->skims ? pass->margin_ns : 0;
	cursor_subscribe(pass->cursor, subscriber);
	cursor_allow_slack(pass->cursor, pass->skims || !pass->selected ? SLACK_NS : 0);
	pass->async.needed_from_ns =
		pass->sieve && !pass->skims ? cursor_newest_ns(pass->cursor) : UINT64_MAX;
}

/* It has to see the end of each async span that is open. */
static void set_skimming(struct pass *pass)
{
	bool skims = pass->is_between && !pass->async.open.size;

	if (skims == pass->skims)
		return;
	pass->skims = skims;
	pass->nr_skims++;
	subscribe(pass);
}

/*
 * Returns until when the plan holds. A span that overlaps an instance and ends later is still seen:
 * either it ends within the margin, or it is long.
 */
static uint64_t plan(struct pass *pass, uint64_t now_ns)
{
	const struct interval_index *all = pass->selected;
	uint64_t reach_ns;

	while (pass->nr_started < all->size && all->items[pass->nr_started].from_ns <= now_ns)
		pass->nr_started++;
	reach_ns = pass->nr_started ? all->items[pass->nr_started - 1].reach_ns : 0;
	pass->is_between = !pass->nr_started || sub_or_zero(now_ns, pass->margin_ns) > reach_ns;
	set_skimming(pass);
	if (!pass->is_between)
		return max_u64(now_ns, reach_ns + pass->margin_ns);
	return pass->nr_started < all->size ? all->items[pass->nr_started].from_ns - 1 : UINT64_MAX;
}

static uint64_t margin_for(const struct interval_index *all)
{
	uint64_t span_ns =
		all->size ? all->items[all->size - 1].reach_ns - all->items->from_ns : UINT64_MAX;

	return min_u64(MAX_MARGIN_NS, span_ns / MARGIN_PARTS / (all->size + 1) + 1);
}

int pass_run(struct pass *pass, const struct tail_opts *opts, enum pass_stage stage,
	     struct tracer_error *error)
{
	static const double done_before[NR_PASS_STAGES + 1] = { 0, 0.6, 0.75, 1 };
	TRACER_OPTS(tracer_cursor_opts, cursor_opts,
		    .notice = stage == PASS_DISTRIBUTION ? opts->notice : NULL,
		    .notice_ctx = opts->ctx);
	struct tracer_cursor *cursor = opts->open(&cursor_opts, opts->ctx, error);
	double share = done_before[stage + 1] - done_before[stage];
	uint64_t until_ns = pass->selected ? 0 : UINT64_MAX;
	int err = 0;

	if (!cursor)
		return errno ? -errno : -EIO;
	pass->cursor = cursor;
	pass->info = tracer_cursor_info(cursor);
	pass->async.store = pass->store;
	pass->margin_ns = pass->selected ? margin_for(pass->selected) : 0;
	cursor_set_sieve(cursor, pass->sieve);
	subscribe(pass);
	if (pass->start)
		pass->start(pass, cursor);
	while (!err && !pass->store->out_of_memory && !tracer_cursor_done(cursor)) {
		ssize_t polled;

		if (pass->selected && cursor_next_ns(cursor) > until_ns)
			until_ns = plan(pass, cursor_next_ns(cursor));
		polled = cursor_poll_until(cursor, until_ns);
		if (polled < 0) {
			if (error)
				*error = *tracer_cursor_error(cursor);
			err = (int)polled;
		} else if (opts->progress) {
			opts->progress(done_before[stage] + share * tracer_cursor_progress(cursor),
				       opts->ctx);
		}
	}
	if (!err && pass->finish)
		pass->finish(pass, cursor);
	for (size_t i = 0; i < pass->nr_threads; i++)
		retire(pass, &pass->threads[i]);
	async_tracker_release(&pass->async);
	free(pass->threads);
	free(pass->names);
	map_release(&pass->by_tid);
	tracer_cursor_free(cursor);
	return !err && pass->store->out_of_memory ? error_no_memory(error) : err;
}

int pass_read_spans(const struct span_reading *reading, const struct tail_opts *opts,
		    struct tracer_error *error)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = reading->on_end);
	TRACER_OPTS(tracer_filter, filter, .tids = reading->tids, .nr_tids = reading->nr_tids);
	TRACER_OPTS(tracer_cursor_opts, cursor_opts, .callbacks = &callbacks, .filter = &filter,
		    .unordered = reading->nr_tids > 0);
	struct tracer_cursor *cursor = opts->open(&cursor_opts, opts->ctx, error);
	ssize_t polled = 0;

	if (!cursor)
		return errno ? -errno : -EIO;
	while (polled >= 0 && !tracer_cursor_done(cursor))
		polled = tracer_cursor_poll(cursor, reading->ctx, 0);
	if (polled >= 0 && reading->on_open)
		tracer_cursor_open_spans(cursor, reading->on_open, reading->ctx);
	if (polled < 0 && error)
		*error = *tracer_cursor_error(cursor);
	tracer_cursor_free(cursor);
	return polled < 0 ? (int)polled : 0;
}
