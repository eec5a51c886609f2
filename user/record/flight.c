// SPDX-License-Identifier: BSD-2-Clause
/* Watching a cursor's spans, flows and threads for what the flight recorder should keep. */
#include "record/flight.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/match.h"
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
	struct watched_flows flows;
	bool warned_of_flows;
};

static uint64_t match_limit(const struct flight *flight, const char *name)
{
	uint64_t limit_ns = UNWATCHED;

	for (size_t i = 0; i < flight->nr_triggers; i++)
		if (name_matches(flight->triggers[i].glob, name))
			limit_ns = min_u64(limit_ns, flight->triggers[i].limit_ns);
	return limit_ns;
}

static uint64_t limit_of(const struct tracer_cursor *cursor, const struct interned *name)
{
	struct flight *flight = cursor->flight;

	if (array_reserve(flight->limits_ns, flight->limits_capacity, (size_t)name->id + 1))
		return match_limit(flight, name->text);
	for (; flight->nr_limits <= name->id; flight->nr_limits++)
		flight->limits_ns[flight->nr_limits] =
			match_limit(flight, cursor->names.by_id[flight->nr_limits]->text);
	return flight->limits_ns[name->id];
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
	const struct tracer_cursor *cursor = ctx;
	const struct thread *thread = map_get(&cursor->threads, key);

	for (uint32_t i = 0; thread && i < thread->depth; i++)
		if (limit_of(cursor, thread->frames[i].name) != UNWATCHED)
			return thread->frames[i].start_ns;
	/* The rest of the batch that is being delivered has not been looked at. */
	return thread && thread->first_batch ? thread->event_ns : HISTORY_NOT_NEEDED;
}

static bool slow_spans_fit(struct tracer_cursor *cursor)
{
	struct flight *flight = cursor->flight;

	if (!flight->slow_spans_off &&
	    writer_state(cursor->writer).written_bytes >= flight->slow_bytes) {
		flight->slow_spans_off = true;
		notify_warning(&cursor->sink.notifier,
			       "the recording is near its maximum size, so no more slow spans are "
			       "kept; the rest of it is for a crash or a request");
	}
	return !flight->slow_spans_off;
}

/* Keeps the start of a slow span, which has lasted until @now_ns so far. */
static void follow(struct flight *flight, struct thread *thread, uint64_t start_ns, uint64_t now_ns)
{
	keep_with_margin(flight, start_ns, min_u64(now_ns, start_ns + ALL_THREADS_NS));
	history_follow(flight->history, thread->key, start_ns);
	thread->followed_ns = start_ns;
}

static void unfollow(struct flight *flight, struct thread *thread)
{
	history_unfollow(flight->history, thread->key);
	thread->followed_ns = 0;
}

/* A batch enters the history as it is delivered, so a backlog cannot push it out unseen. */
void flight_batch_begins(struct tracer_cursor *cursor, const struct batch *batch)
{
	if (batch->header.pid)
		history_add(cursor->flight->history, batch->header,
			    bytes_of(batch->events, batch->size));
}

void flight_span_ended(struct tracer_cursor *cursor, struct thread *thread, uint64_t dur_ns)
{
	const struct frame *frame = &thread->frames[thread->depth - 1];
	uint64_t start_ns = frame->start_ns, end_ns = start_ns + dur_ns;
	struct flight *flight = cursor->flight;

	if (dur_ns <= limit_of(cursor, frame->name) || !slow_spans_fit(cursor))
		return;
	if (!thread->followed_ns && dur_ns > ALL_THREADS_NS)
		follow(flight, thread, start_ns, end_ns);
	keep_with_margin(flight, max_u64(start_ns, before(end_ns, ALL_THREADS_NS)), end_ns);
	if (thread->followed_ns == start_ns)
		unfollow(flight, thread);
}

/* A flow is on no thread, so of a long one there are only the two ends. */
static void keep_flow(uint64_t start_ns, uint64_t until_ns, void *ctx)
{
	struct tracer_cursor *cursor = ctx;

	if (!slow_spans_fit(cursor))
		return;
	keep_with_margin(cursor->flight, start_ns, min_u64(until_ns, start_ns + ALL_THREADS_NS));
	keep_with_margin(cursor->flight, max_u64(start_ns, before(until_ns, ALL_THREADS_NS)),
			 until_ns);
}

