// SPDX-License-Identifier: BSD-2-Clause
/*
 * Spans that do not nest: those that were given up before their ends came, and what such ends show
 * about fibres and coroutines.
 */
#include <stdio.h>

#include "cursor/cursor.h"

#define MAX_AWAITED_KEYS (2UL * CURSOR_MAX_DEPTH)
#define MAX_WARNINGS 3

/* After a gap, a lone end no longer shows that its span crossed another. */
static uint64_t awaited_key(const struct thread *thread, const struct site *site, bool crossed)
{
	return (crossed ? thread->nr_gaps + 1ULL : 0) << 32 | site->pair_key;
}

void crossing_forget(struct tracer_cursor *cursor, struct thread *thread)
{
	cursor->open_span_bytes -= thread->awaited.capacity * sizeof(struct map_slot);
	map_release(&thread->awaited);
}

void crossing_await(struct tracer_cursor *cursor, struct thread *thread, bool crossed)
{
	uint64_t key = awaited_key(thread, thread->frames[thread->depth - 1].site, crossed);
	struct map *awaited = &thread->awaited;
	size_t before;

	if (awaited->size == MAX_AWAITED_KEYS || cursor->open_span_bytes > CURSOR_MAX_TABLE_BYTES)
		crossing_forget(cursor, thread);
	before = awaited->capacity;
	/* Without the memory, the span is counted twice. */
	(void)map_put(awaited, key, (void *)((uintptr_t)map_get(awaited, key) + 1));
	cursor->open_span_bytes += (awaited->capacity - before) * sizeof(struct map_slot);
}

static bool take_awaited(struct thread *thread, const struct site *end, bool crossed)
{
	uint64_t key = awaited_key(thread, end, crossed);
	uintptr_t count = (uintptr_t)map_get(&thread->awaited, key);

	if (count > 1)
		map_slot(&thread->awaited, key)->value = (void *)(count - 1);
	else if (count)
		map_remove(&thread->awaited, key);
	return count;
}

static const char *what_is_left(const struct pair *pair)
{
	if (pair->doubt == DOUBT_NONE)
		return "Those that are crossed count as incomplete";
	if (pair->crossed_by_scope)
		return "From here on, all those of such a thread count as incomplete";
	return "Those that are crossed count as incomplete, and from here on the others have no "
	       "counters or time breakdown";
}

static void warn(struct tracer_cursor *cursor, const struct site *end)
{
	const struct descriptor *text = &end->descriptor;
	char subject[SITE_MAX_NAME_BYTES + 64] = "spans that are named by an argument";

	if (end->pair->warned || cursor->nr_crossing_warnings == MAX_WARNINGS)
		return;
	end->pair->warned = true;
	cursor->nr_crossing_warnings++;
	if (text->kind != SITE_NAMED_END)
		snprintf(subject, sizeof(subject), "spans called '%s'", end->name->text);
	else if (text->line)
		snprintf(subject, sizeof(subject), "the spans of %s:%u", text->file, text->line);
	notify_warning(&cursor->sink.notifier,
		       "%s cross other spans or change threads, as when a fibre or a coroutine "
		       "yields inside one. %s. %s",
		       subject, what_is_left(end->pair),
		       text->line ? "Make them nest: end a span before each yield, and link its "
				    "parts by a flow"
				  : "Choose probes between which the program does not yield");
}

static void found_crossing(struct tracer_cursor *cursor, const struct site *end, enum doubt doubt)
{
	if (doubt > end->pair->doubt)
		end->pair->doubt = doubt;
	cursor->has_doubts |= doubt != DOUBT_NONE;
	warn(cursor, end);
}

static void doubt_frames(struct tracer_cursor *cursor, struct thread *thread, uint32_t from)
{
	for (uint32_t depth = from; depth < thread->depth; depth++)
		thread->frames[depth].shared = cursor->has_doubts = true;
}

/* Whether this end may be that of a fibre's span which another thread still has open. */
static bool open_elsewhere(const struct tracer_cursor *cursor, const struct thread *thread,
			   const struct site *end)
{
	map_for_each(&cursor->threads, slot) {
		const struct thread *other = slot->value;

		if (other == thread || other->public.pid != thread->public.pid)
			continue;
		for (uint32_t i = 0; i < other->depth; i++)
			if (other->frames[i].on_fibre && other->frames[i].pair_key == end->pair_key)
				return true;
	}
	return false;
}

