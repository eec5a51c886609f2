// SPDX-License-Identifier: BSD-2-Clause
/* Watching a cursor's spans, flows and threads for what the flight recorder should keep. */
#include "record/flight.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "cursor/threads.h"
#include "record/flight_flows.h"

#define DEFAULT_HISTORY_BYTES (16 * MIB)
#define MIN_MARGIN_NS NS_PER_MS
#define MAX_MARGIN_NS (100 * NS_PER_MS)
/* Of a longer span, the other threads are kept for this long at either end. */
#define ALL_THREADS_NS (500 * NS_PER_MS)
/* Any thread may run an async span, so it needs them all throughout. */
#define ASYNC_ALL_THREADS_NS (10 * NS_PER_S)
#define BEFORE_MOMENT_NS NS_PER_S
#define CHECK_PERIOD_NS (10 * NS_PER_MS)

struct flight {
	struct subscriber subscriber;
	struct tracer_cursor *cursor;
	struct flight_opts opts;
	struct history *history;
	uint64_t checked_ns;
	struct map followed; /* by thread_key(), the start of the open span that is being kept */
	struct watched_flows flows;
	bool warned_of_flows;
	bool slow_off;
};

static uint64_t limit_of(const struct flight *flight, uint32_t name_id)
{
	return flight->opts.limit_ns(name_id, flight->opts.ctx);
}

/* Tells the owner, and returns whether to keep it. */
static bool is_wanted(const struct flight *flight, struct moment moment)
{
	if (moment.kind == MOMENT_SLOW && flight->slow_off)
		return false;
	if (moment.thread)
		moment.pid = moment.thread->pid;
	if (flight->opts.on_moment)
		flight->opts.on_moment(&moment, flight->opts.ctx);
	return true;
}

