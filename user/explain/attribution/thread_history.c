// SPDX-License-Identifier: BSD-2-Clause
/* Who a thread waited for, and what that one was doing. */
#include "explain/attribution/thread_history.h"

#include <string.h>

#include "base/title.h"
#include "explain/async/requests.h"
#include "explain/waits/purpose.h"

#define MAX_PURPOSES 65536
#define MIN_QUEUED_NS (200 * NS_PER_US)
#define MAX_RETRY_NS (100 * NS_PER_US) /* between two tries at a lock */

const struct tail_path *innermost_span(const struct thread_history *history)
{
	uint32_t count = nr_open_spans(&history->thread);

	return count ? history->paths[count - 1] : NULL;
}

static bool is_lock_wait(const struct thread_history *history, const struct tracer_sched *sched)
{
	const struct tail_path *span = history ? innermost_span(history) : NULL;

	return time_categories[time_category_of_wait(sched->wait)].culprit == CULPRIT_LOCK_HOLDER ||
	       (span && span->is_lock_wait);
}

/* A server blocks in few places, and to search their stacks for each sign is slow. */
static enum tail_purpose recall_purpose(struct map *known, const struct tracer_sched *sched,
					const struct tail_path *span)
{
	const uint64_t parts[] = { sched->kernel_frames->id, sched->user_frames->id, sched->wait,
				   !sched->waker.name[0], (uintptr_t)span };
	uint64_t key = hash_bytes(parts, sizeof(parts));
	uintptr_t kept = (uintptr_t)map_get(known, key);

	if (!kept) {
		kept = purpose_of_block(sched, span) + 1;
		if (known->size < MAX_PURPOSES)
			(void)map_put(known, key, (void *)kept);
	}
	return (enum tail_purpose)(kept - 1);
}

enum tail_purpose latest_purpose(const struct thread_history *history,
				 const struct tracer_event *event)
{
	const struct tracer_sched *sched = event->sched;

	if (history->on_disk)
		return TAIL_FOR_DISK;
	if (!sched->kernel_frames || !sched->user_frames)
		return purpose_of_block(sched, innermost_span(history));
	return recall_purpose(&history->thread.pass->store->purposes, sched,
			      innermost_span(history));
}

void remember_absence(struct thread_history *history, const struct tracer_event *event,
		      const char *stack)
{
	const struct tracer_off_cpu *off = &event->sched->off_cpu;
	uint64_t woken_ns = sub_or_zero(event->ts_ns, off->run_queue_ns);
	struct tail_block how = { time_category_of_wait(event->sched->wait),
				  latest_purpose(history, event), stack };

	if (!how.purpose && !event->sched->waker.name[0] && stack_has_timeout(stack))
		how.purpose = TAIL_FOR_TIMEOUT;
	if (off->blocked_ns)
		past_blocks_add(&history->blocks,
				(struct past_block){ sub_or_zero(woken_ns, off->blocked_ns),
						     woken_ns, how, history->file });
	if (off->run_queue_ns >= MIN_QUEUED_NS)
		past_blocks_add(
			&history->blocks,
			(struct past_block){ woken_ns, event->ts_ns,
					     .how.state = off->throttled_ns > off->run_queue_ns / 2
								  ? TIME_THROTTLED
								  : TIME_RUN_QUEUE });
}

uint64_t earlier_tries_ns(const struct thread_history *history, const struct tracer_event *event)
{
	const struct tracer_off_cpu *off = &event->sched->off_cpu;
	uint64_t blocked_ns = sub_or_zero(event->ts_ns, off->run_queue_ns + off->blocked_ns);

	return is_lock_wait(history, event->sched) &&
			       blocked_ns <= history->timeouts.to_ns + MAX_RETRY_NS
		       ? history->timeouts_ns
		       : 0;
}

static void remember_wait(struct pass *pass, struct thread_history *history,
			  const struct tracer_event *event)
{
	struct blame blame = blame_block(pass, event);

	history->waits[history->next_wait++ % PAST_WAITS] = blame;
	history->timeouts_ns =
		event->sched->waker.name[0]
			? 0
			: earlier_tries_ns(history, event) + event->sched->off_cpu.blocked_ns;
	history->timeouts = (struct blame){ .from_ns = blame.from_ns, .to_ns = event->ts_ns };
}

static const char *keep_name(struct pass *pass, const char *name)
{
	return name ? store_text(pass->store, name, strnlen(name, KIB)) : NULL;
}

void thread_history_name(struct thread_history *history)
{
	const struct pass_thread *thread = &history->thread;

	history->name = store_text(thread->pass->store, thread->name, strlen(thread->name));
}

void thread_history_switch(struct pass *pass, struct thread_history *history,
			   const struct tracer_event *event)
{
	history->on_disk = event->sched->on_disk;
	history->file = (struct tail_file){ keep_name(pass, event->sched->file),
					    keep_name(pass, event->sched->device) };
	if (event->sched->off_cpu.blocked_ns && is_lock_wait(history, event->sched))
		remember_wait(pass, history, event);
}

