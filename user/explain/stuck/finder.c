// SPDX-License-Identifier: BSD-2-Clause
/* Joins what is known of each thread at the end: its block, its stack and its open spans. */
#include "explain/stuck/finder.h"

#include <stdlib.h>
#include <string.h>

#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "cursor/threads.h"
#include "explain/stuck/ranking.h"
#include "explain/stuck/signs.h"
#include "explain/waits/purpose.h"

/* A flight recorder was told that something shorter is too long. */
#define MIN_STUCK_IN_EXCERPTS_NS (10 * NS_PER_MS)
#define OVERDUE_FACTOR 10
/* For a span of which none has ended, so that nothing says how long it should take. */
#define MIN_FIRST_NS NS_PER_S
/* Between a try that timed out and the next, as a look for a deadlock takes on a busy machine. */
#define MAX_RETRY_GAP_NS (20 * NS_PER_MS)
#define MAX_THREADS 16384
/* An incident goes on until the list of blocked threads has come through. */
#define LISTED_BEFORE_END_NS NS_PER_S

struct found_thread {
	struct waiter waiter;
	uint64_t seen_ns; /* when it was last found blocked, or 0 */
	pid_t inner_tid;
	pid_t inner_owner;
	struct found_thread *earlier; /* the same thread in a wait that is over, or NULL */
};

struct retries {
	const char *stack;
	uint64_t since_ns;
	uint64_t resumed_ns;
};

struct search {
	struct stuck_finder *finder;
	const struct tracer_cursor *cursor;
	const struct stuck_opts *opts;
	struct stuck *stuck;
	uint64_t start_ns, end_ns;
};

static const char *keep(struct store *store, const char *text)
{
	return text ? store_text(store, text, strlen(text)) : NULL;
}

static struct found_thread *thread_of(struct stuck_finder *finder, pid_t pid, pid_t tid,
				      const char *name)
{
	struct found_thread *found = map_get(&finder->threads, (uint32_t)tid);
	struct found_thread *earlier = found;

	if (found && !found->waiter.over)
		return found;
	if (!tid || finder->nr_all == MAX_THREADS)
		return NULL;
	found = calloc(1, sizeof(*found));
	if (!found || array_reserve(finder->all, finder->capacity, finder->nr_all + 1) ||
	    map_put(&finder->threads, (uint32_t)tid, found)) {
		finder->store->out_of_memory = true;
		free(found);
		return NULL;
	}
	found->earlier = earlier;
	found->waiter = (struct waiter){
		.thread = { keep(finder->store, name), pid, tid, .state = TIME_UNKNOWN },
		.nr_threads = 1,
		.tids = { tid },
	};
	return finder->all[finder->nr_all++] = found;
}

/* When the wait began, of which the block since @ts_ns may be only the latest try. */
static uint64_t first_try_ns(const struct stuck_finder *finder, pid_t tid, const char *stack,
			     uint64_t ts_ns)
{
	const struct retries *retries = map_get(&finder->retries, (uint32_t)tid);

	if (!retries || !stack || retries->stack != stack || ts_ns < retries->resumed_ns ||
	    ts_ns > retries->resumed_ns + MAX_RETRY_GAP_NS)
		return ts_ns;
	return retries->since_ns;
}

static void note_try(struct stuck_finder *finder, const struct tracer_event *event)
{
	const struct tracer_sched *sched = event->sched;
	uint64_t from_ns =
		sub_or_zero(event->ts_ns, sched->off_cpu.run_queue_ns + sched->off_cpu.blocked_ns);
	struct retries *retries = map_get(&finder->retries, (uint32_t)event->thread->tid);
	const char *stack = sched->waker.name[0] ? NULL : keep(finder->store, sched->user_stack);

	if (!retries && stack && finder->retries.size < MAX_THREADS) {
		retries = calloc(1, sizeof(*retries));
		if (!retries || map_put(&finder->retries, (uint32_t)event->thread->tid, retries)) {
			finder->store->out_of_memory = true;
			free(retries);
			return;
		}
	}
	if (retries)
		*retries =
			(struct retries){ stack,
					  first_try_ns(finder, event->thread->tid, stack, from_ns),
					  event->ts_ns };
}

