// SPDX-License-Identifier: BSD-2-Clause
/* One pass over a recording, with state for each thread. */
#include "explain/pass.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "cursor/threads.h"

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

static const struct span_stack *open_spans(const struct pass_thread *thread)
{
	return cursor_open_spans(thread->pass->cursor, thread->index, thread->serial);
}

uint32_t look_up_depth(const struct pass_thread *thread)
{
	const struct span_stack *stack = open_spans(thread);

	return stack->depth - stack->nr_runs;
}

static uint32_t depth_during(const struct pass *pass, const struct tracer_event *event, bool async)
{
	const struct span_stack *stack =
		&container_of(event->thread, struct thread_spans, public)->stack;

	/* Without begins, the cursor may have let go of the span that ends already. */
	if (pass->spans != PASS_ALL_SPANS && event->kind == TRACER_KIND_SPAN_END &&
	    event->span->status != TRACER_SPAN_NO_BEGIN)
		return event->span->depth + 1;
	return stack->depth - stack->nr_runs - (event->kind == TRACER_KIND_SPAN_BEGIN && !async);
}

static const struct span *open_span(const struct pass_thread *thread, uint32_t depth)
{
	const struct span_stack *stack = open_spans(thread);

	for (uint32_t i = 0; stack->nr_runs && i <= depth; i++)
		depth += span_is_run(&stack->spans[i]);
	return &stack->spans[depth];
}

const char *open_name(const struct pass_thread *thread, uint32_t depth)
{
	const struct interned *name = open_span(thread, depth)->name;

	return pass_store_name(thread->pass, name->id, name->text);
}

uint64_t open_since_ns(const struct pass_thread *thread, uint32_t depth)
{
	return open_span(thread, depth)->start_ns;
}

static void retire(struct pass *pass, struct pass_thread **slot)
{
	if (!*slot)
		return;
	pass->leave(pass, *slot);
	async_retire(&pass->async, &(*slot)->executor);
	if (pass_find(pass, (*slot)->tid) == *slot)
		map_remove(&pass->by_tid, (uint32_t)(*slot)->tid);
	free(*slot);
	*slot = NULL;
}

static struct pass_thread *add_thread(struct pass *pass, const struct tracer_thread *thread)
{
	struct pass_thread **slot;

	if (array_reserve(pass->threads, pass->nr_threads, (size_t)thread->index + 1))
		return NULL;
	slot = &pass->threads[thread->index];
	retire(pass, slot);
	*slot = calloc(1, pass->thread_bytes);
	if (!*slot)
		return NULL;
	(*slot)->serial = thread->serial;
	(*slot)->pid = thread->pid;
	(*slot)->tid = thread->tid;
	(*slot)->index = thread->index;
	(*slot)->pass = pass;
	(*slot)->executor = (struct executor){ .serial = thread->serial, .tid = thread->tid };
	return thread->tid && map_put(&pass->by_tid, (uint32_t)thread->tid, *slot) ? NULL : *slot;
}

/* A thread that exited stays until its index is used again: it may yet turn out to be a waker. */
static inline struct pass_thread *thread_of(struct pass *pass, const struct tracer_thread *thread)
{
	struct pass_thread *known =
		thread->index < pass->nr_threads ? pass->threads[thread->index] : NULL;

	return likely(known && known->serial == thread->serial) ? known : add_thread(pass, thread);
}

static int on_event(const struct tracer_event *event, void *ctx)
{
	struct pass *pass = ctx;
	struct pass_thread *thread = thread_of(pass, event->thread);
	bool async = is_async_event(event);
	struct tracked_span *tracked = NULL;

	if (!thread) {
		pass->store->out_of_memory = true;
		return 1;
	}
	thread->depth = depth_during(pass, event, async);
	if (async || event->kind == TRACER_KIND_SCHED)
		tracked = async_track(&pass->async, pass->store, &thread->executor, event,
				      async ? pass_name(pass, event) : NULL,
				      async ? thread->depth : 0);
	if (event->kind == TRACER_KIND_FLOW_BEGIN && pass->spans == PASS_ENDS)
		pass_want(pass, PASS_ALL_SPANS);
	pass->tracked = tracked;
	thread->visited = true;
	pass->visit(pass, thread, event);
	thread->visited = false;
	if (tracked && event->kind == TRACER_KIND_SPAN_END)
		async_forget(&pass->async, tracked);
	pass->tracked = NULL;
	return pass->store->out_of_memory;
}

