// SPDX-License-Identifier: BSD-2-Clause
/* One pass over a recording, with state for each thread. */
#include "explain/pass.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cursor/threads.h"

static const char *stored_name(struct pass *pass, uint32_t name_id, const char *name)
{
	if (array_reserve(pass->names, pass->nr_names, (size_t)name_id + 1)) {
		pass->store->out_of_memory = true;
		return store_stand_in;
	}
	if (!pass->names[name_id])
		pass->names[name_id] = store_text(pass->store, name, strlen(name));
	return pass->names[name_id];
}

const char *pass_name(struct pass *pass, const struct tracer_event *event)
{
	return stored_name(pass, event->name_id, event->name);
}

static const struct span_stack *open_spans(const struct pass_thread *thread)
{
	return cursor_open_spans(thread->pass->cursor, thread->index, thread->serial);
}

uint32_t open_depth(const struct pass_thread *thread)
{
	const struct span_stack *stack = open_spans(thread);
	uint32_t depth = stack->depth - thread->beginning;

	for (uint32_t i = 0; thread->pass->async.count && i < stack->depth; i++)
		depth -= span_is_run(&stack->spans[i]);
	return depth;
}

static const struct span *open_span(const struct pass_thread *thread, uint32_t depth)
{
	const struct span *spans = open_spans(thread)->spans;

	for (uint32_t i = 0; thread->pass->async.count && i <= depth; i++)
		depth += span_is_run(&spans[i]);
	return &spans[depth];
}

const char *open_name(const struct pass_thread *thread, uint32_t depth)
{
	const struct interned *name = open_span(thread, depth)->name;

	return stored_name(thread->pass, name->id, name->text);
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

/* A thread that exited stays until its index is used again: it may yet turn out to be a waker. */
static struct pass_thread *thread_of(struct pass *pass, const struct tracer_thread *thread)
{
	struct pass_thread **slot;

	if (array_reserve(pass->threads, pass->nr_threads, (size_t)thread->index + 1))
		return NULL;
	slot = &pass->threads[thread->index];
	if (*slot && (*slot)->serial == thread->serial)
		return *slot;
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

static int on_event(const struct tracer_event *event, void *ctx)
{
	struct pass *pass = ctx;
	struct pass_thread *thread = thread_of(pass, event->thread);
	bool async = is_async_event(event);
	struct tracked_span *tracked;

	if (!thread) {
		pass->store->out_of_memory = true;
		return 1;
	}
	pass->tracked = tracked =
		async_track(&pass->async, pass->store, &thread->executor, event,
			    async ? pass_name(pass, event) : NULL, async ? open_depth(thread) : 0);
	thread->beginning = event->kind == TRACER_KIND_SPAN_BEGIN && !async;
	pass->visit(pass, thread, event);
	thread->beginning = false;
	if (tracked && event->kind == TRACER_KIND_SPAN_END)
		async_forget(&pass->async, tracked);
	pass->tracked = NULL;
	return pass->store->out_of_memory;
}

int pass_run(struct pass *pass, const struct tail_opts *opts, int number,
	     struct tracer_error *error)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .other = on_event, .span_state = on_event,
		    .sample = pass->samples ? on_event : NULL);
	TRACER_OPTS(tracer_cursor_opts, cursor_opts, .callbacks = &callbacks,
		    .notice = number ? NULL : opts->notice, .notice_ctx = opts->ctx);
	struct tracer_cursor *cursor = opts->open(&cursor_opts, opts->ctx, error);
	int err = 0;

	if (!cursor)
		return errno ? -errno : -EIO;
	pass->cursor = cursor;
	pass->info = tracer_cursor_info(cursor);
	if (pass->start)
		pass->start(pass, cursor);
	while (!err && !pass->store->out_of_memory && !tracer_cursor_done(cursor)) {
		ssize_t polled = tracer_cursor_poll(cursor, pass, 0);

		if (polled < 0) {
			if (error)
				*error = *tracer_cursor_error(cursor);
			err = (int)polled;
		} else if (opts->progress) {
			opts->progress((number + tracer_cursor_progress(cursor)) / NR_PASSES,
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
