// SPDX-License-Identifier: BSD-2-Clause
/*
 * Pairing async spans by id. Each of their events is a set of steps (abi/async.h), and is taken in
 * stages, of which each delivers one event at most.
 */
#include "spans/async_pairing.h"

#include "spans/run.h"

#define ENDING_STEPS (ASYNC_END | ASYNC_END_EARLIER | ASYNC_ABANDON | ASYNC_WITHDRAW)

/* An event that is being taken. */
struct taking {
	struct spans *spans;
	struct thread_spans *thread;
	const struct async_event *event;
	struct async_span *async; /* NULL unless it is open */
};

static uint64_t steps_of(enum site_kind kind)
{
	switch (kind) {
	case SITE_ASYNC_BEGIN:
		return ASYNC_BEGIN | ASYNC_AS_CHILD;
	case SITE_ASYNC_RUN:
		return ASYNC_RUN;
	case SITE_ASYNC_SUSPEND:
		return ASYNC_SUSPEND;
	case SITE_ASYNC_READY:
		return ASYNC_READY;
	default:
		return ASYNC_END;
	}
}

/* Returns what follows the value, or NULL if there is no such value. */
static inline const uint8_t *integer_get(const uint8_t *pos, const uint8_t *end, uint64_t *value)
{
	uint64_t sum;

	if (unlikely(!pos || end - pos < 2 || pos[0] != VALUE_U64))
		return NULL;
	sum = *++pos;
	/* Each byte's top bit is added with it, and taken back by the next. */
	for (unsigned int shift = 7; *pos++ & 0x80; shift += 7) {
		if (unlikely(pos == end || shift > 63))
			return NULL;
		sum += ((uint64_t)*pos - 1) << shift;
	}
	*value = sum;
	return pos;
}

bool async_event_get(const struct site *site, const struct bytes *payload,
		     struct async_event *event)
{
	uint64_t id = 0, steps = 0, age_ns = 0;
	const uint8_t *end = payload->end, *pos = integer_get(payload->pos, end, &id);

	if (site->descriptor.kind == SITE_ASYNC_STEPS)
		pos = integer_get(integer_get(pos, end, &steps), end, &age_ns);
	else
		steps = steps_of(site->descriptor.kind);
	*event = (struct async_event){ site, id, steps, age_ns, { .pos = pos, .end = end } };
	return pos;
}

static bool is_loose(const struct async_event *event)
{
	return event->site->descriptor.kind == SITE_ASYNC_STEPS;
}

static bool runs_on(const struct async_span *async, const struct thread_spans *thread)
{
	return async && async->state == TRACER_STATE_RUNNING && async->run.thread == thread;
}

void async_add_fields(struct spans *spans, const struct async_span *async,
		      struct tracer_event *event)
{
	if (async->fields.size)
		spans_add_fields(spans, &async->span,
				 bytes_of(async->fields.data, async->fields.size), event);
}

/* Makes @event that of @async, with the times and counts that are in @figures. */
static void describe(struct spans *spans, const struct async_span *async,
		     enum tracer_span_status status, struct async_figures *figures,
		     struct tracer_event *event)
{
	struct tracer_span *span = &figures->span;

	figures->async.id = async->id;
	figures->async.parent_id = async->parent_id;
	span->status = status;
	span->depth = async->depth;
	span->path = async->path;
	span->parent_name_id = async->depth ? async->path[async->depth - 1] : TRACER_NO_NAME;
	span->start_ns = async->span.start_ns;
	span->off_cpu = &figures->off_cpu;
	span->async = &figures->async;
	event->flags |= async->span.flags;
	event->site = &async->span.site->public;
	event->span = span;
	if (status == TRACER_SPAN_OPEN || span->dur_ns >= spans->dispatch->end_fields_from_ns)
		async_add_fields(spans, async, event);
}

static struct async_figures only_duration(uint64_t dur_ns)
{
	return (struct async_figures){ .span.dur_ns = dur_ns, .off_cpu.unknown_ns = dur_ns };
}

static void deliver_begin(struct spans *spans, const struct thread_spans *thread,
			  const struct async_span *async)
{
	struct async_figures figures = only_duration(0);
	struct tracer_event event =
		spans_make_event(spans, thread, TRACER_KIND_SPAN_BEGIN, async->span.name);

	describe(spans, async, TRACER_SPAN_OPEN, &figures, &event);
	dispatch_event(spans->dispatch, &event);
}

static void deliver_end(struct spans *spans, const struct thread_spans *thread,
			struct async_span *async, enum tracer_span_status status)
{
	struct tracer_event event =
		spans_make_event(spans, thread, TRACER_KIND_SPAN_END, async->span.name);

