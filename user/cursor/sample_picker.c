// SPDX-License-Identifier: BSD-2-Clause
/*
 * Holding samples until the durations of their spans are known. Of the spans that nest, the
 * outermost that the filter names decides, since none inside it lasts longer. Each async span that
 * is running has a say too. Once any is old enough nothing more is held, so a span holds at most
 * the samples of slower_than_ns.
 */
#include "cursor/sample_picker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "cursor/threads.h"

struct held_sample {
	uint32_t nr_holders;
	bool picked;
	uint64_t ts_ns;
	struct tracer_thread thread; /* which may have exited by the time it is picked */
	char thread_name[16];
	struct stack_numbers stacks;
	struct tracer_sample sample; /* without its pointers */
	uint32_t path[];
};

/* Those of an async span, or of a thread's span that decides. */
struct held_samples {
	struct async_entry async;
	uint64_t thread_serial;
	uint64_t start_ns;
	struct held_sample **items;
	size_t size;
	size_t capacity;
};

bool sample_picker_holds(const struct sample_picker *picker)
{
	return cursor_decoder(picker->cursor)->dispatch.filter.slower_than_ns;
}

static const struct span_stack *open_spans(const struct sample_picker *picker,
					   const struct tracer_thread *thread)
{
	return cursor_open_spans(picker->cursor, thread->index, thread->serial);
}

static struct tracer_event make_event(const struct sample_picker *picker,
				      const struct tracer_thread *thread, uint64_t ts_ns,
				      const struct tracer_sample *sample)
{
	const struct decoder *decoder = cursor_decoder(picker->cursor);
	struct tracer_event event = dispatch_make_event(&decoder->dispatch, TRACER_KIND_SAMPLE,
							thread, ts_ns, decoder->names.sample);

	event.sample = sample;
	return event;
}

static uint64_t number_of(const struct tracer_stack *stack)
{
	return !stack ? STACK_NONE : stack->id ?: STACK_LOST;
}

static struct held_sample *copy_sample(const struct tracer_event *event)
{
	const struct tracer_sample *sample = event->sample;
	size_t path_bytes = sample->depth * sizeof(*sample->path);
	struct held_sample *item = malloc(sizeof(*item) + path_bytes);

	if (!item)
		return NULL;
	*item = (struct held_sample){
		.nr_holders = 1,
		.ts_ns = event->ts_ns,
		.thread = *event->thread,
		.stacks = { .kernel = number_of(sample->kernel_frames),
			    .user = number_of(sample->user_frames) },
		.sample = *sample,
	};
	snprintf(item->thread_name, sizeof(item->thread_name), "%s", event->thread->name);
	item->thread.name = item->thread_name;
	item->sample.path = memcpy(item->path, sample->path, path_bytes);
	return item;
}

static void let_go(struct held_sample *item)
{
	if (!--item->nr_holders)
		free(item);
}

static void drop_held(struct held_samples *held)
{
	while (held->size)
		let_go(held->items[--held->size]);
}

static void free_held(struct async_map *unused, void *entry)
{
	struct held_samples *held = entry;

	(void)unused;
	drop_held(held);
	free(held->items);
}

static struct held_samples *held_for_scope(struct sample_picker *picker,
					   const struct tracer_thread *thread, uint64_t start_ns)
{
	struct held_samples *held;

	if (array_reserve(picker->threads, picker->nr_threads, (size_t)thread->index + 1))
		return NULL;
	held = &picker->threads[thread->index];
	/* The filter hid the end of the span before, so that was a quick one. */
	if (held->thread_serial != thread->serial || held->start_ns != start_ns)
		drop_held(held);
	held->thread_serial = thread->serial;
	held->start_ns = start_ns;
	return held;
}

static struct held_samples *held_for_async(struct sample_picker *picker,
					   const struct async_span *async)
{
	struct async_map *map = &picker->async_spans;

	if (!map->cursor)
		*map = (struct async_map){ picker->cursor, sizeof(struct held_samples),
					   .release = free_held };
	return async_map_add(map, async->pid, async->id);
}

/* Whether the entry at @depth stands for an open span that the filter names. */
static bool has_a_say(const struct sample_picker *picker, const struct span_stack *open,
		      uint32_t depth)
{
	const struct span *entry = &open->spans[depth];

	if (span_is_run(entry) && (!entry->async || entry->async->verdict != TRACER_SPAN_OPEN))
		return false;
	return filter_passes_name(cursor_filter(picker->cursor), open->path[depth]);
}

static uint64_t age_ns(const struct span *entry, uint64_t now_ns)
{
	return span_is_run(entry) ? async_age_ns(entry->async, now_ns)
				  : sub_or_zero(now_ns, entry->start_ns);
}

