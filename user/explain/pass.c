// SPDX-License-Identifier: BSD-2-Clause
/* One pass over a recording, with state for each thread. */
#include "explain/pass.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

const char *pass_name(struct pass *pass, const struct tracer_event *event)
{
	if (array_reserve(pass->names, pass->nr_names, (size_t)event->name_id + 1)) {
		pass->store->out_of_memory = true;
		return store_stand_in;
	}
	if (!pass->names[event->name_id])
		pass->names[event->name_id] =
			store_text(pass->store, event->name, strlen(event->name));
	return pass->names[event->name_id];
}

static void retire(struct pass *pass, struct pass_thread **slot)
{
	if (!*slot)
		return;
	pass->leave(pass, *slot);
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
	return thread->tid && map_put(&pass->by_tid, (uint32_t)thread->tid, *slot) ? NULL : *slot;
}

static int on_event(const struct tracer_event *event, void *ctx)
{
	struct pass *pass = ctx;
	struct pass_thread *thread = thread_of(pass, event->thread);

	if (!thread) {
		pass->store->out_of_memory = true;
		return 1;
	}
	pass->visit(pass, thread, event);
	if (event->kind == TRACER_KIND_SPAN_BEGIN) {
		if (thread->depth < TAIL_MAX_DEPTH)
			thread->open[thread->depth] =
				(struct pass_span){ pass_name(pass, event), event->ts_ns };
		thread->depth++;
	} else if (event->kind == TRACER_KIND_SPAN_END && thread->depth &&
		   event->span->status != TRACER_SPAN_NO_BEGIN) {
		thread->depth--;
	}
	return pass->store->out_of_memory;
}

int pass_run(struct pass *pass, const struct tail_opts *opts, int number,
	     struct tracer_error *error)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .other = on_event);
	TRACER_OPTS(tracer_cursor_opts, cursor_opts, .callbacks = &callbacks,
		    .notice = number ? NULL : opts->notice, .notice_ctx = opts->ctx);
	struct tracer_cursor *cursor = opts->open(&cursor_opts, opts->ctx, error);
	int err = 0;

	if (!cursor)
		return errno ? -errno : -EIO;
	pass->cursor = cursor;
	pass->info = tracer_cursor_info(cursor);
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
	for (size_t i = 0; i < pass->nr_threads; i++)
		retire(pass, &pass->threads[i]);
	free(pass->threads);
	free(pass->names);
	map_release(&pass->by_tid);
	tracer_cursor_free(cursor);
	return !err && pass->store->out_of_memory ? error_no_memory(error) : err;
}
