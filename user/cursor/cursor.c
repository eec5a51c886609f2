// SPDX-License-Identifier: BSD-2-Clause
/* A cursor's public calls, and the poll that alternates between filling and delivering. */
#include "cursor/cursor.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define DEFAULT_POLL_EVENTS 65536
/* Live sources are filled at least this often, since their own buffers overflow first. */
#define EVENTS_BETWEEN_FILLS 32768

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
	cursor->sink.put = intake_put;
	cursor->sink.next_site = EVENT_FIRST_SITE;
	cursor->sink.notifier = (struct notifier){ opts.notice, opts.notice_ctx };
	cursor->epoll_fd = cursor->ready_fd = -1;
	cursor->unordered = opts.unordered;
	cursor->trigger_ns = UINT64_MAX;
	cursor->info.target = "";
	cursor->info.probe_cost_ns = cursor->info.empty_span_ns = TRACER_UNKNOWN;

	err = names_init(cursor) ? error_no_memory(error) : 0;
	if (!err)
		err = filter_init(&cursor->filter, opts.filter, error);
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
	recording_release(cursor);
	while (cursor->nr_sources) {
		struct source *source = cursor->sources[--cursor->nr_sources];

		source->free(source);
	}
	if (cursor->epoll_fd >= 0)
		close(cursor->epoll_fd);
	if (cursor->ready_fd >= 0)
		close(cursor->ready_fd);
	threads_release(cursor);
	names_release(cursor);
	filter_release(&cursor->filter);
	intern_release(&cursor->info_strings);
	stack_reader_release(&cursor->stacks);
	buffer_release(&cursor->early_records);
	buffer_release(&cursor->note);
	free(cursor);
	errno = saved_errno;
}

static int watch(struct tracer_cursor *cursor, int fd)
{
	struct epoll_event readable = { .events = EPOLLIN };

	return epoll_ctl(cursor->epoll_fd, EPOLL_CTL_ADD, fd, &readable);
}

int cursor_add_source(struct tracer_cursor *cursor, struct source *source,
		      struct tracer_error *error)
{
	if (cursor->nr_sources == CURSOR_MAX_SOURCES) {
		source->free(source);
		return error_set(error, E2BIG, "a cursor takes at most %d sources",
				 CURSOR_MAX_SOURCES);
	}
	cursor->sources[cursor->nr_sources++] = source;
	if (source->fd < 0)
		return 0;
	if (cursor->epoll_fd < 0) {
		cursor->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
		cursor->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
		if (cursor->epoll_fd < 0 || cursor->ready_fd < 0 || watch(cursor, cursor->ready_fd))
			return error_system(error, errno, "cannot make the cursor's descriptor");
	}
	return watch(cursor, source->fd) ? error_system(error, errno, "cannot watch a source") : 0;
}

int tracer_cursor_set_callbacks(struct tracer_cursor *cursor, const struct tracer_callbacks *given)
{
	struct tracer_callbacks own;
	int err = opts_copy(&own, sizeof(own), given, &cursor->error);
	const tracer_event_fn by_kind[NR_EVENT_KINDS] = {
		[TRACER_KIND_SPAN_BEGIN] = own.span_begin,
		[TRACER_KIND_SPAN_END] = own.span_end,
		[TRACER_KIND_MARK] = own.mark,
		[TRACER_KIND_USER] = own.user,
		[TRACER_KIND_COUNTER] = own.counter,
		[TRACER_KIND_FLOW_BEGIN] = own.flow_begin,
		[TRACER_KIND_FLOW_END] = own.flow_end,
		[TRACER_KIND_ALLOC] = own.alloc,
		[TRACER_KIND_LIFECYCLE] = own.lifecycle,
		[TRACER_KIND_SCHED] = own.sched,
		[TRACER_KIND_LOST] = own.lost,
	};

	for (size_t kind = 0; !err && kind < NR_EVENT_KINDS; kind++)
		cursor->callbacks[kind] = by_kind[kind] ? by_kind[kind] : own.other;
	return err;
}

static bool is_live(const struct tracer_cursor *cursor)
{
	return cursor->epoll_fd >= 0;
}

static bool sources_done(const struct tracer_cursor *cursor)
{
	for (size_t i = 0; i < cursor->nr_sources; i++)
		if (!cursor->sources[i]->done)
			return false;
	return true;
}

static uint64_t sources_watermark(const struct tracer_cursor *cursor)
{
	uint64_t watermark_ns = UINT64_MAX;

	for (size_t i = 0; i < cursor->nr_sources; i++)
		if (!cursor->sources[i]->done)
			watermark_ns = min_u64(watermark_ns, cursor->sources[i]->watermark_ns);
	return watermark_ns;
}

/* The time before which events may be delivered. With full queues, order gives way to memory. */
static uint64_t horizon(const struct tracer_cursor *cursor)
{
	if (cursor->sink.full || (cursor->unordered && is_live(cursor)))
		return UINT64_MAX;
	return sources_watermark(cursor);
}

