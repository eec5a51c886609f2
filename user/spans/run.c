// SPDX-License-Identifier: BSD-2-Clause
/* Putting runs on a stack, and taking them off at any depth. */
#include "spans/run.h"

static void attach(struct thread_spans *thread, struct span *entry)
{
	struct span_stack *stack = &thread->stack;

	stack->path[stack->depth - 1] = entry->name->id;
	stack->nr_runs++;
	if (entry->loose)
		stack->loose = entry->async;
	if (entry->async)
		entry->async->run.depth = stack->depth - 1;
}

void run_start(struct thread_spans *thread, struct async_span *async, const struct site *site)
{
	struct span *entry = span_stack_push(&thread->stack, site, thread->now_ns);

	entry->name = async->span.name;
	entry->pair_key = RUN_PAIR_KEY;
	entry->on_fibre = thread->crossing.on_fibre;
	entry->loose = site->descriptor.kind == SITE_ASYNC_STEPS;
	entry->async_id = async->id;
	entry->async = async;
	async->state = TRACER_STATE_RUNNING;
	async->run = (struct async_run){ .thread = thread };
	async->tid = thread->public.tid;
	async->nr_runs++;
	attach(thread, entry);
}

/* Moves the entries above @depth down over it. */
static void close_gap(struct span_stack *stack, uint32_t depth)
{
	uint32_t at = stack->spans[depth].fields_at, bytes = stack->spans[depth + 1].fields_at - at;

	if (!depth) {
		stack->outlasted = stack->spans[0].name;
		stack->outlasting_start_ns = stack->spans[1].start_ns;
	}
	if (bytes)
		memmove(stack->fields.data + at, stack->fields.data + at + bytes,
			stack->fields.size - at - bytes);
	stack->fields.size -= bytes;
	for (; depth + 1 < stack->depth; depth++) {
		struct span *span = &stack->spans[depth];

		*span = span[1];
		span->fields_at -= bytes;
		stack->path[depth] = stack->path[depth + 1];
		if (span_is_run(span) && span->async)
			span->async->run.depth = depth;
	}
}

static void take_out(struct span_stack *stack, uint32_t depth, uint64_t child_ns)
{
	struct span *entry = &stack->spans[depth];

	stack->nr_runs--;
	if (entry->loose)
		stack->loose = NULL;
	if (depth)
		span_hand_down(entry, child_ns);
	if (entry == span_stack_top(stack))
		stack->fields.size = entry->fields_at;
	else
		close_gap(stack, depth);
	stack->depth--;
}

void run_remove(struct span_stack *stack, uint32_t depth, uint64_t now_ns)
{
	const struct span *entry = &stack->spans[depth];
	/* One that is still open inside will hand down all of its own time. */
	uint64_t until_ns = depth + 1 < stack->depth ? entry[1].start_ns : now_ns;

	take_out(stack, depth,
		 entry->loose ? entry->children_ns : sub_or_zero(until_ns, entry->start_ns));
}

void run_leave_for(struct async_table *table, struct async_span *async,
		   enum tracer_async_state state, uint64_t now_ns)
{
	async_add_state(table, async, now_ns);
	if (async->state == TRACER_STATE_RUNNING) {
		struct span *entry = async_entry(async);

		async_add_counts(async, true);
		entry->async = NULL;
		if (entry->loose)
			run_remove(&async->run.thread->stack, async->run.depth, now_ns);
	}
	async->state = state;
	async->waiting_for = TRACER_WAITING_FOR_UNKNOWN;
	async->woken = false;
}

struct async_span *run_lose(struct span_stack *stack)
{
	const struct span *entry = span_stack_top(stack);
	struct async_span *async = entry->async;

	if (async) {
		async_add_counts(async, false);
		async->span.children_ns += entry->children_ns;
		if (stack->fields.size > entry->fields_at)
			async->span.flags |= TRACER_EVENT_CUT;
		/* Its thread left it at some time since the run began. */
		async->state = TRACER_STATE_UNKNOWN;
	}
	take_out(stack, stack->depth - 1, entry->children_ns);
	return async;
}

void run_lift(struct async_table *table, struct thread_spans *thread, struct span *lifted)
{
	*lifted = *span_stack_top(&thread->stack);
	if (lifted->async)
		async_add_state(table, lifted->async, thread->now_ns);
	run_remove(&thread->stack, thread->stack.depth - 1, thread->now_ns);
}

void run_put_back(struct thread_spans *thread, const struct span *lifted)
{
	struct span *entry = &thread->stack.spans[thread->stack.depth++];

	*entry = *lifted;
	entry->start_ns = thread->now_ns;
	entry->children_ns = 0;
	entry->left_cpu = entry->has_tally = false;
	entry->fields_at = (uint32_t)thread->stack.fields.size;
	attach(thread, entry);
}

struct span *run_find(const struct span_stack *stack, uint32_t depth, uint64_t id)
{
	while (stack->nr_runs && depth--)
		if (span_is_run(&stack->spans[depth]) &&
		    (!id || stack->spans[depth].async_id == id))
			return &stack->spans[depth];
	return NULL;
}

/* Goes on from @size names with the entries from @from to before @to. */
static uint32_t add_entries(const struct span_stack *stack, uint32_t from, uint32_t to,
			    uint32_t *path, uint32_t size, uint32_t most)
{
	for (uint32_t i = from; i < to && size < most; i++)
		if (!stack->spans[i].loose || i == from)
			path[size++] = stack->path[i];
	return size;
}

static uint32_t path_through(const struct span_stack *stack, const struct span *run, uint32_t to,
			     uint32_t *path, uint32_t most)
{
	uint32_t size = run->async ? (uint32_t)min_u64(run->async->depth, most) : 0;

	for (uint32_t i = 0; i < size; i++)
		path[i] = run->async->path[i];
	return add_entries(stack, (uint32_t)(run - stack->spans), to, path, size, most);
}

uint32_t run_path_of_child(const struct span_stack *stack, const struct span *run,
			   const struct interned *name, uint32_t *path, uint32_t most)
{
	uint32_t depth = (uint32_t)(run - stack->spans);

	/* Where each begins the next, as on a connection, they do not get ever deeper. */
	if (run->name == name)
		return path_through(stack, run, depth, path, most);
	return path_through(stack, run, run->loose && depth ? depth + 1 : stack->depth, path, most);
}

uint32_t run_path_of_ending(const struct span_stack *stack, const struct tracer_span *span,
			    uint32_t *path, uint32_t most)
{
	const struct span *run = run_find(stack, span->depth, 0);
	uint32_t size = 0;

	if (run && run->loose && run != stack->spans)
		run = run_find(stack, (uint32_t)(run - stack->spans), 0);
	if (run)
		return path_through(stack, run, span->depth, path, most);
	if (stack->outlasted && stack->spans->start_ns == stack->outlasting_start_ns)
		path[size++] = stack->outlasted->id;
	return add_entries(stack, 0, span->depth, path, size, most);
}
