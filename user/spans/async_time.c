// SPDX-License-Identifier: BSD-2-Clause
/* The sums of an async span, and what a run that is under way adds to them. */
#include "spans/async_time.h"

#include "base/counts.h"
#include "base/off_cpu.h"

static const struct tracer_off_cpu never_off_cpu;

static uint64_t total_ns(const struct tracer_off_cpu *off)
{
	return off->run_queue_ns + off->blocked_ns + off->unknown_ns;
}

static bool stayed_on_cpu(const struct async_span *async)
{
	const struct thread_spans *thread = async->run.thread;
	const struct span *entry = async_entry(async);

	return entry == span_stack_top(&thread->stack) && !entry->left_cpu && !entry->shared &&
	       thread->sched.traced && thread->sched.state == STATE_RUNNING;
}

/* The spans that are still open inside the run have not handed their time down to it yet. */
static struct tracer_off_cpu off_cpu_in_run(const struct async_span *async, uint64_t now_ns)
{
	const struct span_stack *stack = &async->run.thread->stack;
	const struct thread_sched *sched = &async->run.thread->sched;
	uint64_t ran_ns = sub_or_zero(now_ns, async->since_ns);
	struct tracer_off_cpu off = never_off_cpu;

	for (uint32_t depth = async->run.depth; depth < stack->depth; depth++)
		if (stack->spans[depth].left_cpu)
			off_cpu_add(&off, &stack->spans[depth].off_cpu);
	if (sched->state == STATE_PREEMPTED)
		off.run_queue_ns += sub_or_zero(now_ns, sched->since_ns);
	else if (sched->state != STATE_RUNNING)
		off.unknown_ns += sub_or_zero(now_ns, sched->since_ns);
	if (!sched->traced || async_entry(async)->shared || total_ns(&off) > ran_ns) {
		off = never_off_cpu;
		off.unknown_ns = ran_ns;
	}
	return off;
}

/* Adds to @sum what the run that is under way has tallied. */
static inline void tally_run(const struct async_span *async, uint64_t now_ns, struct span *sum)
{
	const struct thread_spans *thread = async->run.thread;
	const struct span *entry = async_entry(async);
	uint32_t unknown = thread->sched.state == STATE_UNKNOWN ? TALLIES_OF_SCHEDULER : 0;

	/* A thread that is still running reports its faults only with its next event. */
	if (thread->faults_unknown ||
	    (now_ns != thread->now_ns && thread->sched.state != STATE_BLOCKED &&
	     thread->sched.state != STATE_PREEMPTED))
		unknown |= 1U << TALLY_FAULTS;
	if (!thread->sched.traced || entry->shared)
		unknown = ~0U;
	if (unlikely(unknown))
		span_add_tally(sum, &(struct tally){ .unknown = unknown });
	for (; entry <= span_stack_top(&thread->stack); entry++)
		if (entry->has_tally)
			span_add_tally(sum, &entry->tally);
}

/* The time in the spans that were directly inside its runs. */
static inline uint64_t scopes_ns(const struct async_span *async, uint64_t now_ns)
{
	const struct span *inner, *top;
	uint64_t ns;

	if (async->state != TRACER_STATE_RUNNING)
		return async->span.children_ns;
	inner = async_entry(async);
	top = span_stack_top(&async->run.thread->stack);
	ns = inner->children_ns;
	if (inner < top && inner[1].loose)
		ns += (++inner)->children_ns;
	if (inner < top)
		ns += sub_or_zero(now_ns, inner[1].start_ns);
	return async->span.children_ns + min_u64(ns, sub_or_zero(now_ns, async->since_ns));
}

static void add_run(struct async_table *table, struct async_span *async, uint64_t now_ns)
{
	struct bytes kept = span_stack_fields(&async->run.thread->stack, async->run.depth);
	const struct span *entry = async_entry(async);
	struct span *sum = &async->span;

	if (!stayed_on_cpu(async)) {
		struct tracer_off_cpu off = off_cpu_in_run(async, now_ns);

		span_add_off_cpu(sum, &off);
	}
	tally_run(async, now_ns, sum);
	sum->children_ns = scopes_ns(async, now_ns);
	sum->flags |= entry->flags;
	if (bytes_left(&kept) && entry->shared)
		sum->flags |= TRACER_EVENT_CUT;
	else if (bytes_left(&kept))
		span_copy_fields(sum, &async->fields, kept, &table->used_bytes);
}

void async_add_state(struct async_table *table, struct async_span *async, uint64_t now_ns)
{
	if (async->state == TRACER_STATE_RUNNING)
		add_run(table, async, now_ns);
	async->disordered |= now_ns < async->since_ns;
	async->state_ns[async->state] += sub_or_zero(now_ns, async->since_ns);
	async->since_ns = max_u64(async->since_ns, now_ns);
}

void async_add_counts(struct async_span *async, bool whole)
{
	const struct span *entry = async_entry(async);
	struct span *sum = &async->span;

	sum->counted_end |= entry->counted_begin || entry->counted_end;
	if (!whole || !entry->counted_end || entry->shared)
		sum->reading.known = 0;
	else if (async->nr_runs == 1)
		sum->reading = entry->reading;
	else
		reading_add(&sum->reading, &entry->reading);
}

