// SPDX-License-Identifier: BSD-2-Clause
/*
 * Holding samples until their span's duration is known. The outermost span that the filter names
 * decides, since none inside it lasts longer. Once that is old enough nothing more is held, so a
 * thread holds at most the samples of slower_than_ns.
 */
#include "cursor/sample_picker.h"

#include <errno.h>
#include <stdlib.h>

#include "cursor/cursor.h"
#include "cursor/decode.h"
#include "cursor/threads.h"

struct held_sample {
	uint64_t ts_ns;
	struct stack_numbers stacks;
	struct tracer_sample sample; /* without its pointers */
	size_t path_at;
};

struct held_samples {
	uint64_t serial;   /* of the thread */
	uint64_t start_ns; /* this and the depth are of the span that decides */
	uint32_t depth;
	struct held_sample *items;
	size_t size;
	size_t capacity;
	struct buffer paths;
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

static int hold(struct sample_picker *picker, const struct tracer_event *event, uint32_t depth,
		uint64_t start_ns)
{
	const struct tracer_sample *sample = event->sample;
	struct held_samples *held;

	if (array_reserve(picker->threads, picker->nr_threads, (size_t)event->thread->index + 1))
		return -ENOMEM;
	held = &picker->threads[event->thread->index];
	/* The filter hid the end of the span before, so that was a quick one. */
	if (held->serial != event->thread->serial || held->start_ns != start_ns ||
	    held->depth != depth)
		held->size = held->paths.size = 0;
	held->serial = event->thread->serial;
	held->start_ns = start_ns;
	held->depth = depth;
	if (array_reserve(held->items, held->capacity, held->size + 1))
		return -ENOMEM;
	held->items[held->size++] = (struct held_sample){
		.ts_ns = event->ts_ns,
		.stacks = { .kernel = number_of(sample->kernel_frames),
			    .user = number_of(sample->user_frames) },
		.sample = *sample,
		.path_at = held->paths.size,
	};
	return buffer_append(&held->paths, sample->path, sample->depth * sizeof(*sample->path));
}

static int release_held(struct sample_picker *picker, const struct tracer_thread *thread,
			uint32_t depth, uint64_t start_ns)
{
	struct held_samples *held;
	int err = 0;

	if (thread->index >= picker->nr_threads)
		return 0;
	held = &picker->threads[thread->index];
	if (held->serial != thread->serial || held->start_ns != start_ns || held->depth != depth)
		return 0;
	for (size_t i = 0; i < held->size && !err; i++) {
		struct held_sample *item = &held->items[i];
		struct tracer_event event = make_event(picker, thread, item->ts_ns, &item->sample);

		item->sample.path = (const uint32_t *)(void *)(held->paths.data + item->path_at);
		stack_reader_get(cursor_stack_reader(picker->cursor), item->stacks,
				 &item->sample.kernel_frames, &item->sample.user_frames);
		err = picker->fn(&event, picker->ctx);
	}
	held->size = held->paths.size = 0;
	return err;
}

static int add_sample(struct sample_picker *picker, const struct tracer_event *event)
{
	const struct span_stack *open = open_spans(picker, event->thread);
	struct filter *filter = cursor_filter(picker->cursor);

	if (!filter->slower_than_ns)
		return picker->fn(event, picker->ctx);
	for (uint32_t depth = 0; depth < open->depth; depth++) {
		uint64_t start_ns = open->spans[depth].start_ns;

		if (!filter_passes_name(filter, open->path[depth]))
			continue;
		if (sub_or_zero(event->ts_ns, start_ns) > filter->slower_than_ns)
			return picker->fn(event, picker->ctx);
		return hold(picker, event, depth, start_ns);
	}
	return 0;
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
		return release_held(picker, event->thread, event->span->depth,
				    event->span->start_ns);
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

	flush->err = release_held(flush->picker, event->thread, event->span->depth,
				  event->span->start_ns);
	return flush->err;
}

int sample_picker_flush(struct sample_picker *picker)
{
	struct flush flush = { .picker = picker };

	if (picker->nr_threads)
		tracer_cursor_open_spans(picker->cursor, on_open_span, &flush);
	return flush.err;
}

void sample_picker_release(struct sample_picker *picker)
{
	for (size_t i = 0; i < picker->nr_threads; i++) {
		free(picker->threads[i].items);
		buffer_release(&picker->threads[i].paths);
	}
	free(picker->threads);
}
