// SPDX-License-Identifier: BSD-2-Clause
/* Keeps the pieces of each open async span, and the turns of each thread. */
#include "explain/async/tracker.h"

#include <stdlib.h>
#include <string.h>

#include "explain/waits/purpose.h"

#define MAX_PIECES 256
#define MAX_CHILDREN 256
#define MAX_CHILD_DEPTH 8
#define MAX_PIECE_BYTES (32 * MIB)
#define MIN_PIECES 8 /* of a span, whatever the others take */

/* A turn is long if it takes this many times a typical span's work, and interrupts cannot do it. */
#define LONG_TURN_FACTOR 5
#define MIN_LONG_TURN_NS (250 * NS_PER_US)

/* What an event is applied to. */
struct step {
	struct async_tracker *tracker;
	struct store *store;
	struct executor *executor;
	uint64_t ts_ns;
};

static uint64_t key_of(pid_t pid, uint64_t id)
{
	return id ^ (uint64_t)pid * 0xff51afd7ed558ccdULL;
}

static struct tracked_span *find(const struct async_tracker *tracker, pid_t pid, uint64_t id)
{
	return id ? map_get(&tracker->open, key_of(pid, id)) : NULL;
}

static void put(struct async_tracker *tracker, struct tracked_span *span)
{
	if (--span->refs)
		return;
	for (size_t i = 0; i < span->nr_children; i++) {
		tracker->piece_bytes -= sizeof(*span);
		put(tracker, span->children[i]);
	}
	tracker->piece_bytes -= span->pieces_capacity * sizeof(*span->pieces);
	free(span->children);
	free(span->pieces);
	free(span);
}

/* A request is heard of after it began, so even the first one needs a little of the past. */
static void start_turn(const struct step *step, struct executor *executor, struct turn turn)
{
	if (turns_add(&executor->turns, turn, step->tracker->count, &step->tracker->turn_bytes))
		step->store->out_of_memory = true;
}

static void end_run(const struct step *step, struct tracked_span *span, uint64_t ts_ns)
{
	struct executor *executor = span->executor;
	const struct turn *turn = executor ? turn_latest(&executor->turns) : NULL;

	if (!executor)
		return;
	if (turn)
		span->work_ns += turns_length_ns(&executor->turns, turn, turn, ts_ns);
	span->executor = NULL;
	executor->run = NULL;
	executor->job_ns = ts_ns;
	start_turn(step, executor,
		   (struct turn){ .from_ns = ts_ns,
				  .kind = executor->blocked ? TURN_BLOCKED : TURN_BUSY });
}

static void start_run(const struct step *step, struct tracked_span *span)
{
	struct executor *executor = step->executor;
	bool replies =
		span->role == ASYNC_REQUEST && span->has_run && span->now.state != TIME_READY;

	span->has_run = true;
	if (span->role == ASYNC_CALL || executor->run)
		return;
	executor->is_loop |= !replies;
	executor->has_replied |= replies;
	if (!executor->is_loop)
		span->work_ns +=
			sub_or_zero(step->ts_ns, max_u64(executor->job_ns, span->now.from_ns));
	span->executor = executor;
	executor->run = span;
	start_turn(step, executor,
		   (struct turn){ .from_ns = step->ts_ns, .kind = TURN_RUN, .span = span->serial });
}

static uint64_t length_of(const struct piece *piece)
{
	return piece->to_ns - piece->from_ns;
}

