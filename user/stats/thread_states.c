// SPDX-License-Identifier: BSD-2-Clause
/*
 * A thread's switches tell of the time between them. What it did before the first is known only if
 * it was found blocked as the trace began, and that news may come before or after the switch.
 */
#include "stats/thread_states.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "cursor/cursor.h"

#define MAX_THREADS 65536

struct thread_state {
	struct thread_row row;	  /* up to @since_ns, but for the lead */
	enum time_category state; /* since then */
	uint64_t since_ns;
	bool switched;
	bool exited;
	/* The lead is the time before it first got a CPU. */
	uint64_t lead_ns;
	enum time_category lead_state;
	struct stack_node *lead_stack;
	uint64_t lead_in_tree_ns;
};

struct thread_states {
	struct subscriber subscriber;
	const struct tracer_info *info;
	const struct tracer_filter *filter;
	struct map by_tid; /* the latest of each */
	struct thread_state **all;
	size_t size;
	size_t capacity;
	struct thread_row others;
	struct stack_tree blocks; /* below a node for each kind of wait */
	bool out_of_memory;
};

static uint64_t in_range_ns(const struct thread_states *states, uint64_t from_ns, uint64_t to_ns)
{
	const struct tracer_filter *filter = states->filter;
	uint64_t first_ns = sub_or_zero(from_ns, states->info->start_ns);
	uint64_t last_ns = sub_or_zero(to_ns, states->info->start_ns);

	if (filter && filter->to_ns)
		last_ns = min_u64(last_ns, filter->to_ns);
	return sub_or_zero(last_ns, max_u64(first_ns, filter ? filter->from_ns : 0));
}

static void charge(struct thread_row *row, enum time_category category, uint64_t ns)
{
	row->wall_ns += ns;
	row->time_ns[category] += ns;
	if (!time_category_is_root(category))
		row->time_ns[time_categories[category].parent] += ns;
}

/* Returns how much of that stretch counts. */
static uint64_t advance(struct thread_states *states, struct thread_state *thread,
			enum time_category category, uint64_t to_ns)
{
	uint64_t ns = in_range_ns(states, thread->since_ns, to_ns);

	charge(&thread->row, category, ns);
	thread->since_ns = max_u64(thread->since_ns, to_ns);
	return ns;
}

static bool is_wanted(const struct thread_states *states, pid_t tid)
{
	const struct tracer_filter *filter = states->filter;

	for (size_t i = 0; filter && i < filter->nr_tids; i++)
		if (filter->tids[i] == tid)
			return true;
	return tid && (!filter || !filter->nr_tids);
}

/* One that is first seen leaving a CPU, or that never does, has had it all along. */
static struct thread_state *thread_new(struct thread_states *states, pid_t pid, pid_t tid)
{
	struct thread_state *thread;

	if (!is_wanted(states, tid) || states->size == MAX_THREADS)
		return NULL;
	thread = calloc(1, sizeof(*thread));
	if (!thread || array_reserve(states->all, states->capacity, states->size + 1) ||
	    map_put(&states->by_tid, (uint64_t)tid, thread)) {
		states->out_of_memory = true;
		free(thread);
		return NULL;
	}
	*thread = (struct thread_state){ .row = { .pid = pid, .tid = tid },
					 .state = TIME_ON_CPU,
					 .lead_state = TIME_UNKNOWN };
	return states->all[states->size++] = thread;
}

static struct thread_state *thread_of(struct thread_states *states,
				      const struct tracer_thread *public)
{
	struct thread_state *thread = map_get(&states->by_tid, (uint64_t) public->tid);

	if (public->domain >= 0)
		return NULL;
	return thread && !thread->exited ? thread : thread_new(states, public->pid, public->tid);
}

