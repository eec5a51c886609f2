// SPDX-License-Identifier: BSD-2-Clause
/* Opening and closing the spans on a thread's stack. */
#include "spans/spans.h"

#include "base/counts.h"
#include "spans/run.h"

static const struct tracer_off_cpu never_off_cpu;

void spans_add_fields(struct spans *spans, const struct span *open, struct bytes kept,
		      struct tracer_event *event)
{
	while (bytes_left(&kept)) {
		const struct site *site = spans->sites->by_id[varint_get(&kept)];
		struct bytes payload = blob_get(&kept);

		if (site->descriptor.kind == SITE_ANNOTATE &&
		    crossing_doubt(&spans->crossing, open) >= DOUBT_INSIDE)
			event->flags |= TRACER_EVENT_CUT;
		else
			site_decode_fields(site, payload, event, spans->dispatch->fields);
	}
}

/* Describes the span at @depth as it is now, with no figures. */
static inline void describe(struct spans *spans, const struct span_stack *stack, uint32_t depth,
			    struct tracer_event *event, struct tracer_span *span)
{
	const struct span *open = &stack->spans[depth];

	event->flags |= open->flags;
	event->site = &open->site->public;
	event->span = span;
	*span = (struct tracer_span){
		.status = TRACER_SPAN_OPEN,
		.depth = depth,
		.parent_name_id = depth ? stack->path[depth - 1] : TRACER_NO_NAME,
		.start_ns = open->start_ns,
		.off_cpu = &never_off_cpu,
		.path = stack->path,
	};
	if (stack->fields.size > open->fields_at)
		spans_add_fields(spans, open, span_stack_fields(stack, depth), event);
}

static inline void note_running(struct thread_spans *thread)
{
	if (unlikely(thread->sched.state != STATE_RUNNING))
		sched_catch_up(&thread->sched, &thread->stack, thread->now_ns);
}

static inline void keep_fields(struct spans *spans, struct span_stack *stack,
			       const struct site *site, const struct bytes *payload)
{
	span_keep_fields(span_stack_top(stack), &stack->fields, site, payload, &spans->used_bytes);
}

enum step_result spans_begin(struct spans *spans, struct thread_spans *thread,
			     const struct site *site, struct bytes *payload)
{
	struct span_stack *stack = &thread->stack;
	struct span *open;

	if (unlikely(spans->crossing.has_doubts) &&
	    crossing_any_suspended(&spans->crossing, stack)) {
		spans_unwind(spans, thread, TRACER_SPAN_ABANDONED);
		return STEP_AGAIN;
	}
	if (unlikely(stack->depth == stack->capacity) &&
	    !span_stack_grow(stack, &spans->used_bytes))
		return STEP_NO_ROOM;
	note_running(thread);
	open = span_stack_push(stack, site, thread->now_ns);
	open->on_fibre = thread->crossing.on_fibre;
	if (site->descriptor.kind == SITE_NAMED_BEGIN)
		open->name = names_decode(spans->names, payload, &open->flags);
	else if (site->descriptor.nr_fields)
		keep_fields(spans, stack, site, payload);
	stack->path[stack->depth - 1] = open->name->id;

	if (dispatch_consume(spans->dispatch, TRACER_KIND_SPAN_BEGIN)) {
		struct tracer_event event =
			spans_make_event(spans, thread, TRACER_KIND_SPAN_BEGIN, open->name);
		struct tracer_span span;

		describe(spans, stack, stack->depth - 1, &event, &span);
		dispatch_event(spans->dispatch, &event);
	}
	return STEP_DONE;
}

void spans_annotate(struct spans *spans, struct thread_spans *thread, const struct site *site,
		    const struct bytes *payload)
{
	struct span run;
	bool lifted = run_lift_loose(&spans->async, thread, &run);

	if (thread->stack.depth)
		keep_fields(spans, &thread->stack, site, payload);
	if (lifted)
		run_put_back(thread, &run);
}

static inline void set_all_unknown(struct spans *spans, struct tracer_span *span)
{
	spans->all_unknown.unknown_ns = span->dur_ns;
	span->off_cpu = &spans->all_unknown;
}

