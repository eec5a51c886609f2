// SPDX-License-Identifier: BSD-2-Clause
/* Pairing async spans by id, and putting their runs on the threads' stacks. */
#include "spans/async_pairing.h"

bool async_event_get(const struct site *site, struct bytes payload, struct async_event *event)
{
	struct tracer_field id = { 0 };

	value_get(&payload, &id);
	*event = (struct async_event){ site, id.u64, payload };
	return id.type == TRACER_FIELD_U64 || id.type == TRACER_FIELD_I64;
}

static void deliver(struct spans *spans, const struct thread_spans *thread,
		    const struct async_span *async, enum tracer_span_status status)
{
	const struct span *open = &async->span;
	enum tracer_event_kind kind =
		status == TRACER_SPAN_OPEN ? TRACER_KIND_SPAN_BEGIN : TRACER_KIND_SPAN_END;
	struct tracer_event event = spans_make_event(spans, thread, kind, open->name);
	struct tracer_off_cpu off_cpu = { .unknown_ns =
						  sub_or_zero(thread->now_ns, open->start_ns) };
	struct async_figures figures = {
		.span = { .status = status,
			  .parent_name_id = TRACER_NO_NAME,
			  .start_ns = open->start_ns,
			  .dur_ns = off_cpu.unknown_ns,
			  .off_cpu = &off_cpu,
			  .async = &figures.async },
		.async = { .id = async->id, .parent_id = async->parent_id },
	};

	if (status == TRACER_SPAN_COMPLETE)
		async_add_figures(async, &figures, &off_cpu);
	event.flags |= open->flags;
	event.site = &open->site->public;
	event.span = &figures.span;
	if (async->fields.size)
		spans_add_fields(spans, open, bytes_of(async->fields.data, async->fields.size),
				 &event);
	spans->dispatch->consumed++;
	dispatch_to_all(spans->dispatch, &event);
}

static void end_as(struct spans *spans, const struct thread_spans *thread, struct async_span *async,
		   enum tracer_span_status status)
{
	deliver(spans, thread, async, status);
	async_close(&spans->async, async);
}

static void keep_fields(struct spans *spans, struct async_span *async,
			const struct async_event *event)
{
	if (event->site->descriptor.nr_fields > event->site->first_field)
		span_keep_fields(&async->span, &async->fields, event->site, &event->fields,
				 &spans->async.used_bytes);
}

/* The innermost run of span @id, or with 0 of any. */
static struct span *find_run(const struct span_stack *stack, uint64_t id)
{
	for (uint32_t depth = stack->depth; depth--;)
		if (span_is_run(&stack->spans[depth]) &&
		    (!id || stack->spans[depth].async_id == id))
			return &stack->spans[depth];
	return NULL;
}

static enum step_result begin(struct spans *spans, struct thread_spans *thread,
			      const struct async_event *event)
{
	struct async_span *async = async_in_the_way(&spans->async, thread->public.pid, event->id);
	const struct span *parent = find_run(&thread->stack, 0);

	if (async) {
		end_as(spans, thread, async, TRACER_SPAN_ABANDONED);
		return STEP_AGAIN;
	}
	async = async_open(&spans->async, thread->public.pid, event->id, event->site,
			   thread->now_ns);
	if (!async)
		return STEP_NO_ROOM;
	async->parent_id = parent ? parent->async_id : 0;
	keep_fields(spans, async, event);
	deliver(spans, thread, async, TRACER_SPAN_OPEN);
	return STEP_DONE;
}

static void end_without_begin(struct spans *spans, const struct thread_spans *thread,
			      const struct async_event *event)
{
	struct async_span lone = { .pid = thread->public.pid, .id = event->id };

	span_init(&lone.span, event->site, thread->now_ns);
	keep_fields(spans, &lone, event);
	deliver(spans, thread, &lone, TRACER_SPAN_NO_BEGIN);
	spans->async.used_bytes -= lone.fields.capacity;
	buffer_release(&lone.fields);
}

/* A run that it ends in stays on the stack until its suspend, so that the nesting holds. */
static void end(struct spans *spans, struct thread_spans *thread, struct async_span *async,
		const struct async_event *event)
{
	if (async_runs_on(async, &thread->stack) && thread->async_end_counted)
		spans_count_to_end(spans, thread, &thread->stack.spans[async->run.depth]);
	thread->async_end_counted = false;
	if (!async) {
		end_without_begin(spans, thread, event);
		return;
	}
	async_stop(&spans->async, async, thread->now_ns);
	keep_fields(spans, async, event);
	end_as(spans, thread, async, TRACER_SPAN_COMPLETE);
}

static enum step_result run(struct spans *spans, struct thread_spans *thread,
			    struct async_span *async, const struct site *site)
{
	struct span_stack *stack = &thread->stack;
	struct span *entry;

	if (async_runs_on(async, stack)) {
		async->run.nr_reentries++;
		return STEP_DONE;
	}
	if (stack->depth == stack->capacity && !span_stack_grow(stack, &spans->used_bytes))
		return STEP_NO_ROOM;
	entry = span_stack_push(stack, site, thread->now_ns);
	entry->name = async->span.name;
	entry->async_id = async->id;
	entry->on_fibre = thread->crossing.on_fibre;
	stack->path[stack->depth - 1] = entry->name->id;
	async_start_run(&spans->async, async, stack, &thread->sched, thread->now_ns);
	return STEP_DONE;
}

/* @async is NULL if it has ended, and may be running elsewhere by now. */
static enum step_result suspend(struct spans *spans, struct thread_spans *thread,
				struct async_span *async, const struct async_event *event)
{
	struct span_stack *stack = &thread->stack;
	struct span *entry = find_run(stack, event->id);
	bool runs_here = async_runs_on(async, stack);

	if (runs_here && async->run.nr_reentries) {
		async->run.nr_reentries--;
		return STEP_DONE;
	}
	if (entry && entry != span_stack_top(stack)) {
		spans_cross_innermost(spans, thread, event->site);
		return STEP_AGAIN;
	}
	if (runs_here || (async && async->state == ASYNC_UNKNOWN))
		async_suspend(&spans->async, async, thread->now_ns);
	if (entry)
		span_stack_pop(stack, entry, sub_or_zero(thread->now_ns, entry->start_ns));
	return STEP_DONE;
}

enum step_result async_step(struct spans *spans, struct thread_spans *thread,
			    const struct async_event *event)
{
	struct async_span *async = async_find(&spans->async, thread->public.pid, event->id);
	enum site_kind kind = event->site->descriptor.kind;

	/* That is the id of every span that began while nobody was tracing. */
	if (!event->id)
		return STEP_DONE;
	/* These two may be told of a thread that is asleep, as when a request arrives for it. */
	if (kind == SITE_ASYNC_BEGIN)
		return begin(spans, thread, event);
	if (kind == SITE_ASYNC_READY) {
		if (async)
			async_make_ready(&spans->async, async, thread->now_ns);
		return STEP_DONE;
	}
	sched_catch_up(&thread->sched, &thread->stack, thread->now_ns);
	if (kind == SITE_ASYNC_RUN)
		return async ? run(spans, thread, async, event->site) : STEP_DONE;
	if (kind == SITE_ASYNC_SUSPEND)
		return suspend(spans, thread, async, event);
	end(spans, thread, async, event);
	return STEP_DONE;
}

bool async_unwind(struct spans *spans, struct thread_spans *thread, const struct interned *name,
		  enum tracer_span_status status)
{
	struct async_span *async =
		async_next_doomed(&spans->async, thread->public.pid, name, status);

	if (async)
		end_as(spans, thread, async, async->verdict);
	return !async;
}