	if (unlikely(status != TRACER_SPAN_COMPLETE))
		async->end = only_duration(sub_or_zero(thread->now_ns, async->span.start_ns));
	if (dispatch_consume_end(spans->dispatch, async->end.span.dur_ns)) {
		describe(spans, async, status, &async->end, &event);
		dispatch_end(spans->dispatch, &event);
	}
}

static inline enum step_result tell_state(struct taking *taking)
{
	async_deliver_state(taking->spans, &taking->thread->public, taking->thread->now_ns,
			    taking->async);
	return STEP_DONE;
}

static void end_as(struct spans *spans, const struct thread_spans *thread, struct async_span *async,
		   enum tracer_span_status status)
{
	if (async->state == TRACER_STATE_RUNNING)
		run_leave_for(&spans->async, async, TRACER_STATE_UNKNOWN, thread->now_ns);
	async_release_child(&spans->async, async, thread->now_ns);
	deliver_end(spans, thread, async, status);
	async_close(&spans->async, async);
}

static void keep_fields(struct taking *taking, struct async_span *async)
{
	const struct site *site = taking->event->site;

	if (site->descriptor.nr_fields > site->first_field)
		span_keep_fields(&async->span, &async->fields, site, &taking->event->fields,
				 &taking->spans->async.used_bytes);
}

static enum tracer_waiting_for waiting_for(const struct async_event *event)
{
	if (event->steps & ASYNC_FOR_PEER_TO_SEND)
		return TRACER_WAITING_FOR_PEER_TO_SEND;
	return event->steps & ASYNC_FOR_PEER_TO_READ ? TRACER_WAITING_FOR_PEER_TO_READ
						     : TRACER_WAITING_FOR_UNKNOWN;
}

static void adopt(const struct thread_spans *thread, struct async_span *child)
{
	const struct span_stack *stack = &thread->stack;
	const struct span *run = run_find(stack, stack->depth, 0);

	if (!run || !run->async)
		return;
	async_add_child(run->async, child, thread->now_ns);
	child->depth =
		run_path_of_child(stack, run, child->span.name, child->path, ASYNC_MAX_DEPTH);
}

/* The oldest are the slowest, so without them the percentiles are too low. */
static void warn_of_limit(struct spans *spans, const struct async_span *oldest)
{
	if (spans->async.warned || spans->async.used_bytes <= SPANS_MAX_BYTES)
		return;
	spans->async.warned = true;
	notify_warning(
		spans->crossing.notifier,
		"%zu async spans are open at once, which is the limit, so the oldest count as incomplete, starting with one called '%s'; check that each gets its end",
		spans->async.by_key.size, oldest->span.name->text);
}

static enum step_result begin(struct taking *taking)
{
	const struct async_event *event = taking->event;
	struct thread_spans *thread = taking->thread;
	struct spans *spans = taking->spans;
	struct async_span *async = async_in_the_way(&spans->async, thread->public.pid, event->id);

	if (async) {
		warn_of_limit(spans, async);
		async_await_end(&spans->async, async);
		end_as(spans, thread, async, TRACER_SPAN_ABANDONED);
		return STEP_AGAIN;
	}
	async = taking->async = async_open(&spans->async, thread->public.pid, event->id,
					   event->site, sub_or_zero(thread->now_ns, event->age_ns));
	if (!async)
		return STEP_NO_ROOM;
	async->tid = thread->public.tid;
	async->waiting_for = waiting_for(event);
	if (event->steps & ASYNC_STATELESS)
		async->state = TRACER_STATE_UNKNOWN;
	if (event->steps & ASYNC_AS_CHILD)
		adopt(thread, async);
	keep_fields(taking, async);
	if (dispatch_consume(spans->dispatch, TRACER_KIND_SPAN_BEGIN))
		deliver_begin(spans, thread, async);
	return STEP_DONE;
}

/* A loose run is heard to be over only later. If its thread has blocked since, it was over then. */
static void put_aside(struct taking *taking, struct async_span *async,
		      enum tracer_waiting_for reason)
{
	uint64_t now_ns = taking->thread->now_ns, left_ns = now_ns;
	const struct thread_spans *thread = taking->thread;

	if (async->state == TRACER_STATE_RUNNING) {
		thread = async->run.thread;
		if (thread->sched.state == STATE_BLOCKED)
			left_ns = min_u64(now_ns, max_u64(thread->sched.since_ns, async->since_ns));
	}
	run_leave_for(&taking->spans->async, async, TRACER_STATE_WAITING, left_ns);
	async->waiting_for = reason;
	async_deliver_state(taking->spans, &thread->public, now_ns, async);
}

static bool has_to_nest(const struct span_stack *stack, const struct span *run)
{
	for (const struct span *inner = span_stack_top(stack); inner > run; inner--)
		if (run_nests_with(run, inner))
			return true;
	return false;
}