void flight_flow_seen(struct tracer_cursor *cursor, const struct tracer_event *event)
{
	struct flight *flight = cursor->flight;

	if (watched_flows_add(&flight->flows, event,
			      limit_of(cursor, cursor->names.by_id[event->name_id])) ||
	    flight->warned_of_flows)
		return;
	flight->warned_of_flows = true;
	notify_warning(&cursor->sink.notifier,
		       "over %d watched flows are under way, so some slow ones may not be kept",
		       WATCHED_FLOWS_MAX);
}

/* The start of the outermost open span that is past its limit, or 0. */
static uint64_t slow_since_ns(const struct tracer_cursor *cursor, const struct thread *thread,
			      uint64_t now_ns)
{
	for (uint32_t i = 0; i < thread->depth; i++)
		if (before(now_ns, thread->frames[i].start_ns) >
		    limit_of(cursor, thread->frames[i].name))
			return thread->frames[i].start_ns;
	return 0;
}

void flight_check(struct tracer_cursor *cursor, uint64_t now_ns, bool last_time)
{
	struct flight *flight = cursor->flight;
	bool fit;

	if (now_ns < flight->checked_ns + CHECK_PERIOD_NS && !last_time)
		return;
	fit = slow_spans_fit(cursor);
	map_for_each(&cursor->threads, slot) {
		struct thread *thread = slot->value;
		uint64_t start_ns = fit ? slow_since_ns(cursor, thread, now_ns) : 0;

		if (!start_ns && thread->followed_ns)
			unfollow(flight, thread);
		else if (start_ns != thread->followed_ns)
			follow(flight, thread, start_ns, now_ns);
		else if (start_ns && flight->checked_ns < start_ns + ALL_THREADS_NS)
			keep_with_margin(flight, flight->checked_ns,
					 min_u64(now_ns, start_ns + ALL_THREADS_NS));
	}
	watched_flows_check(&flight->flows, now_ns);
	flight->checked_ns = now_ns;
}

void flight_keep_moment(struct flight *flight, uint64_t ts_ns)
{
	keep_with_margin(flight, before(ts_ns, BEFORE_MOMENT_NS), ts_ns);
}

void flight_thread_exited(struct tracer_cursor *cursor, const struct thread *thread,
			  uint64_t status)
{
	int signo = status != TRACER_UNKNOWN && WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	/* Those four are ways of being asked to stop. */
	if (signo && signo != SIGINT && signo != SIGTERM && signo != SIGHUP && signo != SIGPIPE)
		flight_keep_moment(cursor->flight, thread->event_ns);
}

struct history *flight_history(const struct flight *flight)
{
	return flight->history;
}

static int copy_triggers(struct tracer_cursor *cursor, const struct tracer_record_opts *opts,
			 struct tracer_error *error)
{
	struct flight *flight = cursor->flight;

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
		cursor->trigger_ns = min_u64(cursor->trigger_ns, given->slower_than_ns);
	}
	return 0;
}

int flight_start(struct tracer_cursor *cursor, const struct tracer_record_opts *opts,
		 struct tracer_error *error)
{
	struct history_opts history = {
		.max_bytes = opts->history_bytes ? opts->history_bytes : DEFAULT_HISTORY_BYTES,
		.needed_from_ns = needed_from_ns,
		.ctx = cursor,
	};
	struct flight *flight = cursor->flight = calloc(1, sizeof(*flight));
	int err = flight ? copy_triggers(cursor, opts, error) : error_no_memory(error);

	if (!flight || err)
		return err;
	flight->margin_ns = min_u64(max_u64(cursor->trigger_ns, MIN_MARGIN_NS), MAX_MARGIN_NS);
	if (opts->margin_ns)
		flight->margin_ns = min_u64(opts->margin_ns, INT64_MAX);
	flight->flows = (struct watched_flows){ .slow = keep_flow, .ctx = cursor };
	flight->slow_bytes = opts->max_bytes - opts->max_bytes / 4;
	history.piece_ns = max_u64(flight->margin_ns, MIN_MARGIN_NS) / 2;
	flight->history = history_new(cursor->writer, &history);
	return flight->history ? 0 : error_no_memory(error);
}

void flight_free(struct tracer_cursor *cursor)
{
	struct flight *flight = cursor->flight;

	if (!flight)
		return;
	history_free(flight->history);
	watched_flows_release(&flight->flows);
	for (size_t i = 0; i < flight->nr_triggers; i++)
		free(flight->triggers[i].glob);
	free(flight->triggers);
	free(flight->limits_ns);
	free(flight);
	cursor->flight = NULL;
	cursor->trigger_ns = UINT64_MAX;
}