static bool covers_most(uint64_t from_ns, uint64_t to_ns, const struct blame *blame)
{
	return overlap_ns(from_ns, to_ns, blame->from_ns, blame->to_ns) >
	       (blame->to_ns - blame->from_ns) / 2;
}

struct blame blame_block(const struct pass *pass, const struct tracer_event *event)
{
	const struct tracer_sched *sched = event->sched;
	const struct thread_history *waker =
		(const struct thread_history *)pass_find(pass, sched->waker.tid);
	const struct thread_history *self =
		(const struct thread_history *)pass_find(pass, event->thread->tid);
	struct blame blame = { .task = sched->waker,
			       .to_ns = sub_or_zero(event->ts_ns, sched->off_cpu.run_queue_ns) };

	blame.from_ns = sub_or_zero(blame.to_ns, sched->off_cpu.blocked_ns);
	if (self && earlier_tries_ns(self, event))
		blame.from_ns = self->timeouts.from_ns;
	for (size_t i = 0; waker && is_lock_wait(self, sched) && i < PAST_WAITS; i++) {
		const struct blame *wait = &waker->waits[i];

		if (wait->task.tid && wait->task.tid != event->thread->tid &&
		    covers_most(wait->from_ns, wait->to_ns, &blame))
			return (struct blame){ wait->task, max_u64(wait->from_ns, blame.from_ns),
					       min_u64(wait->to_ns, blame.to_ns) };
	}
	return blame;
}

const struct past_block *blame_own_block(const struct pass *pass, const struct blame *blame)
{
	const struct thread_history *history =
		(const struct thread_history *)pass_find(pass, blame->task.tid);

	return history ? past_blocks_over(&history->blocks, blame->from_ns, blame->to_ns) : NULL;
}

const char *task_name(const struct pass *pass, const struct tracer_task *task)
{
	const struct thread_history *history =
		(const struct thread_history *)pass_find(pass, task->tid);

	return history && title_gave_name(history->name) ? history->name : task->name;
}

struct choice {
	const struct tail_path *for_most;
	const struct tail_path *at_end;
};

static void consider(struct choice *choice, const struct past_span *span, const struct blame *blame)
{
	const struct tail_path **slot = NULL;

	if (covers_most(span->from_ns, span->to_ns, blame))
		slot = &choice->for_most;
	else if (span->from_ns <= blame->to_ns && span->to_ns >= blame->to_ns)
		slot = &choice->at_end;
	if (span->path && slot && (!*slot || span->path->depth > (*slot)->depth))
		*slot = span->path;
}

const struct tail_path *blame_span(const struct pass *pass, const struct blame *blame,
				   bool or_at_end)
{
	struct thread_history *history = (struct thread_history *)pass_find(pass, blame->task.tid);
	struct choice choice = { 0 };

	if (!history)
		return NULL;
	for (uint32_t i = 0; i < nr_open_spans(&history->thread); i++) {
		/* The pass may not have told of its begin yet. */
		thread_history_begin(history, i);
		consider(&choice,
			 &(struct past_span){ history->paths[i], open_since_ns(&history->thread, i),
					      UINT64_MAX },
			 blame);
	}
	for (size_t length = 0; length < PAST_LENGTHS; length++)
		for (size_t i = 0; i < PAST_SPANS; i++)
			consider(&choice, &history->spans[length][i], blame);
	return choice.for_most ?: or_at_end ? choice.at_end : NULL;
}

/* A worker's time belongs to the request that it answers next. */
static const struct tail_request *
request_of_worker(const struct pass *pass, struct thread_history *history, const struct turn *turn)
{
	const struct turns *turns = &history->thread.executor.turns;

	while (turn && turn->kind != TURN_RUN)
		turn = turn_next(turns, turn);
	if (turn)
		return request_get(pass->store, turn->span);
	if (!history->unanswered)
		history->unanswered = request_new(pass->store);
	return history->unanswered;
}

const struct tail_request *blame_request(const struct pass *pass, const struct blame *blame)
{
	struct thread_history *history = (struct thread_history *)pass_find(pass, blame->task.tid);
	const struct executor *executor = history ? &history->thread.executor : NULL;
	uint64_t middle_ns = blame->from_ns + (blame->to_ns - blame->from_ns) / 2;
	const struct turn *turn = executor ? turn_before(&executor->turns, middle_ns) : NULL, *next;

	if (!turn)
		return NULL;
	next = turn_next(&executor->turns, turn);
	if (!covers_most(turn->from_ns, next ? next->from_ns : UINT64_MAX, blame))
		return NULL;
	if (executor->has_replied && !executor->is_loop)
		return request_of_worker(pass, history, turn);
	return request_get(pass->store, turn->span);
}
