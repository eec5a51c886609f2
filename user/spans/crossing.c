// SPDX-License-Identifier: BSD-2-Clause
/* Remembering the spans that were given up, and judging the ends that close nothing. */
#include "spans/crossing.h"

#include <stdio.h>
#include <stdlib.h>

#define MAX_AWAITED_KEYS (2UL * SPANS_MAX_DEPTH)
#define MAX_WARNINGS 3

/* After a gap, a lone end no longer shows that its span crossed another. */
static uint64_t awaited_key(const struct thread_crossing *thread, const struct site *site,
			    bool crossed)
{
	return (crossed ? thread->nr_gaps + 1ULL : 0) << 32 | site->pair_key;
}

static void forget_awaited(struct crossing *all, struct thread_crossing *thread)
{
	*all->used_bytes -= thread->awaited.capacity * sizeof(struct map_slot);
	map_release(&thread->awaited);
}

void crossing_await(struct crossing *all, struct thread_crossing *thread, bool crossed)
{
	uint64_t key = awaited_key(thread, span_stack_top(thread->stack)->site, crossed);
	struct map *awaited = &thread->awaited;
	size_t before;

	if (awaited->size == MAX_AWAITED_KEYS || *all->used_bytes > SPANS_MAX_BYTES)
		forget_awaited(all, thread);
	before = awaited->capacity;
	/* Without the memory, the span is counted twice. */
	(void)map_put(awaited, key, (void *)((uintptr_t)map_get(awaited, key) + 1));
	*all->used_bytes += (awaited->capacity - before) * sizeof(struct map_slot);
}

static bool take_awaited(struct thread_crossing *thread, const struct site *end, bool crossed)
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

static void warn(struct crossing *all, const struct site *end)
{
	const struct descriptor *text = &end->descriptor;
	struct pair *pair = &all->pairs[end->pair_key];
	char subject[SITE_MAX_NAME_BYTES + 64] = "spans that are named by an argument";

	if (pair->warned || all->nr_warnings == MAX_WARNINGS)
		return;
	pair->warned = true;
	all->nr_warnings++;
	if (text->kind != SITE_NAMED_END)
		snprintf(subject, sizeof(subject), "spans called '%s'", end->name->text);
	else if (text->line)
		snprintf(subject, sizeof(subject), "the spans of %s:%u", text->file, text->line);
	notify_warning(
		all->notifier,
		"%s cross other spans or change threads, as when a fibre or a coroutine "
		"yields inside one. %s. %s",
		subject, what_is_left(pair),
		text->line
			? "Make them nest: end a scope before each yield, and follow the whole with TRACER_ASYNC_BEGIN()"
			: "Choose probes between which the program does not yield, or pair them with --key");
}

static void found_crossing(struct crossing *all, const struct site *end, enum doubt doubt)
{
	struct pair *pair = &all->pairs[end->pair_key];

	if (doubt > pair->doubt)
		pair->doubt = doubt;
	all->has_doubts |= doubt != DOUBT_NONE;
	warn(all, end);
}

void crossing_doubt_from(struct crossing *all, struct thread_crossing *thread, uint32_t from)
{
	for (uint32_t depth = from; depth < thread->stack->depth; depth++)
		thread->stack->spans[depth].shared = all->has_doubts = true;
}

/* Whether this end may be that of a fibre's span which another thread still has open. */
static bool open_elsewhere(const struct crossing *all, const struct thread_crossing *thread,
			   const struct site *end)
{
	const struct thread_crossing *other;

	LIST_FOREACH(other, &all->threads, link) {
		const struct span_stack *stack = other->stack;

		if (other == thread || other->pid != thread->pid)
			continue;
		for (uint32_t i = 0; i < stack->depth; i++)
			if (stack->spans[i].on_fibre && stack->spans[i].pair_key == end->pair_key)
				return true;
	}
	return false;
}

bool crossing_lone_end(struct crossing *all, struct thread_crossing *thread, const struct site *end,
		       uint64_t now_ns)
{
	struct pair *pair = &all->pairs[end->pair_key];

	if (thread->stray && thread->stray_depth == span_stack_own_depth(thread->stack)) {
		thread->stray = false;
		if (thread->stray_doubt == DOUBT_NONE)
			return false;
		found_crossing(all, end, thread->stray_doubt);
		if (thread->stray_doubt == DOUBT_INSIDE)
			crossing_doubt_from(all, thread, 0);
		pair->nr_suspended -= pair->nr_suspended > 0;
		take_awaited(thread, end, false);
		return true;
	}
	if (take_awaited(thread, end, true)) {
		/* Scopes that cross unannounced have a producer that does not tell them apart. */
		thread->scopes_cross |= pair->crossed_by_scope;
		found_crossing(all, end, pair->crossed_by_scope ? DOUBT_FIGURES : DOUBT_NONE);
		return true;
	}
	if (take_awaited(thread, end, false))
		return true;
	if (!thread->on_fibre && !pair->nr_suspended)
		return false;
	if (pair->nr_suspended)
		pair->nr_suspended--;
	else if (pair->moved_ns || open_elsewhere(all, thread, end))
		pair->moved_ns = now_ns;
	else
		return false;
	found_crossing(all, end, DOUBT_FIGURES);
	return true;
}

bool crossing_is_stray(const struct crossing *all, const struct thread_crossing *thread,
		       const struct span *nearest, const struct site *end)
{
	if (thread->stray && thread->stray_depth == span_stack_own_depth(thread->stack))
		return true;
	return site_closes_span(end->descriptor.kind) && all->pairs[end->pair_key].nr_suspended &&
	       thread->on_fibre && !nearest->on_fibre;
}

bool crossing_end_is_sure(struct crossing *all, const struct thread_crossing *thread,
			  const struct span *span, uint64_t now_ns)
{
	struct pair *pair = &all->pairs[span->pair_key];

	/* If its own end came on another thread, this is the end of one that began there. */
	if (span->on_fibre && span->start_ns < pair->moved_ns) {
		pair->moved_ns = now_ns;
		return false;
	}
	return !thread->scopes_cross || !pair->crossed_by_scope || pair->doubt == DOUBT_NONE;
}

bool crossing_any_suspended(const struct crossing *all, const struct span_stack *stack)
{
	for (uint32_t depth = 0; depth < stack->depth; depth++)
		if (all->pairs[stack->spans[depth].pair_key].doubt >= DOUBT_INSIDE)
			return true;
	return false;
}

void crossing_expect_stray(struct thread_crossing *thread, enum doubt doubt)
{
	thread->stray = true;
	thread->stray_depth = span_stack_own_depth(thread->stack);
	thread->stray_doubt = doubt;
}

void crossing_add_thread(struct crossing *all, struct thread_crossing *thread, pid_t pid,
			 struct span_stack *stack)
{
	thread->pid = pid;
	thread->stack = stack;
	LIST_INSERT_HEAD(&all->threads, thread, link);
}

void crossing_reset_thread(struct crossing *all, struct thread_crossing *thread)
{
	thread->stray = thread->on_fibre = thread->scopes_cross = false;
	forget_awaited(all, thread);
}

void crossing_remove_thread(struct crossing *all, struct thread_crossing *thread)
{
	forget_awaited(all, thread);
	LIST_REMOVE(thread, link);
}

int crossing_reserve(struct crossing *all, size_t count)
{
	return array_reserve(all->pairs, all->pairs_capacity, count);
}

void crossing_release(struct crossing *all)
{
	free(all->pairs);
}