static void on_blocked(struct subscriber *self, const struct blocked_thread *blocked)
{
	struct stuck_finder *finder = container_of(self, struct stuck_finder, subscriber);
	struct found_thread *found =
		thread_of(finder, blocked->task.pid, blocked->task.tid, blocked->task.name);
	const struct tracer_sched *block = &blocked->block;
	struct waiter *waiter;

	if (!found)
		return;
	waiter = &found->waiter;
	if (*blocked->title)
		waiter->thread.name = keep(finder->store, blocked->title);
	waiter->thread.state = time_category_of_wait(block->wait);
	waiter->thread.purpose = purpose_of_block(block, NULL);
	waiter->thread.stack = (struct tail_stack){
		keep(finder->store, block->user_stack), keep(finder->store, block->kernel_stack),
		keep(finder->store, block->user_frames ? block->user_frames->advice : NULL),
		block->user_stack_cut
	};
	waiter->sign = sign_in_stack(&waiter->thread.stack);
	if (!waiter->sign && blocked->uninterruptible)
		waiter->sign = STUCK_UNINTERRUPTIBLE;
	waiter->since_ns = blocked->since_ns;
	if (waiter->sign && blocked->since_ns)
		waiter->since_ns = first_try_ns(finder, blocked->task.tid,
						waiter->thread.stack.user, blocked->since_ns);
	/* A timer woke it, to look for a deadlock say, and it went on with the same wait. */
	if (found->earlier && found->earlier->waiter.sign && !found->earlier->waiter.link &&
	    waiter->since_ns <= found->earlier->seen_ns + MAX_RETRY_GAP_NS &&
	    found->earlier->waiter.thread.stack.user == waiter->thread.stack.user) {
		found->earlier->waiter.sign = STUCK_NO_SIGN;
		waiter->since_ns = 0;
	}
	found->seen_ns = blocked->ts_ns;
	found->inner_tid = blocked->inner_tid;
	found->inner_owner = stack_takes_mutex(&waiter->thread.stack) ? blocked->inner_owner : 0;
}

void stuck_finder_start(struct stuck_finder *finder, struct store *store,
			struct tracer_cursor *cursor)
{
	static const struct subscriber_ops ops = { .blocked = on_blocked };

	finder->store = store;
	finder->subscriber.ops = &ops;
	cursor_subscribe(cursor, &finder->subscriber);
}

static void note_poll(struct stuck_finder *finder, const struct tracer_event *event,
		      const char *stack)
{
	if (stack_polls(stack) && finder->polled_ns.size < MAX_THREADS &&
	    map_put(&finder->polled_ns, (uint32_t)event->thread->tid,
		    (void *)(uintptr_t)max_u64(event->ts_ns, 1)))
		finder->store->out_of_memory = true;
}

/* A mutex that is held across the polls of an event loop is a way to park a thread. */
static bool is_parked(const struct stuck_finder *finder, const struct waiter *waiter, pid_t holder)
{
	return !waiter->nr_spans && stack_takes_mutex(&waiter->thread.stack) &&
	       (uintptr_t)map_get(&finder->polled_ns, (uint32_t)holder) > waiter->since_ns;
}

