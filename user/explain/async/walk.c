// SPDX-License-Identifier: BSD-2-Clause
/*
 * Walks back through the pieces of an async span.
 *
 * While it was ready, it waited for whatever its executor did, and that is certain. While it was
 * waiting, the walk follows a child, or else the thread that ended the wait, and that one's wakers:
 *
 *	acceptor  [read]                   the walk: write <- own job <- job of X <- read
 *	worker    ..job of X..[write X]..own job..[write]
 *
 * Each cut_*() takes the time from @floor_ns up to where the builder has got.
 */
#include "explain/async/walk.h"

#include <string.h>

#define MAX_WAKERS 6 /* in one chain */
#define SEEN_BITS 65536

struct walk {
	struct segment_builder *builder;
	const struct pass *pass;
	const struct tracked_span *span;
	struct segment like; /* what the segments of this piece have in common */
	pid_t origin;	     /* the thread that ran the span before this piece */
	uint64_t origin_ns;  /* from when */
	uint32_t nr_wakers;
	uint64_t *seen; /* a bit for each span that was counted as ahead */
};

/* Turns of one thread that belong together. */
struct job {
	const struct turn *first, *last;
	uint64_t length_ns;
};

static void cut_pieces(struct walk walk, uint64_t floor_ns);
static void cut_wait(struct walk walk, pid_t tid, uint64_t floor_ns);

static const struct executor *executor_of(const struct walk *walk, pid_t tid)
{
	const struct pass_thread *thread = pass_find(walk->pass, tid);

	return thread && walk->nr_wakers <= MAX_WAKERS ? &thread->executor : NULL;
}

static uint64_t until_ns(const struct walk *walk)
{
	return walk->builder->until_ns;
}

/* NULL once there is nothing left to cut, or nothing is known. */
static const struct turn *turn_in_hand(const struct walk *walk, const struct executor *executor,
				       uint64_t floor_ns)
{
	if (!executor || until_ns(walk) <= floor_ns || segments_full(walk->builder))
		return NULL;
	return turn_before(&executor->turns, until_ns(walk));
}

static struct segment segment_on(const struct walk *walk, const struct executor *executor,
				 enum time_category state, uint64_t from_ns)
{
	struct segment segment = walk->like;

	segment.thread = executor ? executor->serial : NO_THREAD;
	segment.tid = executor ? executor->tid : 0;
	segment.state = state;
	segment.from_ns = from_ns;
	return segment;
}

static void cut_unexplained(const struct walk *walk, enum time_category state, uint64_t floor_ns)
{
	struct segment segment = segment_on(walk, NULL, state, floor_ns);

	segment.inferred &= state != TIME_WAITING;
	if (state != TIME_WAITING && state != TIME_READY)
		segment.request = walk->span->serial;
	segment_cut(walk->builder, segment);
}

static bool is_followed(const struct walk *walk, const struct turn *turn)
{
	return turn->kind == TURN_BLOCKED && executor_of(walk, turn->waker);
}

/* A worker's other blocks, such as those on a lock, are part of a job. */
static bool is_hand_over(const struct walk *walk, const struct turn *turn, uint64_t floor_ns)
{
	return turn->kind == TURN_BLOCKED &&
	       (turn->from_ns <= floor_ns || (turn->waker && turn->waker == walk->origin));
}

static struct job job_of(const struct walk *walk, const struct executor *executor,
			 const struct turn *first, const struct turn *last)
{
	return (struct job){ first, last,
			     turns_length_ns(&executor->turns, first, last, until_ns(walk)) };
}

/* What a worker did since it was handed work, or wrote a reply, up to @last. */
static struct job job_of_worker(const struct walk *walk, const struct executor *executor,
				const struct turn *last, uint64_t floor_ns)
{
	const struct turn *first = last, *before;

	while (first->from_ns > floor_ns && (before = turn_previous(&executor->turns, first)) &&
	       before->kind != TURN_RUN && !is_hand_over(walk, before, floor_ns))
		first = before;
	return job_of(walk, executor, first, last);
}

/* A run, or else all that lies between two runs. */
static struct job job_ahead(const struct walk *walk, const struct executor *executor,
			    const struct turn *last, uint64_t floor_ns)
{
	const struct turn *first = last, *before, *write = turn_next(&executor->turns, last);

	/* A worker's run may take no time. */
	if (!executor->is_loop && last->kind == TURN_BUSY && write && write->kind == TURN_RUN &&
	    write->from_ns == until_ns(walk) && write->span != walk->span->serial)
		last = write;
	if (last->kind == TURN_RUN && !executor->is_loop)
		return job_of_worker(walk, executor, last, floor_ns);
	while (last->kind != TURN_RUN && first->from_ns > floor_ns &&
	       (before = turn_previous(&executor->turns, first)) && before->kind != TURN_RUN &&
	       !is_followed(walk, before))
		first = before;
	/* A thread that was asleep at the start only had to wake up. */
	if (first->kind == TURN_BLOCKED && first->from_ns < floor_ns)
		return (struct job){ first, last, until_ns(walk) - floor_ns };
	return job_of(walk, executor, first, last);
}