static int on_end(const struct tracer_event *event, void *ctx)
{
	struct pass *pass = ctx;
	struct pass_thread *thread = thread_of(pass, event->thread);

	if (unlikely(!thread || event->span->status != TRACER_SPAN_COMPLETE))
		return on_event(event, ctx);
	thread->depth = event->span->depth + 1;
	thread->visited = true;
	pass->visit_end(pass, thread, event);
	thread->visited = false;
	return pass->store->out_of_memory;
}

/* Without begins, a thread that has only begun spans has not been met. */
static int on_still_open(const struct tracer_event *event, void *ctx)
{
	struct pass *pass = ctx;

	if (!event->span->async && !thread_of(pass, event->thread))
		pass->store->out_of_memory = true;
	return pass->store->out_of_memory;
}

static void on_batch(struct subscriber *self, const struct batch_header *header,
		     struct bytes events)
{
	struct pass *pass = self->ctx;

	(void)header;
	(void)events;
	if (pass->spans == PASS_ENDS && cursor_decoder(pass->cursor)->sites.has_async)
		pass_want(pass, PASS_ALL_SPANS);
}

void pass_want(struct pass *pass, enum pass_spans spans)
{
	static const struct subscriber_ops ops = { .batch = on_batch };
	struct subscriber *subscriber = &pass->subscriber;

	pass->spans = spans;
	subscriber->callbacks = (struct tracer_callbacks){
		.span_begin = spans == PASS_ALL_SPANS ? on_event : NULL,
		.span_end = spans == PASS_ENDS ? on_end : on_event,
		.mark = spans == PASS_ALL_SPANS ? on_event : NULL,
		.user = spans == PASS_ALL_SPANS ? on_event : NULL,
		.flow_begin = on_event,
		.flow_end = on_event,
		.lifecycle = on_event,
		.sched = on_event,
		.lost = on_event,
		.sample = pass->samples ? on_event : NULL,
		.span_state = on_event,
	};
	subscriber->ctx = pass;
	subscriber->ops = &ops;
	subscriber->no_end_fields = spans != PASS_ALL_SPANS;
	subscriber->slower_than_ns = spans == PASS_LONG_ENDS ? PASS_LONG_NS : 0;
	cursor_subscribe(pass->cursor, subscriber);
}

int pass_run(struct pass *pass, const struct tail_opts *opts, int number,
	     struct tracer_error *error)
{
	TRACER_OPTS(tracer_cursor_opts, cursor_opts, .notice = number ? NULL : opts->notice,
		    .notice_ctx = opts->ctx);
	struct tracer_cursor *cursor = opts->open(&cursor_opts, opts->ctx, error);
	uint64_t until_ns = pass->plan ? 0 : UINT64_MAX;
	int err = 0;

	if (!cursor)
		return errno ? -errno : -EIO;
	pass->cursor = cursor;
	pass->info = tracer_cursor_info(cursor);
	pass_want(pass, pass->spans);
	if (pass->start)
		pass->start(pass, cursor);
	while (!err && !pass->store->out_of_memory && !tracer_cursor_done(cursor)) {
		ssize_t polled;

		if (pass->plan && cursor_next_ns(cursor) > until_ns)
			until_ns = pass->plan(pass, cursor_next_ns(cursor));
		polled = cursor_poll_until(cursor, until_ns);
		if (polled < 0) {
			if (error)
				*error = *tracer_cursor_error(cursor);
			err = (int)polled;
		} else if (opts->progress) {
			opts->progress((number + tracer_cursor_progress(cursor)) / NR_PASSES,
				       opts->ctx);
		}
	}
	if (!err)
		tracer_cursor_open_spans(cursor, on_still_open, pass);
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