/* A thread that was blocked at the attach is put aside when it wakes, and may be found anew. */
void stuck_finder_see_switch(struct stuck_finder *finder, const struct tracer_event *event)
{
	struct found_thread *found = map_get(&finder->threads, (uint32_t)event->thread->tid);
	const struct tracer_task *waker = &event->sched->waker;

	if (event->sched->kind == TRACER_SCHED_RESUMED && event->sched->user_stack) {
		note_try(finder, event);
		note_poll(finder, event, event->sched->user_stack);
	}
	if (!found || found->waiter.over || event->sched->kind != TRACER_SCHED_RESUMED)
		return;
	note_poll(finder, event, found->waiter.thread.stack.user);
	found->waiter.over = true;
	found->seen_ns = event->ts_ns;
	/* A thread's first wake-up after the attach may go unseen. */
	if (is_parked(finder, &found->waiter,
		      found->inner_tid == event->thread->tid ? found->inner_owner : waker->tid))
		found->waiter.sign = STUCK_NO_SIGN;
	if (!waker->tid)
		return;
	found->waiter.link = STUCK_WAKER;
	found->waiter.blocker = (struct stuck_thread){ keep(finder->store, waker->name), waker->pid,
						       waker->tid, .state = TIME_UNKNOWN };
}

static bool is_blocked_at_end(const struct search *search, const struct found_thread *found)
{
	uint64_t slack_ns = search->opts->excerpts ? LISTED_BEFORE_END_NS : 0;

	return !found->waiter.over && found->seen_ns && found->seen_ns + slack_ns >= search->end_ns;
}

/* The thread as it is at the end. It has no stack unless it was found blocked then. */
static struct found_thread *thread_at_end(const struct search *search,
					  const struct tracer_thread *thread)
{
	struct found_thread *found =
		thread_of(search->finder, thread->pid, thread->tid, thread->name);
	const struct thread_sched *sched = thread_sched_state(thread);
	struct stuck_thread *own = found ? &found->waiter.thread : NULL;

	if (!found || is_blocked_at_end(search, found))
		return found;
	own->stack = (struct tail_stack){ 0 };
	own->purpose = TAIL_FOR_UNKNOWN;
	own->name = keep(search->finder->store, thread->name);
	own->state = !sched->traced || sched->state == STATE_UNKNOWN ? TIME_UNKNOWN
		     : sched->state == STATE_BLOCKED ? time_category_of_wait(sched->wait)
						     : TIME_ON_CPU;
	found->waiter.sign = STUCK_NO_SIGN;
	found->waiter.since_ns = sched->state == STATE_BLOCKED ? sched->since_ns : search->end_ns;
	return found;
}

static uint64_t min_stuck_ns(const struct search *search)
{
	const struct tracer_filter *filter = search->opts->filter;

	if (filter && filter->slower_than_ns)
		return filter->slower_than_ns;
	return search->opts->excerpts ? MIN_STUCK_IN_EXCERPTS_NS : STUCK_MIN_NS;
}

/* A thread's loop is a span that never ends either, but others begin and end in it. */
static bool has_stood_still(const struct search *search, const struct tracer_event *event)
{
	const struct span_stack *open;

	if (event->span->async)
		return true;
	open = cursor_open_spans(search->cursor, event->thread->index, event->thread->serial);
	return !span_stack_top(open)->children_ns &&
	       span_stack_top(open)->start_ns <= search->end_ns - event->span->dur_ns / 2;
}

/* One that the end of the trace catches in the usual trouble is about as old as the slow ones. */
static bool outlasts_the_slow(uint64_t age_ns, const struct histogram *wall)
{
	return (age_ns >= MIN_FIRST_NS ? age_ns : age_ns / 2) > histogram_quantile(wall, 0.99);
}