static inline void add_counters(const struct spans *spans, const struct thread_spans *thread,
				struct span *open, struct tracer_span *span)
{
	bool has_readings = open->counted_begin || open->counted_end;
	uint32_t tallied = spans_tallied(spans, thread);

	if (!has_readings && !(tallied && (open->has_tally || thread->faults_unknown))) {
		span->counters = tallied ? zero_counts : NULL;
		span->counters_known = tallied;
		return;
	}
	if (!open->counted_end)
		open->reading.known = 0;
	if (tallied) {
		span_add_tally(
			open, &(struct tally){ .unknown = thread->faults_unknown << TALLY_FAULTS });
		tallied_put(&spans->tallied, &open->tally, &open->reading, has_readings);
	}
	span->counters = open->reading.values;
	span->counters_known = open->reading.known;
}

static inline void add_figures(struct spans *spans, const struct thread_spans *thread,
			       struct span *open, struct tracer_span *span)
{
	const struct tracer_off_cpu *off = &open->off_cpu;
	bool alone = crossing_doubt(&spans->crossing, open) == DOUBT_NONE;

	span->self_ns = span->dur_ns - open->children_ns;
	if (!thread->sched.traced || !alone) {
		set_all_unknown(spans, span);
	} else if (open->left_cpu) {
		span->off_cpu = off;
		span->on_cpu_ns =
			span->dur_ns - off->run_queue_ns - off->blocked_ns - off->unknown_ns;
	} else {
		span->on_cpu_ns = span->dur_ns;
	}
	add_counters(spans, thread, open, span);
	if (!alone)
		span->counters_known = 0;
}

static inline void close_innermost(struct spans *spans, struct thread_spans *thread,
				   enum tracer_span_status status)
{
	struct dispatch *dispatch = spans->dispatch;
	struct span_stack *stack = &thread->stack;
	struct span *open = span_stack_top(stack);
	uint64_t dur_ns = sub_or_zero(thread->now_ns, open->start_ns);
	bool complete = status == TRACER_SPAN_COMPLETE;

	if (dispatch_consume_end(dispatch, dur_ns)) {
		struct tracer_event event =
			spans_make_event(spans, thread, TRACER_KIND_SPAN_END, open->name);
		struct tracer_span span;

		describe(spans, stack, stack->depth - 1, &event, &span);
		span.status = status;
		span.dur_ns = dur_ns;
		if (complete)
			add_figures(spans, thread, open, &span);
		else
			set_all_unknown(spans, &span);
		dispatch_end(dispatch, &event);
	}
	span_stack_pop(stack, open, complete ? dur_ns : open->children_ns);
}

void spans_give_up(struct spans *spans, struct thread_spans *thread, enum tracer_span_status status)
{
	const struct async_span *async;

	if (!span_is_run(span_stack_top(&thread->stack))) {
		close_innermost(spans, thread, status);
		return;
	}
	async = run_lose(&thread->stack);
	if (async)
		async_deliver_state(spans, &thread->public, thread->now_ns, async);
}

bool spans_unwind(struct spans *spans, struct thread_spans *thread, enum tracer_span_status status)
{
	if (status == TRACER_SPAN_GAP) {
		thread->crossing.nr_gaps++;
		thread->crossing.stray = false;
	}
	if (!thread->stack.depth)
		return true;
	crossing_await(&spans->crossing, &thread->crossing, false);
	spans_give_up(spans, thread, status);
	return false;
}

/* The open span that the event in hand, one of @site, belongs to. */
static inline struct span *span_of(const struct spans *spans, const struct thread_spans *thread,
				   const struct site *site)
{
	struct span *open = span_stack_find(&thread->stack, site);

	if (unlikely(thread->crossing.stray || thread->crossing.on_fibre) && open &&
	    crossing_is_stray(&spans->crossing, &thread->crossing, open, site))
		return NULL;
	return open;
}

/* One of the program's own: a foreign probe has no line. */
static bool is_scope(const struct site *site)
{
	return site->descriptor.line && !site_is_async(site->descriptor.kind) &&
	       site->descriptor.kind != SITE_BEGIN && site->descriptor.kind != SITE_END;
}

