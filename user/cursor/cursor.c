// SPDX-License-Identifier: BSD-2-Clause
/* A cursor's public calls, and the poll that alternates between filling and delivering. */
#include "cursor/cursor.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>

#include "cursor/intake.h"
#include "spans/async_pairing.h"

#define DEFAULT_POLL_EVENTS 65536
/* Live sources are filled at least this often, since their own buffers overflow first. */
#define EVENTS_BETWEEN_FILLS 32768

struct tracer_cursor {
	struct decoder decoder;
	struct intake intake;
	struct sources sources;
	struct subscriber caller; /* tracer_cursor_set_callbacks(), with the context of the poll */
	struct tracer_error error;
	struct buffer note; /* of the recording that it reads */
	uint64_t since_fill;
	bool polled;
	bool polling;
};

struct tracer_cursor *cursor_new(const struct tracer_cursor_opts *given, struct tracer_error *error)
{
	struct tracer_cursor *cursor;
	struct tracer_cursor_opts opts;
	int err;

	if (opts_copy(&opts, sizeof(opts), given, error))
		return NULL;
	cursor = calloc(1, sizeof(*cursor));
	if (!cursor) {
		error_no_memory(error);
		return NULL;
	}
	sources_init(&cursor->sources);
	intake_init(&cursor->intake, &cursor->decoder,
		    (struct notifier){ opts.notice, opts.notice_ctx });
	err = decoder_init(&cursor->decoder, &opts, &cursor->sources, &cursor->intake.sink.notifier,
			   error);
	if (!err && tracer_cursor_set_callbacks(cursor, opts.callbacks))
		err = error_usage(error, "%s", cursor->error.cause);
	if (err) {
		tracer_cursor_free(cursor);
		return NULL;
	}
	return cursor;
}

void tracer_cursor_free(struct tracer_cursor *cursor)
{
	int saved_errno = errno;

	if (!cursor)
		return;
	dispatch_release(&cursor->decoder.dispatch);
	sources_release(&cursor->sources);
	decoder_release(&cursor->decoder);
	intake_release(&cursor->intake);
	buffer_release(&cursor->note);
	free(cursor);
	errno = saved_errno;
}

struct record_sink *cursor_sink(struct tracer_cursor *cursor)
{
	return &cursor->intake.sink;
}

int cursor_add_source(struct tracer_cursor *cursor, struct source *source,
		      struct tracer_error *error)
{
	return sources_add(&cursor->sources, source, error);
}

struct buffer *cursor_note(struct tracer_cursor *cursor)
{
	return &cursor->note;
}

void cursor_set_child(struct tracer_cursor *cursor, pid_t pid)
{
	cursor->decoder.info.child = pid;
}

void cursor_set_sieve(struct tracer_cursor *cursor, const struct sieve *sieve)
{
	cursor->decoder.sieve = sieve;
}

void cursor_allow_slack(struct tracer_cursor *cursor, uint64_t slack_ns)
{
	cursor->decoder.merge.slack_ns = cursor->decoder.threads_interact ? 0 : slack_ns;
}

void cursor_subscribe(struct tracer_cursor *cursor, struct subscriber *subscriber)
{
	dispatch_subscribe(&cursor->decoder.dispatch, subscriber);
	intake_replay_early(&cursor->intake, subscriber);
}

struct subscriber *cursor_find_subscriber(const struct tracer_cursor *cursor,
					  const struct subscriber_ops *ops)
{
	return dispatch_find(&cursor->decoder.dispatch, ops);
}

void cursor_free_idle_names(struct tracer_cursor *cursor)
{
	struct decoder *decoder = &cursor->decoder;

	if (decoder->names.nr_run_time < MAX_RUN_TIME_NAMES / 2)
		return;
	map_for_each(&decoder->threads.by_key, slot) {
		const struct span_stack *open = &((struct thread *)slot->value)->spans.stack;

		for (uint32_t depth = 0; depth < open->depth; depth++)
			names_note_use(&decoder->names, open->path[depth]);
	}
	names_free_idle(&decoder->names);
	dispatch_names_freed(&decoder->dispatch);
}

bool cursor_was_polled(const struct tracer_cursor *cursor)
{
	return cursor->polled;
}

uint64_t cursor_newest_ns(const struct tracer_cursor *cursor)
{
	return cursor->decoder.merge.newest_ns;
}

struct filter *cursor_filter(struct tracer_cursor *cursor)
{
	return &cursor->decoder.dispatch.filter;
}

struct stack_reader *cursor_stack_reader(struct tracer_cursor *cursor)
{
	return &cursor->decoder.stacks;
}