static int hold(struct sample_picker *picker, const struct tracer_event *event,
		const struct span_stack *open)
{
	struct held_sample *item = copy_sample(event);
	bool has_scope = false;
	int err = 0;

	if (!item)
		return -ENOMEM;
	for (uint32_t depth = 0; depth < open->depth && !err; depth++) {
		const struct span *entry = &open->spans[depth];
		struct held_samples *held;

		if (!has_a_say(picker, open, depth) || (has_scope && !span_is_run(entry)))
			continue;
		has_scope |= !span_is_run(entry);
		held = span_is_run(entry) ? held_for_async(picker, entry->async)
					  : held_for_scope(picker, event->thread, entry->start_ns);
		if (!held || array_reserve(held->items, held->capacity, held->size + 1)) {
			err = -ENOMEM;
		} else {
			held->items[held->size++] = item;
			item->nr_holders++;
		}
	}
	let_go(item);
	return err;
}

/* What is held for the span of @event, a begin or an end; or NULL. */
static struct held_samples *held_for(struct sample_picker *picker, const struct tracer_event *event)
{
	const struct tracer_thread *thread = event->thread;
	struct held_samples *held;

	if (event->span->async)
		return async_map_find(&picker->async_spans, thread->pid, event->span->async->id);
	if (thread->index >= picker->nr_threads)
		return NULL;
	held = &picker->threads[thread->index];
	return held->thread_serial == thread->serial && held->start_ns == event->span->start_ns
		       ? held
		       : NULL;
}

static int pick_held(struct sample_picker *picker, const struct tracer_event *slow)
{
	struct held_samples *held = held_for(picker, slow);
	int err = 0;

	if (!held)
		return 0;
	for (size_t i = 0; i < held->size && !err; i++) {
		struct held_sample *item = held->items[i];
		struct tracer_event event =
			make_event(picker, &item->thread, item->ts_ns, &item->sample);

		if (item->picked)
			continue;
		item->picked = true;
		stack_reader_get(cursor_stack_reader(picker->cursor), item->stacks,
				 &item->sample.kernel_frames, &item->sample.user_frames);
		err = picker->fn(&event, picker->ctx);
	}
	drop_held(held);
	return err;
}

static int add_sample(struct sample_picker *picker, const struct tracer_event *event)
{
	const struct span_stack *open = open_spans(picker, event->thread);
	uint64_t slower_than_ns = cursor_filter(picker->cursor)->slower_than_ns;

	if (!slower_than_ns)
		return picker->fn(event, picker->ctx);
	for (uint32_t depth = 0; depth < open->depth; depth++)
		if (has_a_say(picker, open, depth) &&
		    age_ns(&open->spans[depth], event->ts_ns) > slower_than_ns)
			return picker->fn(event, picker->ctx);
	return open->depth && event->sample->depth ? hold(picker, event, open) : 0;
}

static int add_block(struct sample_picker *picker, const struct tracer_event *resumed)
{
	const struct span_stack *open = open_spans(picker, resumed->thread);
	const struct tracer_sched *sched = resumed->sched;
	const struct tracer_sample sample = { .period_ns = sched->off_cpu.blocked_ns,
					      .cpu = sched->cpu,
					      .kernel_frames = sched->kernel_frames,
					      .user_frames = sched->user_frames,
					      .path = open->path,
					      .depth = open->depth };
	struct tracer_event event = make_event(picker, resumed->thread, resumed->ts_ns, &sample);

	if (!sample.period_ns || (!sample.kernel_frames && !sample.user_frames) ||
	    !filter_passes(cursor_filter(picker->cursor), &event))
		return 0;
	return add_sample(picker, &event);
}

int sample_picker_add(const struct tracer_event *event, void *ctx)
{
	struct sample_picker *picker = ctx;

	if (event->kind == TRACER_KIND_SPAN_END)
		return pick_held(picker, event);
	if (event->kind == TRACER_KIND_SCHED && picker->off_cpu)
		return add_block(picker, event);
	return event->kind == TRACER_KIND_SAMPLE && !picker->off_cpu ? add_sample(picker, event)
								     : 0;
}

struct flush {
	struct sample_picker *picker;
	int err;
};

static int on_open_span(const struct tracer_event *event, void *ctx)
{
	struct flush *flush = ctx;

	flush->err = pick_held(flush->picker, event);
	return flush->err;
}

int sample_picker_flush(struct sample_picker *picker)
{
	struct flush flush = { .picker = picker };

	if (picker->nr_threads || picker->async_spans.by_serial.size)
		tracer_cursor_open_spans(picker->cursor, on_open_span, &flush);
	return flush.err;
}

void sample_picker_release(struct sample_picker *picker)
{
	for (size_t i = 0; i < picker->nr_threads; i++)
		free_held(NULL, &picker->threads[i]);
	free(picker->threads);
	async_map_release(&picker->async_spans);
}