static struct stack_node *place_block(struct thread_states *states,
				      const struct tracer_sched *block)
{
	const char *key = time_categories[time_category_of_wait(block->wait)].key;
	struct stack_node *node;

	if (!block->user_frames && !block->kernel_frames)
		return NULL;
	node = stack_tree_place(
		&states->blocks,
		stack_tree_child(&states->blocks, &states->blocks.root, FUNCTION_SPAN, key),
		block->user_frames, NULL);
	states->out_of_memory |= !node;
	return node;
}

static void add_block(struct thread_states *states, const struct tracer_sched *block, uint64_t ns)
{
	struct stack_node *node = ns ? place_block(states, block) : NULL;

	if (node)
		stack_node_add(node, 0, ns);
}

static void resume(struct thread_states *states, struct thread_state *thread,
		   const struct tracer_sched *sched, uint64_t now_ns)
{
	const struct tracer_off_cpu *off = &sched->off_cpu;
	uint64_t woken_ns = sub_or_zero(now_ns, off->run_queue_ns);

	if (!thread->switched) {
		thread->lead_ns = in_range_ns(states, thread->since_ns, woken_ns);
		thread->since_ns = max_u64(thread->since_ns, woken_ns);
	}
	advance(states, thread, TIME_UNKNOWN, sub_or_zero(woken_ns, off->blocked_ns));
	add_block(states, sched,
		  advance(states, thread, time_category_of_wait(sched->wait), woken_ns));
	advance(states, thread, TIME_THROTTLED, woken_ns + off->throttled_ns);
	advance(states, thread, TIME_RUN_QUEUE, now_ns);
	thread->state = TIME_ON_CPU;
}

static int on_sched(const struct tracer_event *event, void *ctx)
{
	struct thread_state *thread = thread_of(ctx, event->thread);
	const struct tracer_sched *sched = event->sched;

	if (!thread)
		return 0;
	if (sched->kind == TRACER_SCHED_RESUMED) {
		resume(ctx, thread, sched, event->ts_ns);
	} else {
		advance(ctx, thread, thread->state == TIME_ON_CPU ? TIME_ON_CPU : TIME_UNKNOWN,
			event->ts_ns);
		thread->state = sched->kind == TRACER_SCHED_BLOCKED
					? time_category_of_wait(sched->wait)
					: TIME_RUN_QUEUE;
	}
	thread->switched = true;
	return 0;
}

static void add_row(struct thread_row *sum, const struct thread_row *row)
{
	sum->wall_ns += row->wall_ns;
	for (size_t i = 0; i < NR_TIME_CATEGORIES; i++)
		sum->time_ns[i] += row->time_ns[i];
}

/* The newest are the likeliest to end. */
static void fold_into_others(struct thread_states *states, struct thread_state *thread)
{
	size_t at = states->size - 1;

	charge(&thread->row, thread->lead_state, thread->lead_ns);
	add_row(&states->others, &thread->row);
	while (states->all[at] != thread)
		at--;
	states->all[at] = states->all[--states->size];
	map_remove(&states->by_tid, (uint64_t)thread->row.tid);
	free(thread);
}

static int on_lifecycle(const struct tracer_event *event, void *ctx)
{
	enum tracer_lifecycle_kind kind = event->lifecycle->kind;
	struct thread_states *states = ctx;
	struct thread_state *thread =
		kind >= TRACER_THREAD_START ? thread_of(states, event->thread) : NULL;

	if (!thread)
		return 0;
	snprintf(thread->row.name, sizeof(thread->row.name), "%s", event->thread->name);
	if (kind == TRACER_THREAD_START && !thread->switched && thread->lead_state == TIME_UNKNOWN)
		thread->since_ns = event->ts_ns;
	if (kind != TRACER_THREAD_EXIT)
		return 0;
	advance(states, thread, thread->state, event->ts_ns);
	thread->exited = thread->switched = true;
	if (states->size > MAX_THREAD_ROWS)
		fold_into_others(states, thread);
	return 0;
}

static int on_lost(const struct tracer_event *event, void *ctx)
{
	struct thread_state *thread =
		event->loss->sched_events ? thread_of(ctx, event->thread) : NULL;

	if (thread) {
		thread->state = TIME_UNKNOWN;
		thread->switched = true;
	}
	return 0;
}

