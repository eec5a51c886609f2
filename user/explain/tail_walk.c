// SPDX-License-Identifier: BSD-2-Clause
/* One reading of a recording, with each thread's open spans, and the names that outlive it. */
#include "explain/tail_walk.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define MAX_TEXT_BYTES (32 * MIB)
#define MAX_PATHS 65536

static const char *stand_in(void)
{
	return "(other)";
}

const char *store_text(struct store *store, const char *text, size_t size)
{
	const struct interned *entry = intern_find(&store->texts, text, size);

	if (!entry && store->text_bytes < MAX_TEXT_BYTES) {
		entry = intern_add(&store->texts, text, size);
		store->text_bytes += size + 64;
		store->out_of_memory |= !entry;
	}
	return entry ? entry->text : stand_in();
}

const struct tail_path *store_path(struct store *store, const struct tail_path *parent,
				   const char *name, bool flow)
{
	const void *parts[] = { parent, name };
	uint64_t key = hash_bytes(parts, sizeof(parts));
	struct tail_path *path;

	for (; (path = map_get(&store->paths, key)); key++)
		if (path->parent == parent && path->name == name && path->flow == flow)
			return path;
	if (store->paths.size >= MAX_PATHS)
		return parent;
	path = malloc(sizeof(*path));
	if (!path || map_put(&store->paths, key, path)) {
		free(path);
		store->out_of_memory = true;
		return parent;
	}
	*path = (struct tail_path){ parent, name, parent ? parent->depth + 1 : 0, store->paths.size,
				    flow };
	return path;
}

void store_release(struct store *store)
{
	map_for_each(&store->paths, slot)
		free(slot->value);
	map_release(&store->paths);
	intern_release(&store->texts);
}

const char *walk_name(struct walk *walk, const struct tracer_event *event)
{
	if (array_reserve(walk->names, walk->nr_names, (size_t)event->name_id + 1)) {
		walk->store->out_of_memory = true;
		return stand_in();
	}
	if (!walk->names[event->name_id])
		walk->names[event->name_id] =
			store_text(walk->store, event->name, strlen(event->name));
	return walk->names[event->name_id];
}

static void retire(struct walk *walk, struct walker **slot)
{
	if (!*slot)
		return;
	walk->leave(walk, *slot);
	if (walk_find(walk, (*slot)->tid) == *slot)
		map_remove(&walk->by_tid, (uint32_t)(*slot)->tid);
	free(*slot);
	*slot = NULL;
}

/* A thread that exited stays until its index is used again: it may yet turn out to be a waker. */
static struct walker *walker_of(struct walk *walk, const struct tracer_thread *thread)
{
	struct walker **slot;

	if (array_reserve(walk->walkers, walk->nr_walkers, (size_t)thread->index + 1))
		return NULL;
	slot = &walk->walkers[thread->index];
	if (*slot && (*slot)->serial == thread->serial)
		return *slot;
	retire(walk, slot);
	*slot = calloc(1, walk->walker_bytes);
	if (!*slot)
		return NULL;
	(*slot)->serial = thread->serial;
	(*slot)->pid = thread->pid;
	(*slot)->tid = thread->tid;
	return thread->tid && map_put(&walk->by_tid, (uint32_t)thread->tid, *slot) ? NULL : *slot;
}

static int on_event(const struct tracer_event *event, void *ctx)
{
	struct walk *walk = ctx;
	struct walker *walker = walker_of(walk, event->thread);

	if (!walker) {
		walk->store->out_of_memory = true;
		return 1;
	}
	walk->visit(walk, walker, event);
	if (event->kind == TRACER_KIND_SPAN_BEGIN) {
		if (walker->depth < TAIL_MAX_DEPTH)
			walker->frames[walker->depth] =
				(struct frame){ walk_name(walk, event), event->ts_ns };
		walker->depth++;
	} else if (event->kind == TRACER_KIND_SPAN_END && walker->depth &&
		   event->span->status != TRACER_SPAN_NO_BEGIN) {
		walker->depth--;
	}
	return walk->store->out_of_memory;
}

int walk_run(struct walk *walk, const struct tail_opts *opts, int reading,
	     struct tracer_error *error)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .other = on_event);
	TRACER_OPTS(tracer_cursor_opts, cursor_opts, .callbacks = &callbacks,
		    .notice = reading ? NULL : opts->notice, .notice_ctx = opts->ctx);
	struct tracer_cursor *cursor = opts->open(&cursor_opts, opts->ctx, error);
	int err = 0;

	if (!cursor)
		return errno ? -errno : -EIO;
	walk->cursor = cursor;
	walk->info = tracer_cursor_info(cursor);
	while (!err && !walk->store->out_of_memory && !tracer_cursor_done(cursor)) {
		ssize_t polled = tracer_cursor_poll(cursor, walk, 0);

		if (polled < 0) {
			if (error)
				*error = *tracer_cursor_error(cursor);
			err = (int)polled;
		} else if (opts->progress) {
			opts->progress((reading + tracer_cursor_progress(cursor)) / WALK_READINGS,
				       opts->ctx);
		}
	}
	for (size_t i = 0; i < walk->nr_walkers; i++)
		retire(walk, &walk->walkers[i]);
	free(walk->walkers);
	free(walk->names);
	map_release(&walk->by_tid);
	tracer_cursor_free(cursor);
	return !err && walk->store->out_of_memory ? error_no_memory(error) : err;
}