/* Every event before this has been delivered, but for stragglers. */
static uint64_t delivered_until(const struct tracer_cursor *cursor)
{
	uint64_t watermark_ns =
		sources_done(cursor) ? cursor->newest_ns : sources_watermark(cursor);

	return cursor->heap_size ? min_u64(cursor->heap[0]->event_ns, watermark_ns) : watermark_ns;
}

static int fill(struct tracer_cursor *cursor)
{
	cursor->since_fill = 0;
	for (size_t i = 0; i < cursor->nr_sources; i++) {
		struct source *source = cursor->sources[i];
		int err = source->done ? 0 : source->fill(source, &cursor->error);

		if (err)
			return err;
	}
	return 0;
}

static void set_ready(struct tracer_cursor *cursor, bool ready)
{
	eventfd_t count;

	if (!is_live(cursor) || ready == cursor->ready)
		return;
	cursor->ready = ready;
	if (ready)
		eventfd_write(cursor->ready_fd, 1);
	else
		eventfd_read(cursor->ready_fd, &count);
}

static int deliver(struct tracer_cursor *cursor)
{
	bool filled = false;

	while (cursor->consumed < cursor->budget) {
		bool idle = !merge_ready(cursor, horizon(cursor));
		size_t before = cursor->consumed;

		/* A live source is asked once: more would turn a slow trickle into a busy loop. */
		if (idle && (sources_done(cursor) || (filled && is_live(cursor))))
			break;
		if (idle || (is_live(cursor) && cursor->since_fill >= EVENTS_BETWEEN_FILLS)) {
			int err = fill(cursor);

			if (err)
				return err;
			filled = true;
		}
		merge_deliver(cursor, horizon(cursor), before + EVENTS_BETWEEN_FILLS);
		cursor->since_fill += cursor->consumed - before;
	}
	return 0;
}

ssize_t tracer_cursor_poll(struct tracer_cursor *cursor, void *ctx, size_t max_events)
{
	bool more;
	int err;

	if (cursor->polling)
		return error_set(&cursor->error, EBUSY,
				 "a cursor was polled from its own callback");
	if (!cursor->polled)
		buffer_release(&cursor->early_records);
	cursor->polled = cursor->polling = true;
	cursor->ctx = ctx;
	cursor->consumed = 0;
	cursor->budget = max_events ? min_u64(max_events, SSIZE_MAX) : DEFAULT_POLL_EVENTS;
	err = deliver(cursor);
	if (tracer_cursor_done(cursor))
		recording_finish(cursor);
	else if (cursor->writer)
		recording_tick(cursor, delivered_until(cursor));
	cursor->polling = false;

	more = merge_ready(cursor, horizon(cursor));
	set_ready(cursor, more || sources_done(cursor));
	cursor->info.end_ns = max_u64(cursor->info.end_ns, cursor->newest_ns);
	if (is_live(cursor) && !more && !sources_done(cursor))
		cursor->info.end_ns = max_u64(cursor->info.end_ns, sources_watermark(cursor));
	/* The figures of a live trace are those of its recording. */
	if (tracer_cursor_done(cursor))
		cursor->info.end_ns = max_u64(cursor->info.start_ns, cursor->newest_ns);
	return err ? err : (ssize_t)cursor->consumed;
}

int tracer_cursor_wait(struct tracer_cursor *cursor, int timeout_ms)
{
	struct pollfd work = { .fd = cursor->epoll_fd, .events = POLLIN };

	if (!is_live(cursor) || cursor->ready)
		return 0;
	return poll(&work, 1, timeout_ms) < 0 ? -errno : 0;
}

int tracer_cursor_fd(const struct tracer_cursor *cursor)
{
	return is_live(cursor) ? cursor->epoll_fd : -EOPNOTSUPP;
}

void tracer_cursor_stop(struct tracer_cursor *cursor)
{
	for (size_t i = 0; i < cursor->nr_sources; i++) {
		struct source *source = cursor->sources[i];

		if (source->stop && !source->done)
			source->stop(source);
	}
	set_ready(cursor, true);
}

bool tracer_cursor_done(const struct tracer_cursor *cursor)
{
	return !cursor->heap_size && sources_done(cursor);
}

const struct tracer_error *tracer_cursor_error(const struct tracer_cursor *cursor)
{
	return &cursor->error;
}

const struct tracer_info *tracer_cursor_info(const struct tracer_cursor *cursor)
{
	return &cursor->info;
}

double tracer_cursor_progress(const struct tracer_cursor *cursor)
{
	return is_live(cursor) || !cursor->nr_sources ? -1 : cursor->sources[0]->progress;
}

const char *tracer_cursor_name(const struct tracer_cursor *cursor, uint32_t name_id)
{
	return name_id < cursor->names.size ? cursor->names.by_id[name_id]->text : NULL;
}

int tracer_cursor_open_spans(struct tracer_cursor *cursor, tracer_event_fn fn, void *ctx)
{
	if (cursor->polling)
		return -EBUSY;
	cursor->polling = true;
	map_for_each(&cursor->threads, slot)
		if (spans_list_open(cursor, slot->value, fn, ctx))
			break;
	cursor->polling = false;
	return 0;
}