static struct stuck_span describe_span(const struct search *search,
				       const struct tracer_event *event, const char *name,
				       const struct histogram *wall)
{
	const struct tracer_filter *filter = search->opts->filter;
	struct store *store = search->finder->store;
	uint64_t age_ns = event->span->dur_ns;
	struct stuck_span span = { .request = { .name = name,
						.pid = event->thread->pid,
						.start_ns = event->span->start_ns,
						.dur_ns = age_ns },
				   .p50_ns = wall ? histogram_quantile(wall, 0.5) : TRACER_UNKNOWN,
				   .overdue = age_ns >= min_stuck_ns(search) };

	if (span.overdue && !(filter && filter->slower_than_ns))
		span.overdue = span.p50_ns == TRACER_UNKNOWN
				       ? age_ns >= MIN_FIRST_NS && has_stood_still(search, event)
				       : age_ns / OVERDUE_FACTOR >= span.p50_ns &&
						 outlasts_the_slow(age_ns, wall);
	for (uint32_t i = 0; i < event->nr_fields && span.request.nr_fields < TAIL_MAX_FIELDS;
	     i++) {
		const struct tracer_field *field = &event->fields[i];
		const char *value = store_value(store, field);

		if (value)
			span.request.fields[span.request.nr_fields++] =
				(struct tail_field){ keep(store, field->name), value,
						     field->type == TRACER_FIELD_STR };
	}
	return span;
}

/* Keeps the innermost, by their starts: a run is listed after the scopes inside it. */
static void add_span(struct waiter *waiter, const struct stuck_span *span)
{
	struct stuck_span *spans = waiter->spans;
	uint32_t at;

	if (span->overdue && !waiter->sign)
		waiter->sign = STUCK_SPAN_OVERDUE;
	if (waiter->nr_spans == STUCK_MAX_SPANS)
		memmove(spans + 1, spans + 2, (--waiter->nr_spans - 1) * sizeof(*spans));
	for (at = waiter->nr_spans++; at && spans[at - 1].request.start_ns > span->request.start_ns;
	     at--)
		spans[at] = spans[at - 1];
	spans[at] = *span;
}

static bool passes(const struct tracer_filter *filter, pid_t tid)
{
	for (size_t i = 0; filter && i < filter->nr_tids; i++)
		if (filter->tids[i] == tid)
			return true;
	return !filter || !filter->nr_tids;
}

static enum time_category suspended_state(const struct async_span *async)
{
	if (async->state != TRACER_STATE_WAITING)
		return async->state == TRACER_STATE_READY ? TIME_READY : TIME_UNKNOWN;
	if (async->waiting_for == TRACER_WAITING_FOR_PEER_TO_READ)
		return TIME_SLOW_READER;
	if (!strcmp(async->span.name->text, TAIL_SOCKET_CALL))
		return TIME_UPSTREAM;
	return async->waiting_for == TRACER_WAITING_FOR_PEER_TO_SEND ? TIME_SLOW_SENDER
								     : TIME_WAITING;
}

static void add_suspended(const struct search *search, const struct async_span *async,
			  const struct stuck_span *span, const struct found_thread *executor)
{
	struct waiter waiter = { .thread = { .name = "", .pid = async->pid, .state = TIME_UNKNOWN },
				 .suspended = true,
				 .suspended_state = suspended_state(async),
				 .async_id = async->id,
				 .since_ns = async->since_ns,
				 .waited_ns = sub_or_zero(search->end_ns, async->since_ns),
				 .nr_threads = 1 };

	if (executor && waiter.suspended_state == TIME_READY)
		waiter.thread = executor->waiter.thread;
	if (waiter.suspended_state == TIME_UPSTREAM)
		waiter.caller_id = async->parent_id;
	add_span(&waiter, span);
	if (waiter.sign && passes(search->opts->filter, async->tid))
		stuck_add(search->stuck, &waiter);
}

static int on_open_span(const struct tracer_event *event, void *ctx)
{
	const struct search *search = ctx;
	const char *name = keep(search->finder->store, event->name);
	struct span_record record = search->opts->record_of(name, search->opts->ctx);
	const struct async_span *async =
		event->span->async ? async_find(&cursor_decoder(search->cursor)->spans.async,
						event->thread->pid, event->span->async->id)
				   : NULL;
	bool suspended = async && async->state != TRACER_STATE_RUNNING;
	struct found_thread *found;
	struct stuck_span span;

	if (event->span->start_ns < record.gap_ns || (async && async->may_have_ended) ||
	    (suspended && event->span->dur_ns < min_stuck_ns(search)) ||
	    (suspended && async->state == TRACER_STATE_WAITING && waits_for_work(event)))
		return 0;
	span = describe_span(search, event, name, record.wall_ns);
	found = thread_at_end(search, event->thread);
	if (suspended)
		add_suspended(search, async, &span, found);
	else if (found)
		add_span(&found->waiter, &span);
	if (found && async && !suspended && !found->waiter.async_id)
		found->waiter.async_id = async->id;
	return 0;
}

