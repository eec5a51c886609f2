// SPDX-License-Identifier: BSD-2-Clause
/* Watching a cursor's spans, flows and threads for what the flight recorder should keep. */
#include "record/flight.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/match.h"
#include "cursor/cursor.h"
#include "cursor/threads.h"
#include "record/flight_flows.h"

#define DEFAULT_HISTORY_BYTES (16 * MIB)
#define MIN_MARGIN_NS NS_PER_MS
#define MAX_MARGIN_NS (100 * NS_PER_MS)
/* Of a longer span, the other threads are kept for this long at either end. */
#define ALL_THREADS_NS (500 * NS_PER_MS)
#define BEFORE_MOMENT_NS NS_PER_S
#define CHECK_PERIOD_NS (10 * NS_PER_MS)

struct trigger {
	char *glob;
	uint64_t limit_ns;
};

struct flight {
	struct subscriber subscriber;
	struct tracer_cursor *cursor;
	struct writer *writer;
	struct history *history;
	struct trigger *triggers;
	size_t nr_triggers;
	uint64_t *limits_ns; /* by name id, for the first @nr_limits */
	size_t nr_limits;
	size_t limits_capacity;
	uint64_t margin_ns;
	uint64_t slow_bytes; /* how large slow spans may make the file */
	bool slow_spans_off;
	uint64_t checked_ns;
	struct map followed; /* by thread_key(), the start of the open span that is being kept */
	struct watched_flows flows;
	bool warned_of_flows;
};

static uint64_t match_limit(const struct flight *flight, uint32_t name_id)
{
	const char *name = tracer_cursor_name(flight->cursor, name_id);
	uint64_t limit_ns = UNWATCHED;

	for (size_t i = 0; i < flight->nr_triggers; i++)
		if (name_matches(flight->triggers[i].glob, name))
			limit_ns = min_u64(limit_ns, flight->triggers[i].limit_ns);
	return limit_ns;
}

static uint64_t limit_of(struct flight *flight, uint32_t name_id)
{
	if (array_reserve(flight->limits_ns, flight->limits_capacity, (size_t)name_id + 1))
		return match_limit(flight, name_id);
	for (; flight->nr_limits <= name_id; flight->nr_limits++)
		flight->limits_ns[flight->nr_limits] =
			match_limit(flight, (uint32_t)flight->nr_limits);
	return flight->limits_ns[name_id];
}

static uint64_t before(uint64_t ts_ns, uint64_t ns)
{
	return ts_ns - min_u64(ts_ns, ns);
}

static void keep_with_margin(struct flight *flight, uint64_t from_ns, uint64_t to_ns)
{
	history_keep(flight->history, before(from_ns, flight->margin_ns),
		     to_ns + flight->margin_ns);
}

static uint64_t needed_from_ns(uint64_t key, void *ctx)
{
	struct flight *flight = ctx;
	const struct tracer_thread *thread = cursor_find_thread(flight->cursor, key);
	const struct span_stack *open;

	if (!thread)
		return HISTORY_NOT_NEEDED;
	open = cursor_open_spans(flight->cursor, thread->index, thread->serial);
	for (uint32_t i = 0; i < open->depth; i++)
		if (limit_of(flight, open->path[i]) != UNWATCHED)
			return open->spans[i].start_ns;
	/* The rest of the batch that is being delivered has not been looked at. */
	return thread_pending_ns(thread);
}

static bool slow_spans_fit(struct flight *flight)
{
	if (!flight->slow_spans_off &&
	    writer_state(flight->writer).written_bytes >= flight->slow_bytes) {
		flight->slow_spans_off = true;
		notify_warning(&cursor_sink(flight->cursor)->notifier,
			       "the recording is near its maximum size, so no more slow spans are "
			       "kept; the rest of it is for a crash or a request");
	}
	return !flight->slow_spans_off;
}

static uint64_t followed_since_ns(const struct flight *flight, uint64_t key)
{
	return (uintptr_t)map_get(&flight->followed, key);
}

/* Keeps the start of a slow span, which has lasted until @now_ns so far. */
static void follow(struct flight *flight, uint64_t key, uint64_t start_ns, uint64_t now_ns)
{
	keep_with_margin(flight, start_ns, min_u64(now_ns, start_ns + ALL_THREADS_NS));
	history_follow(flight->history, key, start_ns);
	/* What cannot be remembered would be followed for ever. */
	if (!start_ns || map_put(&flight->followed, key, (void *)(uintptr_t)start_ns))
		history_unfollow(flight->history, key);
}