static void on_blocked(struct subscriber *self, const struct blocked_thread *found)
{
	struct thread_states *states = self->ctx;
	const struct tracer_task *task = &found->task;
	struct thread_state *thread = map_get(&states->by_tid, (uint64_t)task->tid)
					      ?: thread_new(states, task->pid, task->tid);

	if (!thread)
		return;
	if (!thread->row.name[0])
		snprintf(thread->row.name, sizeof(thread->row.name), "%s", task->name);
	if (found->since_ns) {
		add_block(states, &found->block,
			  in_range_ns(states, found->since_ns, found->ts_ns));
	} else if (thread->lead_state == TIME_UNKNOWN) {
		thread->lead_state = time_category_of_wait(found->block.wait);
		thread->lead_stack = place_block(states, &found->block);
	}
}

struct thread_states *thread_states_new(struct tracer_cursor *cursor,
					const struct tracer_filter *filter)
{
	static const struct subscriber_ops ops = { .blocked = on_blocked };
	TRACER_OPTS(tracer_callbacks, callbacks, .sched = on_sched, .lifecycle = on_lifecycle,
		    .lost = on_lost);
	struct thread_states *states = calloc(1, sizeof(*states));

	if (!states)
		return NULL;
	states->subscriber = (struct subscriber){
		.callbacks = callbacks, .ctx = states, .unfiltered = true, .ops = &ops
	};
	states->info = tracer_cursor_info(cursor);
	states->filter = filter;
	states->others = (struct thread_row){ .name = "[other threads]" };
	cursor_subscribe(cursor, &states->subscriber);
	return states;
}

void thread_states_free(struct thread_states *states)
{
	if (!states)
		return;
	subscriber_cancel(&states->subscriber);
	while (states->size)
		free(states->all[--states->size]);
	free(states->all);
	map_release(&states->by_tid);
	stack_tree_release(&states->blocks);
	free(states);
}

static struct thread_row row_now(struct thread_states *states, struct thread_state *thread)
{
	uint64_t open_ns =
		thread->exited ? 0 : in_range_ns(states, thread->since_ns, states->info->end_ns);
	bool in_lead = !thread->switched && thread->lead_state != TIME_UNKNOWN;
	uint64_t lead_ns = in_lead ? open_ns : thread->lead_ns;
	struct thread_row row = thread->row;

	charge(&row, thread->lead_state, lead_ns);
	charge(&row, thread->state, in_lead ? 0 : open_ns);
	if (thread->lead_stack && lead_ns > thread->lead_in_tree_ns) {
		stack_node_add_weight(thread->lead_stack, 0,
				      (struct stack_weight){ !thread->lead_in_tree_ns,
							     lead_ns - thread->lead_in_tree_ns });
		thread->lead_in_tree_ns = lead_ns;
	}
	return row;
}

static int by_cpu_time(const void *left, const void *right)
{
	const struct thread_row *a = left, *b = right;

	if (a->time_ns[TIME_ON_CPU] != b->time_ns[TIME_ON_CPU])
		return a->time_ns[TIME_ON_CPU] > b->time_ns[TIME_ON_CPU] ? -1 : 1;
	return (a->tid > b->tid) - (a->tid < b->tid);
}

int thread_states_list(struct thread_states *states, struct thread_overview *overview)
{
	if (states->out_of_memory ||
	    array_reserve(overview->rows, overview->capacity, states->size + 1))
		return -ENOMEM;
	overview->nr_rows = 0;
	for (size_t i = 0; i <= states->size; i++) {
		struct thread_row row =
			i < states->size ? row_now(states, states->all[i]) : states->others;

		if (row.wall_ns)
			overview->rows[overview->nr_rows++] = row;
	}
	qsort(overview->rows, overview->nr_rows, sizeof(*overview->rows), by_cpu_time);
	hot_stacks_of(&overview->off_cpu, &states->blocks);
	return 0;
}