static void keep_with_margin(struct flight *flight, uint64_t from_ns, uint64_t to_ns)
{
	history_keep(flight->history, sub_or_zero(from_ns, flight->opts.margin_ns),
		     to_ns + flight->opts.margin_ns);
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

/*
 * A batch enters the history as it is delivered, so a backlog cannot push it out unseen. A single
 * file gets those about the whole trace at once.
 */
static void on_batch(struct subscriber *self, const struct batch_header *header,
		     struct bytes events)
{
	struct flight *flight = container_of(self, struct flight, subscriber);

	if (header->pid || flight->opts.series)
		history_add(flight->history, *header, events);
}

static void on_names_freed(struct subscriber *self)
{
	struct flight *flight = container_of(self, struct flight, subscriber);

	watched_flows_forget_unnamed(&flight->flows, flight->cursor);
}

static void keep_both_ends(struct flight *flight, uint64_t start_ns, uint64_t until_ns,
			   uint64_t each_ns)
{
	keep_with_margin(flight, start_ns, min_u64(until_ns, start_ns + each_ns));
	keep_with_margin(flight, max_u64(start_ns, sub_or_zero(until_ns, each_ns)), until_ns);
}

static int on_span_end(const struct tracer_event *event, void *ctx)
{
	uint64_t start_ns = event->span->start_ns, dur_ns = event->span->dur_ns;
	uint64_t end_ns = start_ns + dur_ns, key = thread_key(event->thread);
	struct flight *flight = ctx;

	if (dur_ns <= limit_of(flight, event->name_id) ||
	    event->span->status == TRACER_SPAN_WITHDRAWN ||
	    !is_wanted(flight, (struct moment){ .start_ns = start_ns,
						.until_ns = end_ns,
						.thread = event->thread,
						.name_id = event->name_id,
						.end = event }))
		return 0;
	if (event->span->async) {
		/* The event that says it ended may come much later. */
		keep_both_ends(flight, start_ns, event->ts_ns, ASYNC_ALL_THREADS_NS);
		return 0;
	}
	/* One that is followed already may have begun in an earlier file. */
	if (dur_ns > ALL_THREADS_NS &&
	    (!followed_since_ns(flight, key) || followed_since_ns(flight, key) == start_ns))
		follow(flight, key, start_ns, end_ns);
	keep_with_margin(flight, max_u64(start_ns, sub_or_zero(end_ns, ALL_THREADS_NS)), end_ns);
	if (followed_since_ns(flight, key) == start_ns)
		unfollow(flight, key);
	return 0;
}

/* A flow is on no thread, so of a long one there are only the two ends. */
static void keep_flow(uint32_t name_id, uint64_t start_ns, uint64_t until_ns, bool ended, void *ctx)
{
	if (is_wanted(ctx, (struct moment){ .start_ns = start_ns,
					    .until_ns = until_ns,
					    .name_id = name_id,
					    .open = !ended }))
		keep_both_ends(ctx, start_ns, until_ns, ALL_THREADS_NS);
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

/* The outermost open span that is past its limit, or NULL. */
static const struct span *find_slow(struct flight *flight, const struct tracer_thread *thread,
				    uint64_t now_ns)
{
	const struct span_stack *open =
		cursor_open_spans(flight->cursor, thread->index, thread->serial);

	for (uint32_t i = 0; i < open->depth; i++)
		if (!span_is_run(&open->spans[i]) &&
		    sub_or_zero(now_ns, open->spans[i].start_ns) > limit_of(flight, open->path[i]))
			return &open->spans[i];
	return NULL;
}

static struct moment still_open(const struct span *span, uint64_t now_ns)
{
	return (struct moment){ .start_ns = span->start_ns,
				.until_ns = now_ns,
				.name_id = span->name->id,
				.open = true };
}

struct thread_check {
	struct flight *flight;
	uint64_t now_ns;
};

static void check_thread(const struct tracer_thread *thread, void *ctx)
{
	const struct thread_check *check = ctx;
	struct flight *flight = check->flight;
	const struct span *slow = find_slow(flight, thread, check->now_ns);
	uint64_t key = thread_key(thread);
	struct moment moment;

	if (!slow || flight->slow_off) {
		unfollow(flight, key);
	} else if (slow->start_ns != followed_since_ns(flight, key)) {
		moment = still_open(slow, check->now_ns);
		moment.thread = thread;
		if (is_wanted(flight, moment))
			follow(flight, key, slow->start_ns, check->now_ns);
	} else if (flight->checked_ns < slow->start_ns + ALL_THREADS_NS) {
		keep_with_margin(flight, flight->checked_ns,
				 min_u64(check->now_ns, slow->start_ns + ALL_THREADS_NS));
	}
}

static const struct async_list *open_async_spans(const struct flight *flight)
{
	return &cursor_decoder(flight->cursor)->spans.async.open;
}

static void check_async(struct flight *flight, const struct async_span *async, uint64_t now_ns)
{
	uint64_t start_ns = async->span.start_ns, limit_ns = limit_of(flight, async->span.name->id);
	struct moment moment = still_open(&async->span, now_ns);

	if (async_age_ns(async, now_ns) <= limit_ns || flight->slow_off)
		return;
	moment.pid = async->pid;
	if (sub_or_zero(flight->checked_ns, start_ns) <= limit_ns) {
		if (is_wanted(flight, moment))
			keep_both_ends(flight, start_ns, now_ns, ASYNC_ALL_THREADS_NS);
	} else if (flight->checked_ns < start_ns + ASYNC_ALL_THREADS_NS) {
		keep_with_margin(flight, flight->checked_ns, now_ns);
	}
}

void flight_check(struct flight *flight, uint64_t now_ns, bool last_time)
{
	const struct async_span *async;

	if (now_ns < flight->checked_ns + CHECK_PERIOD_NS && !last_time)
		return;
	cursor_each_thread(flight->cursor, check_thread, &(struct thread_check){ flight, now_ns });
	TAILQ_FOREACH(async, open_async_spans(flight), link)
		check_async(flight, async, now_ns);
	watched_flows_check(&flight->flows, now_ns);
	flight->checked_ns = now_ns;
}

static void note_oldest(const struct tracer_thread *thread, void *ctx)
{
	struct thread_check *oldest = ctx;

	oldest->now_ns =
		min_u64(oldest->now_ns, needed_from_ns(thread_key(thread), oldest->flight));
}

uint64_t flight_oldest_open_ns(struct flight *flight)
{
	struct thread_check oldest = { flight, UINT64_MAX };
	const struct async_span *async;

	cursor_each_thread(flight->cursor, note_oldest, &oldest);
	TAILQ_FOREACH(async, open_async_spans(flight), link)
		if (limit_of(flight, async->span.name->id) != UNWATCHED)
			oldest.now_ns = min_u64(oldest.now_ns, async->span.start_ns);
	return oldest.now_ns;
}

static void keep_lead_up(struct flight *flight, struct moment moment)
{
	moment.start_ns = sub_or_zero(moment.until_ns, BEFORE_MOMENT_NS);
	if (is_wanted(flight, moment))
		keep_with_margin(flight, moment.start_ns, moment.until_ns);
}

void flight_keep_moment(struct flight *flight, uint64_t ts_ns)
{
	keep_lead_up(flight, (struct moment){ .kind = MOMENT_ASKED_FOR, .until_ns = ts_ns });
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
		keep_lead_up(flight,
			     (struct moment){ .kind = MOMENT_CRASH,
					      .until_ns = event->ts_ns,
					      .thread = event->thread,
					      .signal = WTERMSIG(event->lifecycle->value) });
	unfollow(flight, thread_key(event->thread));
	return 0;
}

struct history *flight_history(const struct flight *flight)
{
	return flight->history;
}

static struct history *start_history(struct flight *flight, struct writer *writer)
{
	struct flight_opts *opts = &flight->opts;
	struct history_opts history = {
		.max_bytes = opts->history_bytes ?: DEFAULT_HISTORY_BYTES,
		.needed_from_ns = needed_from_ns,
		.ctx = flight,
		.series = opts->series,
	};

	opts->margin_ns =
		opts->margin_ns ? min_u64(opts->margin_ns, INT64_MAX)
				: min_u64(max_u64(opts->shortest_ns, MIN_MARGIN_NS), MAX_MARGIN_NS);
	history.piece_ns = max_u64(opts->margin_ns, MIN_MARGIN_NS) / 2;
	return history_new(writer, &history);
}

struct flight *flight_new(struct tracer_cursor *cursor, struct writer *writer,
			  const struct flight_opts *opts)
{
	static const struct subscriber_ops ops = { .batch = on_batch,
						   .names_freed = on_names_freed };
	struct flight *flight = calloc(1, sizeof(*flight));

	if (!flight)
		return NULL;
	flight->cursor = cursor;
	flight->opts = *opts;
	flight->flows = (struct watched_flows){ .slow = keep_flow, .ctx = flight };
	flight->history = start_history(flight, writer);
	if (!flight->history) {
		free(flight);
		return NULL;
	}
	flight->subscriber = (struct subscriber){
		.callbacks = { .span_end = on_span_end,
			       .flow_begin = on_flow,
			       .flow_end = on_flow,
			       .lifecycle = on_lifecycle },
		.ctx = flight,
		.unfiltered = true,
		.ops = &ops,
	};
	flight_set_shortest(flight, opts->shortest_ns);
	return flight;
}

void flight_set_shortest(struct flight *flight, uint64_t shortest_ns)
{
	flight->subscriber.slower_than_ns = shortest_ns;
	cursor_subscribe(flight->cursor, &flight->subscriber);
}

void flight_ignore_slow(struct flight *flight)
{
	flight->slow_off = true;
}

void flight_free(struct flight *flight)
{
	if (!flight)
		return;
	subscriber_cancel(&flight->subscriber);
	history_free(flight->history);
	watched_flows_release(&flight->flows);
	map_release(&flight->followed);
	free(flight);
}
