// SPDX-License-Identifier: BSD-2-Clause
/* Who a thread waited for, and what that one was doing. */
#include "explain/tail_blame.h"

#define SHORTEST_BITS 10

static void remember_span(struct witness *witness, const struct tracer_event *event)
{
	uint32_t depth = witness->walker.depth;
	uint32_t bits = 63 - __builtin_clzll(event->span->dur_ns | 1U << SHORTEST_BITS);
	uint32_t length = min_u64((bits - SHORTEST_BITS) / 2, PAST_LENGTHS - 1);

	if (depth && depth <= TAIL_MAX_DEPTH)
		witness->spans[length][witness->next_span[length]++ % PAST_SPANS] =
			(struct past_span){ witness->paths[depth - 1], event->span->start_ns,
					    event->ts_ns };
}

void witness_note(struct walk *walk, struct witness *witness, const struct tracer_event *event)
{
	uint32_t depth = witness->walker.depth;

	if (event->kind == TRACER_KIND_SPAN_BEGIN && depth < TAIL_MAX_DEPTH) {
		witness->paths[depth] =
			store_path(walk->store, depth ? witness->paths[depth - 1] : NULL,
				   walk_name(walk, event), false);
	} else if (event->kind == TRACER_KIND_SPAN_END &&
		   event->span->status == TRACER_SPAN_COMPLETE) {
		remember_span(witness, event);
	} else if (event->kind == TRACER_KIND_SCHED && event->sched->kind == TRACER_SCHED_RESUMED &&
		   event->sched->wait == TRACER_WAIT_FUTEX && event->sched->off_cpu.blocked_ns) {
		struct blame blame = blame_block(walk, event);

		witness->waits[witness->next_wait++ % PAST_WAITS] = blame;
	}
}

static bool covers_most(uint64_t from_ns, uint64_t to_ns, const struct blame *blame)
{
	return overlap_ns(from_ns, to_ns, blame->from_ns, blame->to_ns) >
	       (blame->to_ns - blame->from_ns) / 2;
}

struct blame blame_block(const struct walk *walk, const struct tracer_event *event)
{
	const struct tracer_sched *sched = event->sched;
	const struct witness *waker = (const struct witness *)walk_find(walk, sched->waker.tid);
	struct blame blame = { .task = sched->waker,
			       .to_ns = sub_or_zero(event->ts_ns, sched->off_cpu.run_queue_ns) };

	blame.from_ns = sub_or_zero(blame.to_ns, sched->off_cpu.blocked_ns);
	for (size_t i = 0; waker && sched->wait == TRACER_WAIT_FUTEX && i < PAST_WAITS; i++) {
		const struct blame *wait = &waker->waits[i];

		if (wait->task.tid && wait->task.tid != event->thread->tid &&
		    covers_most(wait->from_ns, wait->to_ns, &blame))
			return (struct blame){ wait->task, max_u64(wait->from_ns, blame.from_ns),
					       min_u64(wait->to_ns, blame.to_ns) };
	}
	return blame;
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

const struct tail_path *blame_span(const struct walk *walk, const struct blame *blame)
{
	const struct witness *witness = (const struct witness *)walk_find(walk, blame->task.tid);
	struct choice choice = { 0 };

	if (!witness)
		return NULL;
	for (uint32_t i = 0; i < walker_frames(&witness->walker); i++) {
		struct past_span open = { witness->paths[i], witness->walker.frames[i].start_ns,
					  UINT64_MAX };

		consider(&choice, &open, blame);
	}
	for (size_t length = 0; length < PAST_LENGTHS; length++)
		for (size_t i = 0; i < PAST_SPANS; i++)
			consider(&choice, &witness->spans[length][i], blame);
	return choice.for_most ?: choice.at_end;
}