void spans_cross_innermost(struct spans *spans, struct thread_spans *thread, const struct site *end)
{
	const struct site *inner = span_stack_top(&thread->stack)->site;

	spans->crossing.pairs[inner->pair_key].crossed_by_scope |= is_scope(inner) && is_scope(end);
	/* OCaml's runtime pairs its events as it likes. */
	crossing_await(&spans->crossing, &thread->crossing, thread->public.domain < 0);
	spans_give_up(spans, thread, TRACER_SPAN_ABANDONED);
}

static void end_without_begin(struct spans *spans, struct thread_spans *thread,
			      const struct site *site, const struct bytes *payload)
{
	struct tracer_event event =
		spans_make_event(spans, thread, TRACER_KIND_SPAN_END, site->name);
	struct tracer_span span = { .status = TRACER_SPAN_NO_BEGIN,
				    .parent_name_id = TRACER_NO_NAME,
				    .start_ns = thread->now_ns,
				    .off_cpu = &never_off_cpu,
				    .path = thread->stack.path };

	if (crossing_lone_end(&spans->crossing, &thread->crossing, site, thread->now_ns))
		event.flags |= TRACER_EVENT_REPEAT;
	event.site = &site->public;
	event.span = &span;
	site_decode_fields(site, *payload, &event, spans->dispatch->fields);
	if (dispatch_consume(spans->dispatch, TRACER_KIND_SPAN_END))
		dispatch_event(spans->dispatch, &event);
}

/* The innermost entry is a run that goes on after the end of a span around it. */
/* SPANS_MAX_DEPTH bounds the recursion. NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) static bool end_under_run(struct spans *spans,
						    struct thread_spans *thread,
						    const struct site *site,
						    const struct bytes *payload)
{
	struct span run;
	bool done;

	run_lift(&spans->async, thread, &run);
	done = spans_end(spans, thread, site, payload);
	run_put_back(thread, &run);
	return done;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
bool spans_end(struct spans *spans, struct thread_spans *thread, const struct site *site,
	       const struct bytes *payload)
{
	struct span *open = span_of(spans, thread, site);

	note_running(thread);
	if (unlikely(!open)) {
		end_without_begin(spans, thread, site, payload);
		return true;
	}
	if (unlikely(open != span_stack_top(&thread->stack))) {
		const struct span *top = span_stack_top(&thread->stack);

		if (span_is_run(top) && !run_nests_with(top, open))
			return end_under_run(spans, thread, site, payload);
		spans_cross_innermost(spans, thread, site);
		return false;
	}
	if (site->descriptor.nr_fields)
		keep_fields(spans, &thread->stack, site, payload);
	if (unlikely(spans->crossing.has_doubts) &&
	    !crossing_end_is_sure(&spans->crossing, &thread->crossing, open, thread->now_ns))
		spans_give_up(spans, thread, TRACER_SPAN_ABANDONED);
	else
		close_innermost(spans, thread, TRACER_SPAN_COMPLETE);
	return true;
}

bool spans_abandon(struct spans *spans, struct thread_spans *thread, struct bytes in)
{
	const struct site *site = sites_find(spans->sites, varint_get(&in));
	struct span *open = site ? span_stack_find(&thread->stack, site) : NULL;
	struct span run;
	bool lifted, last;

	if (!open || span_is_run(open))
		return true;
	lifted = run_lift_loose(&spans->async, thread, &run);
	last = open == span_stack_top(&thread->stack);
	spans_unwind(spans, thread, TRACER_SPAN_ABANDONED);
	if (lifted)
		run_put_back(thread, &run);
	return last;
}

void spans_count_to_end(const struct spans *spans, const struct thread_spans *thread,
			struct span *open)
{
	open->counted_end = true;
	reading_count_to(&open->reading, open->counted_begin, &thread->end_reading,
			 spans->info->nr_counters);
}

void spans_take_tally(struct thread_spans *thread, struct bytes in)
{
	uint64_t kind = varint_get(&in);
	struct tally tally = { 0 };

	if (kind == TALLY_FAULTS_UNKNOWN || kind == TALLY_FAULTS_KNOWN) {
		thread->faults_unknown = kind == TALLY_FAULTS_UNKNOWN;
		tally.unknown = 1U << TALLY_FAULTS;
	} else if (kind < NR_TALLY_KINDS) {
		tally.counts[kind] = varint_get(&in);
		tally.unknown = (uint32_t)in.bad << kind;
	}
	span_stack_tally(&thread->stack, &tally);
}

/* A begin's reading comes just after it, and an end's just before. */
void spans_take_reading(struct spans *spans, struct thread_spans *thread, struct bytes in)
{
	const struct site *site = sites_find(spans->sites, varint_get(&in));
	struct counter_reading now = { 0 };
	enum site_kind kind;
	struct span *open;

	reading_get(&in, spans->info->nr_counters, &now);
	if (!site || in.bad)
		return;
	kind = site->descriptor.kind;
	/* Only the end itself tells whose it is. */
	if (kind == SITE_ASYNC_END) {
		thread->end_reading = now;
		thread->async_end_counted = true;
		return;
	}
	open = span_of(spans, thread, site);
	if (!open || open->counted_end)
		return;
	if (site_closes_span(kind) || kind == SITE_ASYNC_SUSPEND) {
		thread->end_reading = now;
		spans_count_to_end(spans, thread, open);
	} else if (!open->counted_begin && open == span_stack_top(&thread->stack) &&
		   (site_opens_span(kind) || kind == SITE_ASYNC_RUN)) {
		open->counted_begin = true;
		open->reading = now;
		/* What it has tallied so far was the probe's doing, such as a fault on its code. */
		if (open->has_tally && open != thread->stack.spans)
			span_add_tally(&open[-1], &open->tally);
		open->has_tally = false;
	}
}

