// SPDX-License-Identifier: BSD-2-Clause
/* A sweep over the starts and the ends of a thread's queue segments. */
#include "explain/attribution/backlog.h"

#include <stdlib.h>

struct queued {
	const struct interval *interval;
	uint64_t before_ns[MAX_BACKLOG]; /* the sums, as they were when it came */
};

static int by_end(const void *a, const void *b)
{
	const struct interval *left = ((const struct queued *)a)->interval;
	const struct interval *right = ((const struct queued *)b)->interval;

	if (left->to_ns != right->to_ns)
		return left->to_ns < right->to_ns ? -1 : 1;
	return (left > right) - (left < right);
}

void backlog_init(struct backlog *backlog, struct store *store, struct interval_index queues)
{
	if (!queues.size)
		return;
	backlog->queued = calloc(queues.size, sizeof(*backlog->queued));
	backlog->by_start = calloc(queues.size, sizeof(*backlog->by_start));
	if (!backlog->queued || !backlog->by_start) {
		store->out_of_memory = true;
		return;
	}
	backlog->queues = queues;
	for (size_t i = 0; i < queues.size; i++)
		backlog->queued[i].interval = &queues.items[i];
	qsort(backlog->queued, queues.size, sizeof(*backlog->queued), by_end);
	for (uint32_t i = 0; i < queues.size; i++)
		backlog->by_start[backlog->queued[i].interval - queues.items] = i;
}

void backlog_release(struct backlog *backlog)
{
	free(backlog->queued);
	free(backlog->by_start);
}

/* The part of @path from the depth @base on, as a path of its own. May be NULL. */
static const struct tail_path *path_below(struct store *store, const struct tail_path *path,
					  uint32_t base)
{
	const char *names[TAIL_MAX_DEPTH];
	const struct tail_path *below = NULL;
	size_t count = 0;

	if (!base)
		return path;
	for (; path && path->depth >= base; path = path->parent)
		names[count++] = path->name;
	while (count)
		below = store_path(store, below, names[--count], false);
	return below;
}

static void charge_queued(const struct backlog *backlog, const struct thread_history *thread,
			  struct queued *queued)
{
	const struct segment *segment = queued->interval->segment;
	struct store *store = thread->thread.pass->store;

	for (uint32_t i = 0; i < backlog->nr_sums; i++) {
		const struct backlog_sum *sum = &backlog->sums[i];
		struct charge charge = { .category = TIME_QUEUED,
					 .inferred = segment->inferred,
					 .ns = sum->ns - queued->before_ns[i] };
		const struct tail_path *path;

		queued->before_ns[i] = 0;
		if (!charge.ns)
			continue;
		charge.path =
			store_path(store, NULL, segment->flow ?: segment->name, segment->flow);
		path = path_below(store, sum->path, segment->base);
		if (receiver_is_busy(segment, path, sum->category)) {
			charge.tid = thread->thread.tid;
			charge.culprit = thread->name;
			charge.culprit_span = path;
		}
		instance_add_time(store, queued->interval->instance, charge);
	}
}

/* Charges all that are queued now, so that the sums can start again. */
static void empty_sums(struct backlog *backlog, const struct thread_history *thread)
{
	for (size_t i = backlog->nr_gone; i < backlog->queues.size; i++)
		if (backlog->queued[i].interval < backlog->queues.items + backlog->nr_come)
			charge_queued(backlog, thread, &backlog->queued[i]);
	backlog->nr_sums = 0;
}

static inline void add_to_sum(struct backlog *backlog, const struct thread_history *thread,
			      enum time_category category, uint64_t ns)
{
	uint32_t depth = nr_open_spans(&thread->thread), i = 0;
	const struct tail_path *path = depth ? thread->paths[depth - 1] : NULL;

	if (backlog->nr_come == backlog->nr_gone)
		return;
	if (backlog->nr_sums == MAX_BACKLOG)
		empty_sums(backlog, thread);
	while (i < backlog->nr_sums &&
	       (backlog->sums[i].path != path || backlog->sums[i].category != category))
		i++;
	if (i == backlog->nr_sums)
		backlog->sums[backlog->nr_sums++] = (struct backlog_sum){ path, category, 0 };
	backlog->sums[i].ns += ns;
}

static void let_come(struct backlog *backlog)
{
	struct queued *queued = &backlog->queued[backlog->by_start[backlog->nr_come++]];

	for (uint32_t i = 0; i < backlog->nr_sums; i++)
		queued->before_ns[i] = backlog->sums[i].ns;
}

void backlog_add(struct backlog *backlog, const struct thread_history *thread,
		 enum time_category category, uint64_t from_ns, uint64_t to_ns)
{
	while (backlog->nr_gone < backlog->queues.size) {
		uint64_t gone_ns = backlog->queued[backlog->nr_gone].interval->to_ns;
		bool comes = backlog->nr_come < backlog->queues.size &&
			     backlog->queues.items[backlog->nr_come].from_ns <= gone_ns;
		uint64_t next_ns =
			comes ? backlog->queues.items[backlog->nr_come].from_ns : gone_ns;

		if (next_ns > from_ns)
			add_to_sum(backlog, thread, category, min_u64(next_ns, to_ns) - from_ns);
		if (next_ns > to_ns)
			return;
		from_ns = max_u64(from_ns, next_ns);
		if (comes)
			let_come(backlog);
		else
			charge_queued(backlog, thread, &backlog->queued[backlog->nr_gone++]);
	}
}
