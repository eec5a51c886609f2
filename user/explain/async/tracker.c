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
	struct executor *executor;
	uint64_t ts_ns;
};

static void put(struct async_tracker *tracker, struct tracked_span *span)
{
	struct span_past *past = &span->past;

	if (--span->refs)
		return;
	LIST_INSERT_HEAD(&tracker->unused, span, link);
	if (tracker->keeps != ASYNC_KEEP_PIECES)
		return;
	for (size_t i = 0; i < past->nr_children; i++) {
		tracker->piece_bytes -= sizeof(*span);
		put(tracker, past->children[i]);
	}
	tracker->piece_bytes -= past->pieces_capacity * sizeof(*past->pieces);
	free(past->children);
	free(past->pieces);
	*past = (struct span_past){ 0 };
}

/* A request is heard of after it began, so even the first one needs a little of the past. */
static void add_turn(struct async_tracker *tracker, struct executor *executor, enum turn_kind kind,
		     uint64_t from_ns, uint64_t serial)
{
	struct turn *turn =
		turns_add(&executor->turns, from_ns, tracker->needed_from_ns, &tracker->turn_bytes);

	if (!turn) {
		tracker->store->out_of_memory = true;
		return;
	}
	turn->kind = kind;
	turn->span = serial;
}

/* A thread was running before its first event, unless that is of its getting a CPU. */
static inline void start_turn(struct async_tracker *tracker, struct executor *executor,
			      enum turn_kind kind, uint64_t from_ns, uint64_t serial)
{
	if (tracker->keeps == ASYNC_KEEP_SUMS)
		return;
	if (!executor->turns.size && from_ns)
		add_turn(tracker, executor, TURN_BUSY, 0, 0);
	add_turn(tracker, executor, kind, from_ns, serial);
}

static inline void end_run(struct async_tracker *tracker, struct tracked_span *span, uint64_t ts_ns)
{
	struct executor *executor = span->executor;

	if (!executor)
		return;
	span->work_ns += sub_or_zero(sub_or_zero(ts_ns, executor->run_ns),
				     executor->turns.run_queue_ns - executor->run_queue_ns);
	span->executor = NULL;
	executor->run = NULL;
	executor->job_ns = executor->run_ns = ts_ns;
	start_turn(tracker, executor, executor->blocked ? TURN_BLOCKED : TURN_BUSY, ts_ns, 0);
}