bool crossing_lone_end(struct tracer_cursor *cursor, struct thread *thread, const struct site *end)
{
	struct pair *pair = end->pair;

	if (thread->stray && thread->stray_depth == thread->depth) {
		thread->stray = false;
		if (thread->stray_doubt == DOUBT_NONE)
			return false;
		found_crossing(cursor, end, thread->stray_doubt);
		if (thread->stray_doubt == DOUBT_INSIDE)
			doubt_frames(cursor, thread, 0);
		pair->nr_suspended -= pair->nr_suspended > 0;
		take_awaited(thread, end, false);
		return true;
	}
	if (take_awaited(thread, end, true)) {
		/* Scopes that cross unannounced have a producer that does not tell them apart. */
		thread->scopes_cross |= pair->crossed_by_scope;
		found_crossing(cursor, end, pair->crossed_by_scope ? DOUBT_FIGURES : DOUBT_NONE);
		return true;
	}
	if (take_awaited(thread, end, false))
		return true;
	if (!thread->on_fibre && !pair->nr_suspended)
		return false;
	if (pair->nr_suspended)
		pair->nr_suspended--;
	else if (pair->moved_ns || open_elsewhere(cursor, thread, end))
		pair->moved_ns = thread->event_ns;
	else
		return false;
	found_crossing(cursor, end, DOUBT_FIGURES);
	return true;
}

bool crossing_is_stray(const struct thread *thread, const struct frame *nearest,
		       const struct site *end)
{
	if (thread->stray && thread->stray_depth == thread->depth)
		return true;
	return site_closes_span(end->descriptor.kind) && end->pair->nr_suspended &&
	       thread->on_fibre && !nearest->on_fibre;
}

bool crossing_end_is_sure(const struct thread *thread, const struct frame *frame)
{
	struct pair *pair = frame->site->pair;

	/* If its own end came on another thread, this is the end of one that began there. */
	if (frame->on_fibre && frame->start_ns < pair->moved_ns) {
		pair->moved_ns = thread->event_ns;
		return false;
	}
	return !thread->scopes_cross || !pair->crossed_by_scope || pair->doubt == DOUBT_NONE;
}

static bool stack_step(struct tracer_cursor *cursor, struct thread *thread, uint64_t flags)
{
	const struct frame *innermost;

	/* It was there already when the trace began, or the news was lost. */
	if (flags & STACK_FROM_FIBRE && !thread->on_fibre) {
		for (uint32_t depth = 0; depth < thread->depth; depth++)
			thread->frames[depth].on_fibre = true;
		thread->on_fibre = true;
	}
	innermost = thread->depth ? &thread->frames[thread->depth - 1] : NULL;
	if (flags & STACK_FROM_FIBRE && innermost && innermost->on_fibre) {
		innermost->site->pair->nr_suspended++;
		span_give_up(cursor, thread, TRACER_SPAN_ABANDONED);
		return false;
	}
	thread->on_fibre = flags & STACK_TO_FIBRE;
	/* A fibre takes its spans to other threads, so their order matters from the next poll on.
	 */
	if (cursor->unordered) {
		cursor->unordered = false;
		cursor->budget = cursor->consumed;
	}
	return true;
}

static bool left_step(struct tracer_cursor *cursor, struct thread *thread, uint64_t id)
{
	uint32_t depth = thread->depth;

	while (depth && thread->frames[depth - 1].site->id != id)
		depth--;
	if (!depth)
		return true;
	if (depth < thread->depth)
		return spans_unwind(cursor, thread, TRACER_SPAN_ABANDONED);
	span_left(cursor, thread);
	return true;
}

static void expect_stray(struct thread *thread, enum doubt doubt)
{
	thread->stray = true;
	thread->stray_depth = thread->depth;
	thread->stray_doubt = doubt;
}

bool crossing_step(struct tracer_cursor *cursor, struct thread *thread)
{
	struct bytes in = thread->event.payload;
	uint64_t kind = varint_get(&in), value = varint_get(&in);

	if (in.bad)
		return true;
	switch (kind) {
	case CONTEXT_STACK:
		return stack_step(cursor, thread, value);
	case CONTEXT_LEFT:
		return left_step(cursor, thread, value);
	case CONTEXT_SHARED:
		doubt_frames(cursor, thread, thread->depth - 1);
		return true;
	case CONTEXT_STRAY_END:
		expect_stray(thread, value ? DOUBT_INSIDE : DOUBT_FIGURES);
		return true;
	case CONTEXT_LONE_END:
		expect_stray(thread, DOUBT_NONE);
		return true;
	default:
		return true;
	}
}
