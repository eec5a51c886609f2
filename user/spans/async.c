// SPDX-License-Identifier: BSD-2-Clause
/* Keeping async spans by id, and adding up their states and their runs. */
#include "spans/async.h"

#include <stdlib.h>

#include "base/off_cpu.h"

/* Two spans whose keys collide cannot be open together: the older is given up. */
static uint64_t key_of(pid_t pid, uint64_t id)
{
	return id ^ (uint64_t)pid * 0xff51afd7ed558ccdULL;
}

struct async_span *async_find(const struct async_table *table, pid_t pid, uint64_t id)
{
	struct async_span *async = map_get(&table->by_key, key_of(pid, id));

	return async && async->pid == pid && async->verdict == TRACER_SPAN_OPEN ? async : NULL;
}

struct async_span *async_in_the_way(const struct async_table *table, pid_t pid, uint64_t id)
{
	if (table->used_bytes > SPANS_MAX_BYTES && !TAILQ_EMPTY(&table->open))
		return TAILQ_FIRST(&table->open);
	return map_get(&table->by_key, key_of(pid, id));
}

struct async_span *async_open(struct async_table *table, pid_t pid, uint64_t id,
			      const struct site *site, uint64_t now_ns)
{
	struct async_span *async = calloc(1, sizeof(*async));

	if (!async || map_put(&table->by_key, key_of(pid, id), async)) {
		free(async);
		return NULL;
	}
	span_init(&async->span, site, now_ns);
	async->pid = pid;
	async->id = id;
	async->verdict = TRACER_SPAN_OPEN;
	async->since_ns = now_ns;
	TAILQ_INSERT_TAIL(&table->open, async, link);
	table->used_bytes += sizeof(*async);
	return async;
}

void async_close(struct async_table *table, struct async_span *async)
{
	struct async_list *list =
		async->verdict == TRACER_SPAN_OPEN ? &table->open : &table->doomed;

	TAILQ_REMOVE(list, async, link);
	map_remove(&table->by_key, key_of(async->pid, async->id));
	table->used_bytes -= sizeof(*async) + async->fields.capacity;
	buffer_release(&async->fields);
	free(async);
}

/* They are all chosen at once, or each would take a walk past those that stay. */
struct async_span *async_next_doomed(struct async_table *table, pid_t pid,
				     const struct interned *name, enum tracer_span_status verdict)
{
	struct async_span *async = TAILQ_FIRST(&table->open), *next;

	if (!TAILQ_EMPTY(&table->doomed))
		return TAILQ_FIRST(&table->doomed);
	for (; async; async = next) {
		next = TAILQ_NEXT(async, link);
		if ((pid && async->pid != pid) || (name && async->span.name != name))
			continue;
		TAILQ_REMOVE(&table->open, async, link);
		TAILQ_INSERT_TAIL(&table->doomed, async, link);
		async->verdict = verdict;
	}
	return TAILQ_FIRST(&table->doomed);
}

static uint64_t total_ns(const struct tracer_off_cpu *off)
{
	return off->run_queue_ns + off->blocked_ns + off->unknown_ns;
}

/* The spans that are still open inside the run have not handed their time down to it yet. */
static struct tracer_off_cpu off_cpu_in_run(const struct async_run *run, uint64_t now_ns,
					    uint64_t ran_ns)
{
	const struct span_stack *stack = run->stack;
	struct tracer_off_cpu off = { 0 };

	for (uint32_t depth = run->depth; depth < stack->depth; depth++)
		if (stack->spans[depth].left_cpu)
			off_cpu_add(&off, &stack->spans[depth].off_cpu);
	if (run->sched->state != STATE_RUNNING)
		off.unknown_ns += sub_or_zero(now_ns, run->sched->since_ns);
	if (!run->sched->traced || stack->spans[run->depth].shared || total_ns(&off) > ran_ns)
		return (struct tracer_off_cpu){ .unknown_ns = ran_ns };
	return off;
}

/* With @alone, the run is known to have been this span's from start to end. */
static void add_counts_and_fields(struct async_table *table, struct async_span *async, bool alone)
{
	static const struct counter_reading unknown;
	const struct span *entry = &async->run.stack->spans[async->run.depth];
	struct bytes kept = span_stack_fields(async->run.stack, async->run.depth);
	struct span *sum = &async->span;

	if (async->nr_runs == 1)
		sum->reading.known = UINT32_MAX;
	sum->counted_end |= entry->counted_begin || entry->counted_end;
	reading_add(&sum->reading, entry->counted_end && alone ? &entry->reading : &unknown);
	sum->flags |= entry->flags;
	if (alone)
		span_copy_fields(sum, &async->fields, kept, &table->used_bytes);
	else if (bytes_left(&kept))
		sum->flags |= TRACER_EVENT_CUT;
}