/* The mutex has the id that its owner has in their own PID namespace. */
static const struct found_thread *owner_of(const struct search *search,
					   const struct found_thread *victim)
{
	const struct stuck_finder *finder = search->finder;
	pid_t pid = victim->waiter.thread.pid;
	const struct tracer_thread *running;

	for (size_t i = 0; i < finder->nr_all; i++)
		if (finder->all[i]->waiter.thread.pid == pid &&
		    finder->all[i]->inner_tid == victim->inner_owner &&
		    is_blocked_at_end(search, finder->all[i]))
			return finder->all[i];
	if (victim->inner_tid != victim->waiter.thread.tid)
		return NULL;
	running = cursor_find_thread(
		search->cursor,
		batch_thread_key(&(struct batch_header){ .pid = (uint32_t)pid,
							 .tid = (uint32_t)victim->inner_owner }));
	return running ? thread_at_end(search, running) : NULL;
}

static void conclude(const struct search *search, struct found_thread *found)
{
	struct waiter waiter = found->waiter;
	const struct stuck_span *span = waiter_span(&waiter);
	const struct found_thread *owner = NULL;
	bool overdue = span && span->overdue;

	if (!overdue && !waiter.over && !is_blocked_at_end(search, found))
		return;
	waiter.waited_ns = sub_or_zero(waiter.over ? found->seen_ns : search->end_ns,
				       max_u64(waiter.since_ns, search->start_ns));
	if (waiter.waited_ns < STUCK_MIN_NS)
		waiter.sign = overdue ? STUCK_SPAN_OVERDUE : STUCK_NO_SIGN;
	if ((!waiter.sign && waiter.over) || !passes(search->opts->filter, waiter.thread.tid))
		return;
	if (!waiter.sign)
		waiter.nr_spans = 0;
	if (waiter.sign == STUCK_LOCK && !waiter.over && found->inner_owner)
		owner = owner_of(search, found);
	if (owner && is_parked(search->finder, &waiter, owner->waiter.thread.tid)) {
		waiter.sign = STUCK_NO_SIGN;
	} else if (owner) {
		waiter.link = STUCK_OWNER;
		waiter.blocker = owner->waiter.thread;
		if (owner->waiter.nr_spans)
			waiter.blocker_span = *waiter_span(&owner->waiter);
	}
	stuck_add(search->stuck, &waiter);
}

void stuck_find(struct stuck_finder *finder, struct tracer_cursor *cursor,
		const struct stuck_opts *opts, struct stuck *stuck)
{
	const struct tracer_info *info = tracer_cursor_info(cursor);
	struct search search = { finder, cursor, opts, stuck, info->start_ns, info->end_ns };

	if (opts->filter && opts->filter->to_ns &&
	    opts->filter->to_ns < sub_or_zero(info->end_ns, info->start_ns))
		return;
	tracer_cursor_open_spans(cursor, on_open_span, &search);
	for (size_t i = 0; i < finder->nr_all; i++)
		conclude(&search, finder->all[i]);
	stuck_join_calls(stuck);
	stuck_find_deadlocks(stuck);
	stuck_name_suspects(stuck);
}

void stuck_finder_release(struct stuck_finder *finder)
{
	subscriber_cancel(&finder->subscriber);
	for (size_t i = 0; i < finder->nr_all; i++)
		free(finder->all[i]);
	free(finder->all);
	map_release(&finder->threads);
	map_for_each(&finder->retries, slot)
		free(slot->value);
	map_release(&finder->retries);
	map_release(&finder->polled_ns);
}