const struct decoder *cursor_decoder(const struct tracer_cursor *cursor)
{
	return &cursor->decoder;
}

int tracer_cursor_set_callbacks(struct tracer_cursor *cursor, const struct tracer_callbacks *given)
{
	struct tracer_callbacks own;
	int err = opts_copy(&own, sizeof(own), given, &cursor->error);

	if (err)
		return err;
	cursor->caller.callbacks = own;
	dispatch_subscribe(&cursor->decoder.dispatch, &cursor->caller);
	return 0;
}

static bool is_live(const struct tracer_cursor *cursor)
{
	return sources_are_live(&cursor->sources);
}

/* The time before which events may be delivered. With full queues, order gives way to memory. */
static uint64_t horizon(const struct tracer_cursor *cursor)
{
	const struct merge *merge = &cursor->decoder.merge;

	if (merge_is_full(merge) || (merge->unordered && is_live(cursor)))
		return UINT64_MAX;
	return sources_watermark(&cursor->sources);
}

static bool has_events_ready(const struct tracer_cursor *cursor)
{
	return merge_ready(&cursor->decoder.merge, horizon(cursor));
}

/* Every event before this has been delivered, but for stragglers. */
static uint64_t delivered_until(const struct tracer_cursor *cursor)
{
	const struct merge *merge = &cursor->decoder.merge;
	uint64_t watermark_ns = sources_done(&cursor->sources)
					? merge->newest_ns
					: sources_watermark(&cursor->sources);

	return merge->heap_size ? min_u64(merge->heap[0]->event_ns, watermark_ns) : watermark_ns;
}

uint64_t cursor_next_ns(const struct tracer_cursor *cursor)
{
	return has_events_ready(cursor) ? cursor->decoder.merge.heap[0]->event_ns : 0;
}

static int deliver(struct tracer_cursor *cursor, uint64_t until_ns)
{
	const struct dispatch *dispatch = &cursor->decoder.dispatch;
	uint64_t end_ns = until_ns + (until_ns < UINT64_MAX);
	bool filled = false;

	while (dispatch->consumed < dispatch->budget && cursor_next_ns(cursor) <= until_ns) {
		bool idle = !has_events_ready(cursor);
		size_t before = dispatch->consumed;

		/* A live source is asked once: more would turn a slow trickle into a busy loop. */
		if (idle && (sources_done(&cursor->sources) || (filled && is_live(cursor))))
			break;
		if (idle || (is_live(cursor) && cursor->since_fill >= EVENTS_BETWEEN_FILLS)) {
			int err = sources_fill(&cursor->sources, &cursor->error);

			cursor->since_fill = 0;
			if (err)
				return err;
			filled = true;
		}
		decoder_deliver(&cursor->decoder, min_u64(horizon(cursor), end_ns),
				before + EVENTS_BETWEEN_FILLS);
		cursor->intake.sink.full = merge_is_full(&cursor->decoder.merge);
		cursor->since_fill += dispatch->consumed - before;
	}
	return 0;
}

static void note_progress(struct tracer_cursor *cursor)
{
	struct tracer_info *info = &cursor->decoder.info;
	bool more = has_events_ready(cursor), ended = sources_done(&cursor->sources);

	sources_set_ready(&cursor->sources, more || ended);
	info->end_ns = max_u64(info->end_ns, cursor_newest_ns(cursor));
	if (is_live(cursor) && !more && !ended)
		info->end_ns = max_u64(info->end_ns, sources_watermark(&cursor->sources));
	/* The figures of a live trace are those of its recording. */
	if (tracer_cursor_done(cursor))
		info->end_ns = max_u64(info->start_ns, cursor_newest_ns(cursor));
}

static ssize_t poll_events(struct tracer_cursor *cursor, void *ctx, size_t max_events,
			   uint64_t until_ns)
{
	struct dispatch *dispatch = &cursor->decoder.dispatch;
	int err;

	if (cursor->polling)
		return error_set(&cursor->error, EBUSY,
				 "a cursor was polled from its own callback");
	if (!cursor->polled)
		intake_drop_early(&cursor->intake);
	cursor->polled = cursor->polling = true;
	if (cursor->caller.ctx != ctx) {
		cursor->caller.ctx = ctx;
		dispatch_subscribe(dispatch, &cursor->caller);
	}
	dispatch->consumed = 0;
	dispatch->budget = max_events ? min_u64(max_events, SSIZE_MAX) : DEFAULT_POLL_EVENTS;
	err = deliver(cursor, until_ns);
	dispatch_polled(dispatch, delivered_until(cursor));
	cursor->polling = false;
	note_progress(cursor);
	return err ? err : (ssize_t)dispatch->consumed;
}