static void add_run(struct async_table *table, struct async_span *async, uint64_t now_ns)
{
	const struct async_run *run = &async->run;
	const struct span *entry = &run->stack->spans[run->depth];
	uint64_t ran_ns = sub_or_zero(now_ns, async->since_ns), children_ns = entry->children_ns;
	struct tracer_off_cpu off = off_cpu_in_run(run, now_ns, ran_ns);

	if (run->depth + 1 < run->stack->depth)
		children_ns += sub_or_zero(now_ns, entry[1].start_ns);
	async->span.children_ns += min_u64(children_ns, ran_ns);
	span_add_off_cpu(&async->span, &off);
	add_counts_and_fields(table, async, !entry->shared);
}

static void enter(struct async_table *table, struct async_span *async, enum async_state state,
		  uint64_t now_ns)
{
	if (async->state == ASYNC_RUNNING)
		add_run(table, async, now_ns);
	async->disordered |= now_ns < async->since_ns;
	async->state_ns[async->state] += sub_or_zero(now_ns, async->since_ns);
	async->since_ns = max_u64(async->since_ns, now_ns);
	async->state = state;
	async->woken = false;
}

void async_make_ready(struct async_table *table, struct async_span *async, uint64_t now_ns)
{
	if (async->state != ASYNC_RUNNING)
		enter(table, async, ASYNC_READY, now_ns);
	else if (now_ns < async->since_ns)
		async->disordered = true;
	else
		async->woken = true;
}

void async_start_run(struct async_table *table, struct async_span *async, struct span_stack *stack,
		     const struct thread_sched *sched, uint64_t now_ns)
{
	enter(table, async, ASYNC_RUNNING, now_ns);
	async->run = (struct async_run){ stack, sched, stack->depth - 1, 0 };
	async->nr_runs++;
}

void async_suspend(struct async_table *table, struct async_span *async, uint64_t now_ns)
{
	enter(table, async, async->woken ? ASYNC_READY : ASYNC_WAITING, now_ns);
}

void async_lose_run(struct async_table *table, pid_t pid, const struct span_stack *stack,
		    uint32_t depth)
{
	const struct span *entry = &stack->spans[depth];
	struct async_span *async =
		span_is_run(entry) ? async_find(table, pid, entry->async_id) : NULL;

	if (!async_runs_on(async, stack) || async->run.depth != depth)
		return;
	/* Its thread left it at some time since the run began. */
	async->state = ASYNC_UNKNOWN;
	async->span.children_ns += entry->children_ns;
	add_counts_and_fields(table, async, false);
}

void async_stop(struct async_table *table, struct async_span *async, uint64_t now_ns)
{
	enter(table, async, ASYNC_UNKNOWN, now_ns);
}

void async_add_figures(const struct async_span *async, struct async_figures *figures,
		       struct tracer_off_cpu *off_cpu)
{
	struct tracer_span *span = &figures->span;

	span->self_ns = sub_or_zero(span->dur_ns, async->span.children_ns);
	figures->async.nr_runs = async->nr_runs;
	if (async->span.counted_end) {
		span->counters = async->span.reading.values;
		span->counters_known = async->disordered ? 0 : async->span.reading.known;
	}
	if (async->disordered)
		return;
	figures->async.running_ns = async->state_ns[ASYNC_RUNNING];
	figures->async.ready_ns = async->state_ns[ASYNC_READY];
	figures->async.waiting_ns = async->state_ns[ASYNC_WAITING];
	*off_cpu = async->span.off_cpu;
	off_cpu->run_queue_ns += figures->async.ready_ns;
	off_cpu->blocked_ns += figures->async.waiting_ns;
	off_cpu->blocked_by_ns[TRACER_WAIT_OTHER] += figures->async.waiting_ns;
	off_cpu->unknown_ns += async->state_ns[ASYNC_UNKNOWN];
	span->on_cpu_ns = span->dur_ns - total_ns(off_cpu);
}

void async_table_init(struct async_table *table)
{
	*table = (struct async_table){ 0 };
	TAILQ_INIT(&table->open);
	TAILQ_INIT(&table->doomed);
}

void async_table_release(struct async_table *table)
{
	map_for_each(&table->by_key, slot) {
		struct async_span *async = slot->value;

		buffer_release(&async->fields);
		free(async);
	}
	map_release(&table->by_key);
}