/* The time in which it had async children open, and no scope. */
static uint64_t async_children_ns(const struct async_span *async, uint64_t now_ns)
{
	const struct async_children *children = &async->children;

	if (!children->nr_open)
		return children->total_ns;
	return children->total_ns +
	       sub_or_zero(sub_or_zero(now_ns, children->since_ns),
			   sub_or_zero(scopes_ns(async, now_ns), children->scopes_ns));
}

void async_add_child(struct async_span *parent, struct async_span *child, uint64_t now_ns)
{
	child->parent_id = parent->id;
	child->parent_serial = parent->serial;
	if (parent->children.nr_open++)
		return;
	parent->children.since_ns = now_ns;
	parent->children.scopes_ns = scopes_ns(parent, now_ns);
}

void async_release_child(struct async_table *table, struct async_span *child, uint64_t now_ns)
{
	struct async_span *parent =
		child->parent_serial ? async_find(table, child->pid, child->parent_id) : NULL;

	if (parent && parent->serial == child->parent_serial) {
		if (parent->children.nr_open == 1)
			parent->children.total_ns = async_children_ns(parent, now_ns);
		parent->children.nr_open--;
	}
	child->parent_serial = 0;
}

static uint64_t time_in(const struct async_span *async, enum tracer_async_state state,
			uint64_t now_ns)
{
	return async->state_ns[state] + (async->state == state ? now_ns - async->since_ns : 0);
}

/* Being ready counts as time in the run queue, and waiting as blocked, so the figures add up. */
static void split_time(const struct async_span *async, uint64_t now_ns, struct async_figures *end)
{
	struct tracer_off_cpu *off = &end->off_cpu;

	end->async.running_ns = time_in(async, TRACER_STATE_RUNNING, now_ns);
	end->async.ready_ns = time_in(async, TRACER_STATE_READY, now_ns);
	end->async.waiting_ns = time_in(async, TRACER_STATE_WAITING, now_ns);
	*off = *(async->span.left_cpu ? &async->span.off_cpu : &never_off_cpu);
	if (async->state == TRACER_STATE_RUNNING && !stayed_on_cpu(async)) {
		struct tracer_off_cpu more = off_cpu_in_run(async, now_ns);

		off_cpu_add(off, &more);
	}
	off->run_queue_ns += end->async.ready_ns;
	off->blocked_ns += end->async.waiting_ns;
	off->blocked_by_ns[TRACER_WAIT_OTHER] += end->async.waiting_ns;
	off->unknown_ns += time_in(async, TRACER_STATE_UNKNOWN, now_ns);
	end->span.on_cpu_ns = end->span.dur_ns - total_ns(off);
}

static void keep_counters(const struct tallied *tallied, struct async_span *async, uint64_t now_ns)
{
	bool running = async->state == TRACER_STATE_RUNNING, has_readings = async->span.counted_end;
	struct async_figures *end = &async->end;
	struct span sum;

	if (has_readings) {
		end->counts = async->span.reading;
		end->counts.known = running ? 0 : end->counts.known;
		end->span.counters = end->counts.values;
		end->span.counters_known = end->counts.known;
	}
	if (!tallied->counters || !async->nr_runs)
		return;
	sum.has_tally = false;
	if (async->span.has_tally)
		span_add_tally(&sum, &async->span.tally);
	if (running)
		tally_run(async, now_ns, &sum);
	/* It may have run in that time. */
	if (time_in(async, TRACER_STATE_UNKNOWN, now_ns))
		span_add_tally(&sum, &(struct tally){ .unknown = ~0U });
	if (!sum.has_tally && !has_readings) {
		end->span.counters = zero_counts;
		end->span.counters_known = tallied->counters;
		return;
	}
	tallied_put(tallied, sum.has_tally ? &sum.tally : &(struct tally){ 0 }, &end->counts,
		    has_readings);
	end->span.counters = end->counts.values;
	end->span.counters_known = end->counts.known;
}

void async_keep_end(const struct tallied *tallied, struct async_span *async, uint64_t now_ns)
{
	bool disordered = async->disordered || now_ns < async->since_ns;
	uint64_t dur_ns = sub_or_zero(now_ns, async->span.start_ns);
	struct async_figures *end = &async->end;

	async->may_have_ended = true;
	end->span.dur_ns = dur_ns;
	end->span.self_ns =
		sub_or_zero(dur_ns, scopes_ns(async, now_ns) + async_children_ns(async, now_ns));
	end->span.on_cpu_ns = end->span.counters_known = 0;
	end->span.counters = NULL;
	end->async = (struct tracer_async){ .nr_runs = async->nr_runs };
	keep_counters(tallied, async, now_ns);
	if (disordered) {
		end->off_cpu = (struct tracer_off_cpu){ .unknown_ns = dur_ns };
		end->span.counters_known = 0;
	} else {
		split_time(async, now_ns, end);
	}
}