static bool is_long(const struct walk *walk, const struct job *job)
{
	return job->length_ns >= walk->pass->async.long_turn_ns;
}

static bool is_unseen(const struct walk *walk, uint64_t serial)
{
	uint64_t *word = &walk->seen[serial % SEEN_BITS / 64], bit = 1ULL << serial % 64;
	bool unseen = !(*word & bit);

	*word |= bit;
	return unseen;
}

static void cut_behind(const struct walk *walk, const struct executor *executor,
		       const struct job *job, uint64_t floor_ns)
{
	struct segment segment =
		segment_on(walk, executor, TIME_READY, max_u64(job->first->from_ns, floor_ns));
	bool run = job->last->kind == TURN_RUN;

	if (is_long(walk, job)) {
		segment.ahead = run ? TAIL_AHEAD_REQUEST : TAIL_AHEAD_OTHER_WORK;
		segment.request = job->last->span;
		segment.inferred |= run && !executor->is_loop;
	} else {
		segment.ahead = TAIL_AHEAD_ORDINARY;
		segment.nr_ahead = run && is_unseen(walk, job->last->span);
	}
	segment_cut(walk->builder, segment);
}

/* The span was ready, and needed only this thread. */
static void cut_ready(struct walk walk, pid_t tid, uint64_t floor_ns)
{
	const struct executor *executor = executor_of(&walk, tid);
	const struct turn *turn;

	walk.nr_wakers++;
	while ((turn = turn_in_hand(&walk, executor, floor_ns))) {
		struct job job;

		if (is_followed(&walk, turn)) {
			struct walk further = walk;

			further.like.for_gil = turn->on_gil;
			cut_ready(further, turn->waker, max_u64(turn->from_ns, floor_ns));
			continue;
		}
		job = job_ahead(&walk, executor, turn, floor_ns);
		cut_behind(&walk, executor, &job, floor_ns);
	}
	cut_unexplained(&walk, TIME_READY, floor_ns);
}

/*
 * Nothing says when the wait was over, but an event loop that slept had nothing to do. Since then,
 * only a job that outlasts all that followed it is taken to have held the span up.
 */
static void cut_wait_on_loop(struct walk walk, const struct executor *executor, uint64_t floor_ns)
{
	uint64_t since_ns = 0;
	const struct turn *turn;

	while ((turn = turn_in_hand(&walk, executor, floor_ns)) && turn->kind != TURN_BLOCKED) {
		struct job job = job_of(&walk, executor, turn, turn);

		if (is_long(&walk, &job) && job.length_ns >= since_ns)
			cut_behind(&walk, executor, &job, floor_ns);
		else
			segment_cut(walk.builder, segment_on(&walk, executor, TIME_WAITING,
							     max_u64(turn->from_ns, floor_ns)));
		since_ns += job.length_ns;
	}
	if (turn)
		cut_wait(walk, turn->waker, floor_ns);
}

/* A job that began before the span's previous run cannot be its own. */
static void cut_wait_on_worker(struct walk walk, const struct executor *executor, uint64_t floor_ns)
{
	const struct turn *turn = turn_in_hand(&walk, executor, floor_ns);

	if (turn && turn->kind != TURN_RUN) {
		struct job job = job_of_worker(&walk, executor, turn, walk.origin_ns);

		if (job.first->from_ns >= walk.origin_ns)
			segment_cut(walk.builder,
				    segment_on(&walk, executor, TIME_ON_CPU,
					       max_u64(job.first->from_ns, floor_ns)));
		turn = turn_in_hand(&walk, executor, floor_ns);
	}
	if (turn && turn->kind == TURN_BLOCKED)
		cut_wait(walk, turn->waker, floor_ns);
	else if (turn)
		cut_ready(walk, executor->tid, floor_ns);
}

/* It may leave some of the time. */
static void cut_wait(struct walk walk, pid_t tid, uint64_t floor_ns)
{
	const struct executor *executor = executor_of(&walk, tid);

	walk.nr_wakers++;
	walk.like.inferred = true;
	if (executor)
		(executor->is_loop ? cut_wait_on_loop : cut_wait_on_worker)(walk, executor,
									    floor_ns);
}

/* A call may be over before that is confirmed. */
static uint64_t done_ns(const struct tracked_span *child)
{
	return child->end_ns ?: child->role == ASYNC_CALL ? child->now.from_ns : 0;
}