/* The span may have ended, or be running elsewhere by now. */
static enum step_result suspend_own(struct taking *taking)
{
	struct thread_spans *thread = taking->thread;
	struct async_span *async = taking->async;
	struct span_stack *stack = &thread->stack;
	struct span *entry = run_find(stack, stack->depth, taking->event->id);
	bool stops =
		async && (entry ? entry->async == async : async->state == TRACER_STATE_UNKNOWN);

	if (entry && entry->loose)
		return STEP_DONE;
	if (entry && stops && async->run.nr_reentries) {
		async->run.nr_reentries--;
		/* A reading at this suspend was taken for that of the last. */
		if (entry->counted_end)
			entry->reading.known = 0;
		return STEP_DONE;
	}
	if (entry && has_to_nest(stack, entry)) {
		spans_cross_innermost(taking->spans, thread, taking->event->site);
		return STEP_AGAIN;
	}
	if (stops)
		run_leave_for(&taking->spans->async, async,
			      async->woken ? TRACER_STATE_READY : TRACER_STATE_WAITING,
			      thread->now_ns);
	if (entry)
		run_remove(stack, (uint32_t)(entry - stack->spans), thread->now_ns);
	return stops ? tell_state(taking) : STEP_DONE;
}

static enum step_result suspend(struct taking *taking)
{
	const struct async_span *async = taking->async;
	enum tracer_waiting_for reason = waiting_for(taking->event);

	if (!is_loose(taking->event))
		return suspend_own(taking);
	if (async && (async->state != TRACER_STATE_WAITING || async->waiting_for != reason))
		put_aside(taking, taking->async, reason);
	return STEP_DONE;
}

/* What this thread does for it shows that it no longer runs on another. */
static inline enum step_result take_over(struct taking *taking)
{
	const struct async_span *async = taking->async;

	if (async && async->state == TRACER_STATE_RUNNING && async->run.thread != taking->thread &&
	    is_loose(taking->event))
		put_aside(taking, taking->async, TRACER_WAITING_FOR_UNKNOWN);
	return STEP_DONE;
}

static enum step_result make_ready(struct taking *taking)
{
	uint64_t now_ns = taking->thread->now_ns;
	struct async_span *async = taking->async;

	if (!async || async->state == TRACER_STATE_READY)
		return STEP_DONE;
	if (async->state == TRACER_STATE_RUNNING) {
		async->disordered |= now_ns < async->since_ns;
		async->woken = true;
		return STEP_DONE;
	}
	run_leave_for(&taking->spans->async, async, TRACER_STATE_READY,
		      now_ns -
			      min_u64(taking->event->age_ns, sub_or_zero(now_ns, async->since_ns)));
	return tell_state(taking);
}

static enum step_result tell_first_state(struct taking *taking)
{
	return taking->async && !(taking->event->steps & ASYNC_READY) ? tell_state(taking)
								      : STEP_DONE;
}

static enum step_result displace(struct taking *taking)
{
	struct async_span *loose = taking->thread->stack.loose;

	if (loose && loose != taking->async && is_loose(taking->event))
		put_aside(taking, loose, TRACER_WAITING_FOR_UNKNOWN);
	return STEP_DONE;
}

static enum step_result run(struct taking *taking)
{
	struct thread_spans *thread = taking->thread;
	struct async_span *async = taking->async;
	struct span_stack *stack = &thread->stack;

	if (!async)
		return STEP_DONE;
	if (runs_on(async, thread)) {
		async->run.nr_reentries += !is_loose(taking->event);
		return STEP_DONE;
	}
	if (stack->depth == stack->capacity && !span_stack_grow(stack, &taking->spans->used_bytes))
		return STEP_NO_ROOM;
	run_leave_for(&taking->spans->async, async, TRACER_STATE_WAITING, thread->now_ns);
	run_start(thread, async, taking->event->site);
	return tell_state(taking);
}

static enum step_result may_end(struct taking *taking)
{
	if (taking->async) {
		async_keep_end(&taking->spans->tallied, taking->async, taking->thread->now_ns);
		async_release_child(&taking->spans->async, taking->async, taking->thread->now_ns);
	}
	return STEP_DONE;
}

__attribute__((noinline)) static void end_without_begin(struct taking *taking)
{
	struct async_span lone = { .pid = taking->thread->public.pid, .id = taking->event->id };
	struct async_table *table = &taking->spans->async;

	span_init(&lone.span, taking->event->site, taking->thread->now_ns);
	if (async_take_awaited(table, lone.pid, lone.id))
		lone.span.flags |= TRACER_EVENT_REPEAT;
	keep_fields(taking, &lone);
	deliver_end(taking->spans, taking->thread, &lone, TRACER_SPAN_NO_BEGIN);
	table->used_bytes -= lone.fields.capacity;
	buffer_release(&lone.fields);
}