static int by_length(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Of the shorter half, only the totals stay. */
static void thin_pieces(struct tracked_span *span)
{
	size_t count = 0, to_drop = span->nr_pieces / 2;
	uint64_t lengths[MAX_PIECES];

	for (size_t i = 0; i < span->nr_pieces; i++)
		lengths[i] = length_of(&span->pieces[i]);
	qsort(lengths, span->nr_pieces, sizeof(*lengths), by_length);
	for (size_t i = 0; i < span->nr_pieces; i++) {
		const struct piece *piece = &span->pieces[i];

		if (i - count < to_drop && length_of(piece) <= lengths[to_drop - 1])
			span->left_out_ns[piece->state] += length_of(piece);
		else
			span->pieces[count++] = *piece;
	}
	span->nr_pieces = count;
}

static void keep_piece(const struct step *step, struct tracked_span *span)
{
	struct async_tracker *tracker = step->tracker;
	size_t before = span->pieces_capacity;
	struct piece *kept;

	if (!tracker->keep_pieces || !length_of(&span->now))
		return;
	if (span->nr_pieces == MAX_PIECES ||
	    (span->nr_pieces >= MIN_PIECES && tracker->piece_bytes > MAX_PIECE_BYTES))
		thin_pieces(span);
	kept = store_push(step->store, span->pieces, span->nr_pieces, span->pieces_capacity);
	if (kept)
		*kept = span->now;
	tracker->piece_bytes += (span->pieces_capacity - before) * sizeof(*kept);
}

/* Of the piece that is ending. A thread that waits for a peer loses nothing for lack of a CPU. */
static void note_cpu_wait(const struct step *step, struct tracked_span *span)
{
	const struct piece *piece = &span->now;
	const struct executor *executor =
		piece->state == TIME_ON_CPU ? span->executor : step->executor;

	if (executor && length_of(piece) &&
	    (piece->state == TIME_ON_CPU || piece->state == TIME_READY ||
	     (piece->state == TIME_WAITING && !span->has_children)))
		span->cpu_wait_ns +=
			turns_cpu_wait_ns(&executor->turns, piece->from_ns, step->ts_ns);
}

static void enter(const struct step *step, struct tracked_span *span, struct piece next)
{
	struct piece *now = &span->now;

	next.from_ns = now->to_ns = max_u64(next.from_ns, now->from_ns);
	note_cpu_wait(step, span);
	if (now->state == TIME_ON_CPU) {
		end_run(step, span, now->to_ns);
	} else if (now->to_ns == step->ts_ns) {
		now->tid = step->executor->tid;
		now->thread = step->executor->serial;
	}
	keep_piece(step, span);
	if (next.state == TIME_ON_CPU)
		start_run(step, span);
	*now = next;
}

static enum time_category waiting_state(const struct tracked_span *span,
					enum tracer_waiting_for waiting_for)
{
	if (span->role == ASYNC_CALL)
		return TIME_UPSTREAM;
	if (waiting_for == TRACER_WAITING_FOR_PEER_TO_READ)
		return TIME_SLOW_READER;
	return waiting_for == TRACER_WAITING_FOR_PEER_TO_SEND ? TIME_SLOW_SENDER : TIME_WAITING;
}

static void change_state(const struct step *step, struct tracked_span *span,
			 const struct tracer_span_state *state, uint32_t depth)
{
	struct piece next = { .from_ns = state->since_ns,
			      .state = waiting_state(span, state->waiting_for) };

	if (state->state == TRACER_STATE_RUNNING) {
		next.state = TIME_ON_CPU;
		next.tid = step->executor->tid;
		next.thread = step->executor->serial;
		next.depth = depth;
	} else if (state->state == TRACER_STATE_READY) {
		next.state = TIME_READY;
		next.unread = span->role == ASYNC_REQUEST && !span->has_run;
	} else if (state->state != TRACER_STATE_WAITING) {
		next.state = TIME_UNKNOWN;
	}
	if (next.state == TIME_ON_CPU || next.state != span->now.state)
		enter(step, span, next);
}

static void adopt(const struct step *step, struct tracked_span *parent, struct tracked_span *child)
{
	struct async_tracker *tracker = step->tracker;
	struct tracked_span **slot;

	parent->has_children = true;
	child->parent = parent->serial;
	child->parent_name = parent->name;
	if (!tracker->keep_pieces || parent->nr_children == MAX_CHILDREN ||
	    parent->depth == MAX_CHILD_DEPTH || tracker->piece_bytes > MAX_PIECE_BYTES)
		return;
	slot = store_push(step->store, parent->children, parent->nr_children,
			  parent->children_capacity);
	if (!slot)
		return;
	*slot = child;
	child->refs++;
	child->depth = parent->depth + 1;
	tracker->piece_bytes += sizeof(*child);
}

static enum async_role role_of(const char *name)
{
	if (!strcmp(name, TAIL_SOCKET_REQUEST))
		return ASYNC_REQUEST;
	return strcmp(name, TAIL_SOCKET_CALL) ? ASYNC_OF_PROGRAM : ASYNC_CALL;
}

static struct tracked_span *begin(const struct step *step, const struct tracer_event *event,
				  const char *name)
{
	struct async_tracker *tracker = step->tracker;
	const struct tracer_async *async = event->span->async;
	pid_t pid = event->thread->pid;
	struct tracked_span *span = find(tracker, pid, async->id), *parent;

	if (span) {
		end_run(step, span, step->ts_ns);
		async_forget(tracker, span);
	}
	parent = find(tracker, pid, async->parent_id);
	span = malloc(sizeof(*span));
	if (!span || map_put(&tracker->open, key_of(pid, async->id), span)) {
		free(span);
		step->store->out_of_memory = true;
		return NULL;
	}
	*span = (struct tracked_span){ .serial = ++tracker->count,
				       .id = async->id,
				       .pid = pid,
				       .role = role_of(name),
				       .name = name,
				       .start_ns = event->span->start_ns,
				       .refs = 1,
				       .now.from_ns = event->span->start_ns };
	span->now.state = waiting_state(span, TRACER_WAITING_FOR_UNKNOWN);
	if (span->role == ASYNC_CALL)
		LIST_INSERT_HEAD(&step->executor->calls, span, calls);
	if (parent)
		adopt(step, parent, span);
	return span;
}

static void note_work(const struct step *step, const struct tracked_span *span)
{
	struct async_tracker *tracker = step->tracker;
	uint64_t count = tracker->work_ns.count + 1;

	if (histogram_add(&tracker->work_ns, span->work_ns))
		step->store->out_of_memory = true;
	else if (count >= TAIL_MIN_INSTANCES && (count < 256 || count % 256 == 0))
		tracker->long_turn_ns =
			LONG_TURN_FACTOR * histogram_quantile(&tracker->work_ns, 0.5);
	tracker->long_turn_ns = max_u64(tracker->long_turn_ns, MIN_LONG_TURN_NS);
}

static void end(const struct step *step, struct tracked_span *span, const struct tracer_span *ended)
{
	bool complete = ended->status == TRACER_SPAN_COMPLETE;
	struct piece last = { .from_ns = ended->start_ns + ended->dur_ns, .state = TIME_ON_CPU };

	span->end_ns = max_u64(last.from_ns, 1);
	/* The last write is a run too, if only for an instant. */
	if (complete && span->role == ASYNC_REQUEST && span->end_ns == step->ts_ns &&
	    span->executor != step->executor)
		enter(step, span, last);
	last.state = TIME_WAITING;
	enter(step, span, last);
	if (complete && span->role != ASYNC_CALL)
		note_work(step, span);
}

/* Whoever ends a wait on a lock also accounts for the tries just before it that timed out. */
static void end_block(const struct turns *turns, struct turn *block,
		      const struct tracer_sched *sched)
{
	block->waker = sched->waker.tid;
	block->on_lock = sched->wait == TRACER_WAIT_FUTEX;
	block->on_gil = sched->user_stack && waits_for_gil(sched);
	for (; block->waker && block->on_lock && block - turns->items >= 2; block -= 2) {
		if (block[-1].kind != TURN_BUSY || !block[-2].on_lock || block[-2].waker ||
		    turns_length_ns(turns, &block[-1], &block[-1], 0) > MAX_RETRY_NS)
			break;
		block[-2].waker = block->waker;
	}
}

static void switches(const struct step *step, const struct tracer_sched *sched)
{
	struct executor *executor = step->executor;
	uint64_t woken_ns = sub_or_zero(step->ts_ns, sched->off_cpu.run_queue_ns);
	struct turn *turn = turn_latest(&executor->turns);

	executor->blocked = sched->kind == TRACER_SCHED_BLOCKED;
	if (executor->blocked) {
		executor->blocked_ns = step->ts_ns;
		if (!executor->run)
			start_turn(step, executor,
				   (struct turn){ .from_ns = step->ts_ns, .kind = TURN_BLOCKED });
	} else if (sched->kind == TRACER_SCHED_RESUMED) {
		if (turn && turn->kind == TURN_BLOCKED) {
			end_block(&executor->turns, turn, sched);
			start_turn(step, executor, (struct turn){ .from_ns = woken_ns });
		}
		if (sched->waker.tid)
			executor->job_ns = woken_ns;
		executor->turns.run_queue_ns += sched->off_cpu.run_queue_ns;
	}
}

/* A thread was running before its first event, unless that is of its getting a CPU. */
static struct turn first_turn(const struct tracer_event *event)
{
	bool resumes =
		event->kind == TRACER_KIND_SCHED && event->sched->kind == TRACER_SCHED_RESUMED;

	return (struct turn){ .kind = resumes ? TURN_BLOCKED : TURN_BUSY };
}

struct tracked_span *async_track(struct async_tracker *tracker, struct store *store,
				 struct executor *executor, const struct tracer_event *event,
				 const char *name, uint32_t depth)
{
	const struct step step = { tracker, store, executor, event->ts_ns };
	struct tracked_span *span;

	if (!executor->turns.size && event->kind != TRACER_KIND_LIFECYCLE)
		start_turn(&step, executor, first_turn(event));
	if (event->kind == TRACER_KIND_SCHED)
		switches(&step, event->sched);
	if (!is_async_event(event))
		return NULL;
	if (event->kind == TRACER_KIND_SPAN_BEGIN)
		return begin(&step, event, name);
	if (event->kind == TRACER_KIND_SPAN_STATE) {
		span = find(tracker, event->thread->pid, event->span_state->id);
		if (span)
			change_state(&step, span, event->span_state, depth);
		return span;
	}
	span = find(tracker, event->thread->pid, event->span->async->id);
	if (span)
		end(&step, span, event->span);
	return span;
}

static void unlink_call(struct tracked_span *span)
{
	if (span->calls.le_prev)
		LIST_REMOVE(span, calls);
	span->calls.le_prev = NULL;
}

void async_forget(struct async_tracker *tracker, struct tracked_span *span)
{
	map_remove(&tracker->open, key_of(span->pid, span->id));
	unlink_call(span);
	put(tracker, span);
}

void async_retire(struct async_tracker *tracker, struct executor *executor)
{
	if (executor->run)
		executor->run->executor = NULL;
	while (!LIST_EMPTY(&executor->calls))
		unlink_call(LIST_FIRST(&executor->calls));
	turns_release(&executor->turns, &tracker->turn_bytes);
}

void async_tracker_release(struct async_tracker *tracker)
{
	map_for_each(&tracker->open, slot)
		put(tracker, slot->value);
	map_release(&tracker->open);
	histogram_release(&tracker->work_ns);
}