/* Of the children that were under way, the one that was done last held it up. */
static const struct tracked_span *last_child(const struct walk *walk, uint64_t floor_ns)
{
	const struct tracked_span *last = NULL;

	for (size_t i = 0; until_ns(walk) > floor_ns && i < walk->span->past.nr_children; i++) {
		const struct tracked_span *child = walk->span->past.children[i];

		if (child->start_ns < until_ns(walk) && done_ns(child) > child->start_ns &&
		    done_ns(child) > (last ? done_ns(last) : floor_ns))
			last = child;
	}
	return last;
}

static void cut_waiting(struct walk walk, const struct piece *piece, uint64_t floor_ns)
{
	const struct tracked_span *child = last_child(&walk, floor_ns);

	cut_wait(walk, piece->tid, child ? done_ns(child) : floor_ns);
	for (; child && !segments_full(walk.builder); child = last_child(&walk, floor_ns)) {
		struct walk inner = walk;

		cut_unexplained(&walk, TIME_WAITING, done_ns(child));
		inner.span = child;
		inner.like.inferred = true;
		cut_pieces(inner, max_u64(child->start_ns, floor_ns));
	}
	cut_unexplained(&walk, TIME_WAITING, floor_ns);
}

static void cut_piece(struct walk walk, const struct piece *piece, uint64_t floor_ns)
{
	struct segment run = segment_on(&walk, NULL, TIME_ON_CPU, floor_ns);

	walk.like.unread = piece->unread;
	switch (piece->state) {
	case TIME_ON_CPU:
		run.thread = piece->thread;
		run.tid = piece->tid;
		run.base = piece->depth;
		segment_cut(walk.builder, run);
		break;
	case TIME_READY:
		cut_ready(walk, piece->tid, floor_ns);
		break;
	case TIME_WAITING:
		cut_waiting(walk, piece, floor_ns);
		break;
	default:
		cut_unexplained(&walk, piece->state, floor_ns);
		break;
	}
}

static void find_origin(struct walk *walk, size_t before)
{
	const struct piece *pieces = walk->span->past.pieces;

	while (before && pieces[before - 1].state != TIME_ON_CPU)
		before--;
	walk->origin = before ? pieces[before - 1].tid : 0;
	walk->origin_ns = before ? pieces[before - 1].from_ns : walk->span->start_ns;
}

static void cut_pieces(struct walk walk, uint64_t floor_ns)
{
	const struct tracked_span *span = walk.span;

	walk.like.path = store_path(walk.pass->store, walk.like.path, span->name, false);
	for (size_t i = span->past.nr_pieces + 1; i-- && until_ns(&walk) > floor_ns;) {
		const struct piece *piece =
			i < span->past.nr_pieces ? &span->past.pieces[i] : &span->now;

		if (segments_full(walk.builder))
			return;
		if (i < span->past.nr_pieces)
			segment_skip(walk.builder, max_u64(piece->to_ns, floor_ns));
		if (piece->from_ns >= until_ns(&walk))
			continue;
		find_origin(&walk, i);
		cut_piece(walk, piece, max_u64(piece->from_ns, floor_ns));
	}
	segment_skip(walk.builder, floor_ns);
}

/* The time that has no segment keeps what is known of its state. */
static void add_left_out(const struct walk *walk)
{
	struct segment_builder *builder = walk->builder;
	uint64_t rest_ns = builder->skipped_ns + builder->until_ns - builder->start_ns;
	struct segment segment = walk->like;

	segment.path = store_path(walk->pass->store, NULL, walk->span->name, false);
	segment.left_out = true;
	segment.from_ns = builder->start_ns;
	for (segment.state = TIME_ON_CPU + 1; segment.state < NR_TIME_CATEGORIES; segment.state++) {
		uint64_t ns =
			segment.state == TIME_UNKNOWN
				? rest_ns
				: min_u64(walk->span->past.left_out_ns[segment.state], rest_ns);

		segment.to_ns = segment.from_ns + ns;
		segment.request =
			segment.state == TIME_SLOW_READER || segment.state == TIME_SLOW_SENDER
				? walk->span->serial
				: 0;
		rest_ns -= ns;
		if (ns)
			builder->segments[--builder->next] = segment;
	}
}

void cut_async(struct segment_builder *builder, const struct pass *pass,
	       const struct tracked_span *span)
{
	uint64_t seen[SEEN_BITS / 64] = { 0 };
	const struct walk walk = { .builder = builder,
				   .pass = pass,
				   .span = span,
				   .like.name = span->name,
				   .seen = seen };

	cut_pieces(walk, builder->start_ns);
	add_left_out(&walk);
}