static inline void start_run(const struct step *step, struct tracked_span *span)
{
	struct executor *executor = step->executor;
	bool replies =
		span->role == ASYNC_REQUEST && span->has_run && span->now.state != TIME_READY;

	span->has_run = true;
	if (span->role == ASYNC_CALL || executor->run)
		return;
	span->tells_of_thread |= !(replies ? executor->has_replied : executor->is_loop);
	executor->is_loop |= !replies;
	executor->has_replied |= replies;
	if (!executor->is_loop) {
		span->work_ns +=
			sub_or_zero(step->ts_ns, max_u64(executor->job_ns, span->now.from_ns));
		span->sampled |=
			executor->sampled_ns > max_u64(executor->run_ns, span->now.from_ns);
	}
	span->executor = executor;
	executor->run = executor->last_run = span;
	executor->run_ns = step->ts_ns;
	executor->run_queue_ns = executor->turns.run_queue_ns;
	start_turn(step->tracker, executor, TURN_RUN, step->ts_ns, span->serial);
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
static void thin_pieces(struct span_past *past)
{
	size_t count = 0, to_drop = past->nr_pieces / 2;
	uint64_t lengths[MAX_PIECES];

	for (size_t i = 0; i < past->nr_pieces; i++)
		lengths[i] = length_of(&past->pieces[i]);
	qsort(lengths, past->nr_pieces, sizeof(*lengths), by_length);
	for (size_t i = 0; i < past->nr_pieces; i++) {
		const struct piece *piece = &past->pieces[i];

		if (i - count < to_drop && length_of(piece) <= lengths[to_drop - 1])
			past->left_out_ns[piece->state] += length_of(piece);
		else
			past->pieces[count++] = *piece;
	}
	past->nr_pieces = count;
}

static void keep_piece(const struct step *step, struct tracked_span *span)
{
	struct async_tracker *tracker = step->tracker;
	struct span_past *past = &span->past;
	size_t before = past->pieces_capacity;
	struct piece *kept;

	if (past->nr_pieces == MAX_PIECES ||
	    (past->nr_pieces >= MIN_PIECES && tracker->piece_bytes > MAX_PIECE_BYTES))
		thin_pieces(past);
	kept = store_push(tracker->store, past->pieces, past->nr_pieces, past->pieces_capacity);
	if (!kept)
		return;
	*kept = span->now;
	if (kept->state != TIME_ON_CPU && kept->to_ns == step->ts_ns) {
		kept->tid = step->executor->tid;
		kept->thread = step->executor->serial;
	}
	tracker->piece_bytes += (past->pieces_capacity - before) * sizeof(*kept);
}

/* A thread that waits for a peer loses nothing for lack of a CPU. */
static inline void sum_piece(const struct step *step, struct tracked_span *span)
{
	const struct piece *piece = &span->now;
	const struct executor *executor =
		piece->state == TIME_ON_CPU ? span->executor : step->executor;

	if (executor && (piece->state == TIME_ON_CPU || piece->state == TIME_READY ||
			 (piece->state == TIME_WAITING && !span->has_children)))
		span->cpu_wait_ns += turns_cpu_wait_ns(&executor->turns, piece->from_ns) -
				     turns_cpu_wait_ns(&executor->turns, piece->to_ns);
	if (piece->state == TIME_WAITING)
		span->sampled |= step->tracker->helper_sampled_ns > piece->from_ns;
}

static inline void enter(const struct step *step, struct tracked_span *span,
			 enum time_category state, uint64_t from_ns, uint32_t depth)
{
	struct piece *now = &span->now;
	bool runs = state == TIME_ON_CPU;

	now->to_ns = max_u64(from_ns, now->from_ns);
	if (length_of(now) && step->tracker->keeps == ASYNC_KEEP_SUMS)
		sum_piece(step, span);
	else if (length_of(now) && step->tracker->keeps == ASYNC_KEEP_PIECES)
		keep_piece(step, span);
	if (now->state == TIME_ON_CPU)
		end_run(step->tracker, span, now->to_ns);
	if (runs)
		start_run(step, span);
	now->from_ns = now->to_ns;
	now->state = state;
	now->tid = runs ? step->executor->tid : 0;
	now->thread = runs ? step->executor->serial : 0;
	now->depth = depth;
	now->unread = state == TIME_READY && span->role == ASYNC_REQUEST && !span->has_run;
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

void async_change(struct async_tracker *tracker, struct executor *executor,
		  struct tracked_span *span, const struct tracer_event *event, uint32_t depth)
{
	const struct step step = { tracker, executor, event->ts_ns };
	const struct tracer_span_state *told = event->span_state;
	enum time_category state = TIME_UNKNOWN;

	if (told->state == TRACER_STATE_RUNNING)
		state = TIME_ON_CPU;
	else if (told->state == TRACER_STATE_READY)
		state = TIME_READY;
	else if (told->state == TRACER_STATE_WAITING)
		state = waiting_state(span, told->waiting_for);
	if (state == TIME_ON_CPU || state != span->now.state)
		enter(&step, span, state, told->since_ns, depth);
}

static void adopt(struct async_tracker *tracker, struct tracked_span *parent,
		  struct tracked_span *child)
{
	struct span_past *past = &parent->past;
	struct tracked_span **slot;

	parent->has_children = true;
	child->parent = parent->serial;
	child->parent_name = parent->name;
	if (tracker->keeps != ASYNC_KEEP_PIECES || past->nr_children == MAX_CHILDREN ||
	    past->depth == MAX_CHILD_DEPTH || tracker->piece_bytes > MAX_PIECE_BYTES)
		return;
	slot = store_push(tracker->store, past->children, past->nr_children,
			  past->children_capacity);
	if (!slot)
		return;
	*slot = child;
	child->refs++;
	child->past.depth = past->depth + 1;
	tracker->piece_bytes += sizeof(*child);
}

static enum async_role role_of(struct async_tracker *tracker, const char *name)
{
	if (name != tracker->last_name)
		tracker->last_role = !strcmp(name, TAIL_SOCKET_REQUEST) ? ASYNC_REQUEST
				     : !strcmp(name, TAIL_SOCKET_CALL)	? ASYNC_CALL
									: ASYNC_OF_PROGRAM;
	tracker->last_name = name;
	return tracker->last_role;
}

/* Its past is zeroed. */
static struct tracked_span *take_unused(struct async_tracker *tracker)
{
	struct tracked_span *span = LIST_FIRST(&tracker->unused);

	if (!span)
		return calloc(1, sizeof(*span));
	LIST_REMOVE(span, link);
	return span;
}

struct tracked_span *async_begin(struct async_tracker *tracker, struct executor *executor,
				 const struct async_span *open, const char *name, uint64_t serial)
{
	struct tracked_span *parent = async_lookup(tracker, open->pid, open->parent_id);
	struct tracked_span *span = take_unused(tracker);

	if (!span || map_put(&tracker->open, async_key(open->pid, open->id), span)) {
		if (span)
			LIST_INSERT_HEAD(&tracker->unused, span, link);
		tracker->store->out_of_memory = true;
		return NULL;
	}
	tracker->needed_from_ns = min_u64(tracker->needed_from_ns, open->span.start_ns);
	/* Member by member, since zeroing it whole takes longer than all the rest. */
	span->serial = serial;
	span->id = open->id;
	span->pid = open->pid;
	span->role = role_of(tracker, name);
	span->name = name;
	span->start_ns = open->span.start_ns;
	span->end_ns = span->work_ns = span->cpu_wait_ns = span->parent = 0;
	span->parent_name = NULL;
	span->refs = 1;
	span->has_run = span->has_children = span->sampled = span->tells_of_thread = false;
	span->now = (struct piece){ .from_ns = span->start_ns,
				    .state = waiting_state(span, TRACER_WAITING_FOR_UNKNOWN) };
	span->executor = NULL;
	span->link.le_prev = NULL;
	if (span->role == ASYNC_CALL)
		LIST_INSERT_HEAD(&executor->calls, span, link);
	if (parent)
		adopt(tracker, parent, span);
	if (!executor->turns.size)
		start_turn(tracker, executor, TURN_BUSY, 0, 0);
	return span;
}

void async_end(struct async_tracker *tracker, struct executor *executor, struct tracked_span *span,
	       const struct tracer_event *event)
{
	const struct step step = { tracker, executor, event->ts_ns };
	const struct tracer_span *ended = event->span;
	uint64_t end_ns = ended->start_ns + ended->dur_ns;
	bool complete = ended->status == TRACER_SPAN_COMPLETE;
	struct tracked_span *parent;

	span->end_ns = max_u64(end_ns, 1);
	/* The last write is a run too, if only for an instant. */
	if (complete && span->role == ASYNC_REQUEST && span->end_ns == event->ts_ns &&
	    span->executor != executor)
		enter(&step, span, TIME_ON_CPU, end_ns, 0);
	enter(&step, span, TIME_WAITING, end_ns, 0);
	if (tracker->keeps != ASYNC_KEEP_SUMS)
		return;
	parent = span->sampled ? async_lookup(tracker, span->pid, ended->async->parent_id) : NULL;
	if (parent)
		parent->sampled = true;
	if (complete && span->role != ASYNC_CALL && histogram_add(&tracker->work_ns, span->work_ns))
		tracker->store->out_of_memory = true;
}

uint64_t async_long_turn_ns(const struct async_tracker *tracker)
{
	if (tracker->work_ns.count < TAIL_MIN_INSTANCES)
		return MIN_LONG_TURN_NS;
	return max_u64(LONG_TURN_FACTOR * histogram_quantile(&tracker->work_ns, 0.5),
		       MIN_LONG_TURN_NS);
}

/* Whoever ends a wait on a lock also accounts for the tries just before it that timed out. */
static void end_block(const struct turns *turns, struct turn *block,
		      const struct tracer_sched *sched)
{
	block->waker = sched->waker.tid;
	block->on_lock = sched->wait == TRACER_WAIT_FUTEX;
	for (; block->waker && block->on_lock && block - turns->items >= 2; block -= 2) {
		if (block[-1].kind != TURN_BUSY || !block[-2].on_lock || block[-2].waker ||
		    turns_length_ns(turns, &block[-1], &block[-1], 0) > MAX_RETRY_NS)
			break;
		block[-2].waker = block->waker;
	}
}

void async_switch(struct async_tracker *tracker, struct executor *executor,
		  const struct tracer_event *event)
{
	const struct tracer_sched *sched = event->sched;
	uint64_t woken_ns = sub_or_zero(event->ts_ns, sched->off_cpu.run_queue_ns);
	bool resumes = sched->kind == TRACER_SCHED_RESUMED;
	struct turn *turn;

	if (!executor->turns.size)
		start_turn(tracker, executor, resumes ? TURN_BLOCKED : TURN_BUSY, 0, 0);
	executor->blocked = sched->kind == TRACER_SCHED_BLOCKED;
	if (executor->blocked && !executor->run)
		start_turn(tracker, executor, TURN_BLOCKED, event->ts_ns, 0);
	if (!resumes)
		return;
	turn = turn_latest(&executor->turns);
	if (turn && turn->kind == TURN_BLOCKED) {
		end_block(&executor->turns, turn, sched);
		turn->on_gil = tracker->keeps == ASYNC_KEEP_PIECES && waits_for_gil(sched);
		start_turn(tracker, executor, TURN_BUSY, woken_ns, 0);
	} else if (tracker->keeps == ASYNC_KEEP_SUMS && woken_ns < event->ts_ns) {
		add_turn(tracker, executor, TURN_BUSY, woken_ns, 0);
	}
	if (sched->waker.tid)
		executor->job_ns = woken_ns;
	executor->turns.run_queue_ns += sched->off_cpu.run_queue_ns;
}

/* A run may end at its last sample. A thread that runs no span may work for any that waits. */
void async_sample(struct async_tracker *tracker, struct executor *executor, uint64_t ts_ns)
{
	executor->sampled_ns = ts_ns;
	if (executor->last_run && (executor->run || executor->run_ns == ts_ns))
		executor->last_run->sampled = true;
	else if (!executor->is_loop && !executor->has_replied)
		tracker->helper_sampled_ns = ts_ns;
}

/* It was running other spans until then, so a turn that goes on from there is no longer than that.
 */
void async_note_sieved(struct async_tracker *tracker, struct executor *executor, uint64_t ts_ns)
{
	const struct turn *turn = turn_latest(&executor->turns);

	executor->sieved_ns = ts_ns;
	if (executor->run || executor->blocked || (turn && turn->from_ns >= ts_ns))
		return;
	executor->job_ns = executor->run_ns = ts_ns;
	start_turn(tracker, executor, TURN_RUN, ts_ns, 0);
	start_turn(tracker, executor, TURN_BUSY, ts_ns, 0);
}

static void unlink_call(struct tracked_span *span)
{
	if (span->link.le_prev)
		LIST_REMOVE(span, link);
	span->link.le_prev = NULL;
}

void async_forget(struct async_tracker *tracker, struct tracked_span *span)
{
	map_remove(&tracker->open, async_key(span->pid, span->id));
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
	for (struct tracked_span *span = LIST_FIRST(&tracker->unused), *next; span; span = next) {
		next = LIST_NEXT(span, link);
		free(span);
	}
	histogram_release(&tracker->work_ns);
}