static void unfollow(struct flight *flight, uint64_t key)
{
	if (map_remove(&flight->followed, key))
		history_unfollow(flight->history, key);
}

/* A batch enters the history as it is delivered, so a backlog cannot push it out unseen. */
static void on_batch(struct subscriber *self, const struct batch_header *header,
		     struct bytes events)
{
	if (header->pid)
		history_add(container_of(self, struct flight, subscriber)->history, *header,
			    events);
}

static int on_span_end(const struct tracer_event *event, void *ctx)
{
	uint64_t start_ns = event->span->start_ns, dur_ns = event->span->dur_ns;
	uint64_t end_ns = start_ns + dur_ns, key = thread_key(event->thread);
	struct flight *flight = ctx;

	if (dur_ns <= limit_of(flight, event->name_id) || !slow_spans_fit(flight))
		return 0;
	if (!followed_since_ns(flight, key) && dur_ns > ALL_THREADS_NS)
		follow(flight, key, start_ns, end_ns);
	keep_with_margin(flight, max_u64(start_ns, before(end_ns, ALL_THREADS_NS)), end_ns);
	if (followed_since_ns(flight, key) == start_ns)
		unfollow(flight, key);
	return 0;
}

/* A flow is on no thread, so of a long one there are only the two ends. */
static void keep_flow(uint64_t start_ns, uint64_t until_ns, void *ctx)
{
	struct flight *flight = ctx;

	if (!slow_spans_fit(flight))
		return;
	keep_with_margin(flight, start_ns, min_u64(until_ns, start_ns + ALL_THREADS_NS));
	keep_with_margin(flight, max_u64(start_ns, before(until_ns, ALL_THREADS_NS)), until_ns);
}

static int on_flow(const struct tracer_event *event, void *ctx)
{
	struct flight *flight = ctx;

	if (watched_flows_add(&flight->flows, event, limit_of(flight, event->name_id)) ||
	    flight->warned_of_flows)
		return 0;
	flight->warned_of_flows = true;
	notify_warning(&cursor_sink(flight->cursor)->notifier,
		       "over %d watched flows are under way, so some slow ones may not be kept",
		       WATCHED_FLOWS_MAX);
	return 0;
}

/* The start of the outermost open span that is past its limit, or 0. */
static uint64_t slow_since_ns(struct flight *flight, const struct tracer_thread *thread,
			      uint64_t now_ns)
{
	const struct span_stack *open =
		cursor_open_spans(flight->cursor, thread->index, thread->serial);

	for (uint32_t i = 0; i < open->depth; i++)
		if (before(now_ns, open->spans[i].start_ns) > limit_of(flight, open->path[i]))
			return open->spans[i].start_ns;
	return 0;
}

struct thread_check {
	struct flight *flight;
	uint64_t now_ns;
	bool fit;
};

static void check_thread(const struct tracer_thread *thread, void *ctx)
{
	const struct thread_check *check = ctx;
	struct flight *flight = check->flight;
	uint64_t start_ns = check->fit ? slow_since_ns(flight, thread, check->now_ns) : 0;
	uint64_t key = thread_key(thread);

	if (!start_ns)
		unfollow(flight, key);
	else if (start_ns != followed_since_ns(flight, key))
		follow(flight, key, start_ns, check->now_ns);
	else if (flight->checked_ns < start_ns + ALL_THREADS_NS)
		keep_with_margin(flight, flight->checked_ns,
				 min_u64(check->now_ns, start_ns + ALL_THREADS_NS));
}

void flight_check(struct flight *flight, uint64_t now_ns, bool last_time)
{
	if (now_ns < flight->checked_ns + CHECK_PERIOD_NS && !last_time)
		return;
	cursor_each_thread(flight->cursor, check_thread,
			   &(struct thread_check){ flight, now_ns, slow_spans_fit(flight) });
	watched_flows_check(&flight->flows, now_ns);
	flight->checked_ns = now_ns;
}

void flight_keep_moment(struct flight *flight, uint64_t ts_ns)
{
	keep_with_margin(flight, before(ts_ns, BEFORE_MOMENT_NS), ts_ns);
}