void spans_give_up_left(struct spans *spans, struct thread_spans *thread)
{
	const struct span *left = span_stack_top(&thread->stack);
	struct span *outer;

	spans_give_up(spans, thread, TRACER_SPAN_ABANDONED);
	/* The reading came first, and was taken for this instance's. */
	outer = left->counted_end ? span_stack_find(&thread->stack, left->site) : NULL;
	if (outer && !outer->counted_end)
		spans_count_to_end(spans, thread, outer);
}

int spans_list_open(struct spans *spans, const struct thread_spans *thread, tracer_event_fn fn,
		    void *ctx)
{
	for (uint32_t depth = 0; depth < thread->stack.depth; depth++) {
		const struct span *open = &thread->stack.spans[depth];
		struct tracer_event event =
			spans_make_event(spans, thread, TRACER_KIND_SPAN_BEGIN, open->name);
		struct tracer_span span;

		if (span_is_run(open))
			continue;
		event.ts_ns = open->start_ns;
		event.flags = 0;
		describe(spans, &thread->stack, depth, &event, &span);
		span.dur_ns = sub_or_zero(spans->info->end_ns, open->start_ns);
		set_all_unknown(spans, &span);
		if (filter_passes(&spans->dispatch->filter, &event) && fn(&event, ctx))
			return 1;
	}
	return 0;
}

void spans_add_thread(struct spans *spans, struct thread_spans *thread, bool has_switches)
{
	thread->sched.traced = has_switches;
	crossing_add_thread(&spans->crossing, &thread->crossing, thread->public.pid,
			    &thread->stack);
}

void spans_forget_state(struct thread_spans *thread)
{
	thread->sched.state = STATE_RUNNING;
	thread->faults_unknown = false;
}

void spans_reset_thread(struct spans *spans, struct thread_spans *thread)
{
	crossing_reset_thread(&spans->crossing, &thread->crossing);
	spans_forget_state(thread);
}

void spans_remove_thread(struct spans *spans, struct thread_spans *thread)
{
	while (thread->stack.nr_runs) {
		if (span_is_run(span_stack_top(&thread->stack)))
			run_lose(&thread->stack);
		else
			span_stack_pop(&thread->stack, span_stack_top(&thread->stack), 0);
	}
	crossing_remove_thread(&spans->crossing, &thread->crossing);
	span_stack_release(&thread->stack, &spans->used_bytes);
}

void spans_init(struct spans *spans, const struct notifier *notifier)
{
	async_table_init(&spans->async);
	spans->crossing.notifier = notifier;
	spans->crossing.used_bytes = &spans->used_bytes;
}

void spans_release(struct spans *spans)
{
	async_table_release(&spans->async);
	crossing_release(&spans->crossing);
}