ssize_t tracer_cursor_poll(struct tracer_cursor *cursor, void *ctx, size_t max_events)
{
	return poll_events(cursor, ctx, max_events, UINT64_MAX);
}

ssize_t cursor_poll_until(struct tracer_cursor *cursor, uint64_t until_ns)
{
	return poll_events(cursor, NULL, 0, until_ns);
}

int tracer_cursor_wait(struct tracer_cursor *cursor, int timeout_ms)
{
	struct pollfd work = { .fd = cursor->sources.epoll_fd, .events = POLLIN };

	if (!is_live(cursor) || cursor->sources.ready)
		return 0;
	return poll(&work, 1, timeout_ms) < 0 ? -errno : 0;
}

int tracer_cursor_fd(const struct tracer_cursor *cursor)
{
	return is_live(cursor) ? cursor->sources.epoll_fd : -EOPNOTSUPP;
}

void tracer_cursor_stop(struct tracer_cursor *cursor)
{
	sources_stop(&cursor->sources);
}

bool tracer_cursor_done(const struct tracer_cursor *cursor)
{
	return !cursor->decoder.merge.heap_size && sources_done(&cursor->sources);
}

const struct tracer_error *tracer_cursor_error(const struct tracer_cursor *cursor)
{
	return &cursor->error;
}

const struct tracer_info *tracer_cursor_info(const struct tracer_cursor *cursor)
{
	return &cursor->decoder.info;
}

double tracer_cursor_progress(const struct tracer_cursor *cursor)
{
	return is_live(cursor) || !cursor->sources.count ? -1 : cursor->sources.items[0]->progress;
}

const char *tracer_cursor_name(const struct tracer_cursor *cursor, uint32_t name_id)
{
	const struct intern_set *names = &cursor->decoder.names.set;

	return name_id < names->size && names->by_id[name_id] ? names->by_id[name_id]->text : NULL;
}

static int list_nested_spans(struct decoder *decoder, tracer_event_fn fn, void *ctx)
{
	map_for_each(&decoder->threads.by_key, slot) {
		const struct thread *thread = slot->value;

		if (spans_list_open(&decoder->spans, &thread->spans, fn, ctx))
			return 1;
	}
	return 0;
}

/* The one that last ran it, or if that has exited, its process's first, or else the trace's own. */
static const struct thread *thread_of_async(struct decoder *decoder, const struct async_span *async)
{
	const struct map *threads = &decoder->threads.by_key;
	uint32_t pid = (uint32_t)async->pid;
	const struct batch_header last = { .pid = pid, .tid = (uint32_t)async->tid };
	const struct batch_header first = { .pid = pid, .tid = pid };

	return map_get(threads, batch_thread_key(&last))
		       ?: map_get(threads, batch_thread_key(&first))
				  ?: thread_table_get(&decoder->threads, &(struct batch_header){ 0 });
}

static void list_async_spans(struct decoder *decoder, tracer_event_fn fn, void *ctx)
{
	const struct async_span *async;

	TAILQ_FOREACH(async, &decoder->spans.async.open, link) {
		const struct thread *thread = thread_of_async(decoder, async);

		if (thread &&
		    async_list_open(&decoder->spans, &thread->spans.public, async, fn, ctx))
			break;
	}
}

int tracer_cursor_open_spans(struct tracer_cursor *cursor, tracer_event_fn fn, void *ctx)
{
	if (cursor->polling)
		return -EBUSY;
	cursor->polling = true;
	if (!list_nested_spans(&cursor->decoder, fn, ctx))
		list_async_spans(&cursor->decoder, fn, ctx);
	cursor->polling = false;
	return 0;
}

const void *tracer_cursor_note(const struct tracer_cursor *cursor, size_t *size)
{
	*size = cursor->note.size;
	return cursor->note.size ? cursor->note.data : NULL;
}

struct tracer_event cursor_end_with_fields(struct tracer_cursor *cursor,
					   const struct tracer_event *end)
{
	struct spans *spans = &cursor->decoder.spans;
	const struct async_span *async =
		end->span->async && !end->nr_fields
			? async_find(&spans->async, end->thread->pid, end->span->async->id)
			: NULL;
	struct tracer_event whole = *end;

	if (async)
		async_add_fields(spans, async, &whole);
	return whole;
}

void cursor_read_stacks(struct tracer_cursor *cursor)
{
	stack_reader_catch_up(&cursor->decoder.stacks);
}