static bool is_crash(uint64_t status)
{
	int signo = status != TRACER_UNKNOWN && WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	/* Those four are ways of being asked to stop. */
	return signo && signo != SIGINT && signo != SIGTERM && signo != SIGHUP && signo != SIGPIPE;
}

static int on_lifecycle(const struct tracer_event *event, void *flight)
{
	if (event->lifecycle->kind != TRACER_THREAD_EXIT)
		return 0;
	if (is_crash(event->lifecycle->value))
		flight_keep_moment(flight, event->ts_ns);
	unfollow(flight, thread_key(event->thread));
	return 0;
}

struct history *flight_history(const struct flight *flight)
{
	return flight->history;
}

static int copy_triggers(struct flight *flight, const struct tracer_record_opts *opts,
			 struct tracer_error *error)
{
	flight->triggers = calloc(opts->nr_triggers, sizeof(*flight->triggers));
	if (!flight->triggers)
		return error_no_memory(error);
	for (size_t i = 0; i < opts->nr_triggers; i++) {
		const struct tracer_trigger *given = opts->triggers ? &opts->triggers[i] : NULL;

		if (!given || !given->span || !given->span[0])
			return error_usage(error, "a trigger names no span");
		flight->triggers[i] =
			(struct trigger){ strdup(given->span), given->slower_than_ns };
		if (!flight->triggers[flight->nr_triggers++].glob)
			return error_no_memory(error);
	}
	return 0;
}

static uint64_t shortest_limit(const struct flight *flight)
{
	uint64_t limit_ns = UNWATCHED;

	for (size_t i = 0; i < flight->nr_triggers; i++)
		limit_ns = min_u64(limit_ns, flight->triggers[i].limit_ns);
	return limit_ns;
}

static int start_history(struct flight *flight, const struct tracer_record_opts *opts,
			 struct tracer_error *error)
{
	struct history_opts history = {
		.max_bytes = opts->history_bytes ? opts->history_bytes : DEFAULT_HISTORY_BYTES,
		.needed_from_ns = needed_from_ns,
		.ctx = flight,
	};

	flight->margin_ns = min_u64(max_u64(shortest_limit(flight), MIN_MARGIN_NS), MAX_MARGIN_NS);
	if (opts->margin_ns)
		flight->margin_ns = min_u64(opts->margin_ns, INT64_MAX);
	history.piece_ns = max_u64(flight->margin_ns, MIN_MARGIN_NS) / 2;
	flight->history = history_new(flight->writer, &history);
	return flight->history ? 0 : error_no_memory(error);
}

struct flight *flight_new(struct tracer_cursor *cursor, struct writer *writer,
			  const struct tracer_record_opts *opts, struct tracer_error *error)
{
	static const struct subscriber_ops ops = { .batch = on_batch };
	struct flight *flight = calloc(1, sizeof(*flight));
	int err;

	if (!flight) {
		error_no_memory(error);
		return NULL;
	}
	flight->cursor = cursor;
	flight->writer = writer;
	flight->flows = (struct watched_flows){ .slow = keep_flow, .ctx = flight };
	flight->slow_bytes = opts->max_bytes - opts->max_bytes / 4;
	err = copy_triggers(flight, opts, error) ?: start_history(flight, opts, error);
	if (err) {
		flight_free(flight);
		errno = -err;
		return NULL;
	}
	flight->subscriber = (struct subscriber){
		.callbacks = { .span_end = on_span_end,
			       .flow_begin = on_flow,
			       .flow_end = on_flow,
			       .lifecycle = on_lifecycle },
		.ctx = flight,
		.unfiltered = true,
		.slower_than_ns = shortest_limit(flight),
		.ops = &ops,
	};
	cursor_subscribe(cursor, &flight->subscriber);
	return flight;
}

void flight_free(struct flight *flight)
{
	if (!flight)
		return;
	subscriber_cancel(&flight->subscriber);
	history_free(flight->history);
	watched_flows_release(&flight->flows);
	map_release(&flight->followed);
	for (size_t i = 0; i < flight->nr_triggers; i++)
		free(flight->triggers[i].glob);
	free(flight->triggers);
	free(flight->limits_ns);
	free(flight);
}