static enum tracer_span_status status_of(const struct async_span *async, uint64_t steps)
{
	if (steps & ASYNC_END || (steps & ASYNC_END_EARLIER && async->may_have_ended))
		return TRACER_SPAN_COMPLETE;
	return steps & ASYNC_WITHDRAW ? TRACER_SPAN_WITHDRAWN : TRACER_SPAN_ABANDONED;
}

static enum step_result end(struct taking *taking)
{
	struct thread_spans *thread = taking->thread;
	struct async_span *async = taking->async;
	uint64_t steps = taking->event->steps;

	if (runs_on(async, thread) && thread->async_end_counted)
		spans_count_to_end(taking->spans, thread, async_entry(async));
	thread->async_end_counted = false;
	if (!async) {
		if (steps & (ASYNC_END | ASYNC_END_EARLIER) && !(steps & ASYNC_IF_OPEN))
			end_without_begin(taking);
		return STEP_DONE;
	}
	if (steps & ASYNC_END) {
		run_leave_for(&taking->spans->async, async, TRACER_STATE_UNKNOWN, thread->now_ns);
		async_keep_end(&taking->spans->tallied, async, thread->now_ns);
	}
	if (!(steps & ASYNC_BEGIN))
		keep_fields(taking, async);
	end_as(taking->spans, thread, async, status_of(async, steps));
	return STEP_DONE;
}

static const struct stage {
	uint64_t steps; /* it is taken for any of these */
	enum step_result (*take)(struct taking *taking);
} stages[] = {
	{ ASYNC_BEGIN, begin },	     { ASYNC_BEGIN, tell_first_state },
	{ ASYNC_SUSPEND, suspend },  { ASYNC_RUN | ASYNC_MAY_END | ASYNC_END, take_over },
	{ ASYNC_READY, make_ready }, { ASYNC_RUN, displace },
	{ ASYNC_RUN, run },	     { ASYNC_MAY_END, may_end },
	{ ENDING_STEPS, end },
};

/* A poll may end between two stages. */
static inline enum step_result take_stages(struct taking *taking)
{
	const struct dispatch *dispatch = taking->spans->dispatch;
	const uint64_t steps = taking->event->steps;
	const uint32_t first = taking->thread->async_stage;

	taking->thread->async_stage = 0;
#pragma GCC unroll 16
	for (uint32_t i = 0; i < ARRAY_SIZE(stages); i++) {
		enum step_result result;

		if (!(steps & stages[i].steps) || unlikely(i < first))
			continue;
		result = likely(dispatch->consumed < dispatch->budget) ? stages[i].take(taking)
								       : STEP_AGAIN;
		if (likely(result == STEP_DONE))
			continue;
		taking->thread->async_stage = result == STEP_AGAIN ? i : 0;
		return result;
	}
	return STEP_DONE;
}

enum step_result async_step(struct spans *spans, struct thread_spans *thread,
			    const struct async_event *event)
{
	struct taking taking = { spans, thread, event, NULL };
	/* Any other step may be told of a thread that is asleep, as when a request arrives. */
	uint64_t awake = is_loose(event) ? ASYNC_RUN : ASYNC_RUN | ASYNC_SUSPEND | ASYNC_END;
	enum step_result result;

	/* That is the id of every span that began while nobody was tracing. */
	if (!event->id)
		return STEP_DONE;
	if (event->steps & awake && thread->sched.state != STATE_RUNNING)
		sched_catch_up(&thread->sched, &thread->stack, thread->now_ns);
	if (!(event->steps & ASYNC_BEGIN) || thread->async_stage)
		taking.async = async_find(&spans->async, thread->public.pid, event->id);
	result = take_stages(&taking);
	if (result == STEP_DONE && taking.async && !(event->steps & (ASYNC_BEGIN | ENDING_STEPS)))
		keep_fields(&taking, taking.async);
	return result;
}

bool async_unwind(struct spans *spans, struct thread_spans *thread, const struct interned *name,
		  enum tracer_span_status status)
{
	struct async_span *async =
		async_next_doomed(&spans->async, thread->public.pid, name, status);

	if (!async)
		return true;
	async_await_end(&spans->async, async);
	end_as(spans, thread, async, async->verdict);
	return false;
}

int async_list_open(struct spans *spans, const struct tracer_thread *thread,
		    const struct async_span *async, tracer_event_fn fn, void *ctx)
{
	struct async_figures figures = only_duration(async_age_ns(async, spans->info->end_ns));
	struct tracer_event event =
		dispatch_make_event(spans->dispatch, TRACER_KIND_SPAN_BEGIN, thread,
				    async->span.start_ns, async->span.name);

	event.flags = 0;
	describe(spans, async, TRACER_SPAN_OPEN, &figures, &event);
	return filter_passes(&spans->dispatch->filter, &event) && fn(&event, ctx);
}
