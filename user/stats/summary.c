// SPDX-License-Identifier: BSD-2-Clause
/* Adding a cursor's events to a summary. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "cursor/cursor.h"
#include "stats/builder.h"

/* For the slowest instances. Groups stop at half, so that they cannot crowd the spans out. */
#define MAX_INSTANCE_BYTES (64 * MIB)

static struct summary_builder *builder_of(void *summary)
{
	return container_of(summary, struct summary_builder, summary);
}

static int out_of_memory(struct summary_builder *builder)
{
	builder->summary.out_of_memory = true;
	return -ENOMEM;
}

static inline void *stats_find(const struct by_name *table, const struct tracer_event *event)
{
	return likely(event->name_id < table->capacity) ? table->items[event->name_id] : NULL;
}

static void *stats_make(struct by_name *table, const struct tracer_event *event, size_t bytes,
			size_t name_offset)
{
	char *stats;

	if (array_reserve(table->items, table->capacity, (size_t)event->name_id + 1))
		return NULL;
	stats = calloc(1, bytes);
	if (stats)
		memcpy(stats + name_offset, &event->name, sizeof(event->name));
	table->items[event->name_id] = stats;
	return stats;
}

/* The statistics of @type for the event's name, zeroed if they are new, or NULL. */
#define stats_for(table, event, type)      \
	((type *)(stats_find(table, event) \
			  ?: stats_make(table, event, sizeof(type), offsetof(type, name))))

struct span_stats *builder_span(struct summary_builder *builder, const struct tracer_event *event)
{
	struct span_stats *stats = stats_find(&builder->spans, event);

	if (stats)
		return stats;
	/* A recording names its counters before its first span, but not yet when it is opened. */
	builder->ipc = ipc_counters_find(builder->summary.info);
	stats = stats_for(&builder->spans, event, struct span_stats);
	/* A foreign probe has no line, and for a file only such a name. */
	if (stats && event->site && !event->site->line && *event->site->file)
		stats->declared_as = event->site->file;
	return stats;
}

static inline int add_complete(struct summary_builder *builder, struct span_stats *stats,
			       const struct tracer_event *event)
{
	if (unlikely(call_tree_add(&builder->summary.tree, builder->cursor, event,
				   &stats->last_node) ||
		     span_figures_add(&stats->figures, event->span, &builder->ipc)))
		return out_of_memory(builder);
	return 0;
}

static int add_recent(struct summary_builder *builder, struct span_stats *stats,
		      struct span_group *group, const struct tracer_event *event)
{
	struct ending ending = { .instances = &builder->instances, .event = event };
	int err = 0;

	if (!recent_is_ordinary(stats->figures.last, event->span))
		err = recent_add(&stats->figures, &ending, MAX_INSTANCE_BYTES);
	if (!err && group && !recent_is_ordinary(group->figures.last, event->span))
		err = recent_add(&group->figures, &ending, MAX_INSTANCE_BYTES / 2);
	if (ending.kept)
		instance_put(ending.kept);
	return err;
}

/* Kept out of line, so that the usual case saves no registers for it. */
__attribute__((noinline)) static int add_any_span(struct summary_builder *builder,
						  const struct tracer_event *event)
{
	struct grouping *grouping = &builder->summary.grouping;
	struct span_group *group = NULL;
	struct span_stats *stats;

	if (event->flags & TRACER_EVENT_REPEAT || event->span->status == TRACER_SPAN_WITHDRAWN)
		return 0;
	stats = builder_span(builder, event);
	if (!stats || (grouping->field &&
		       span_groups_find(&stats->groups, grouping, event, &stats->figures, &group)))
		return out_of_memory(builder);
	if (event->span->status != TRACER_SPAN_COMPLETE) {
		stats->figures.incomplete++;
		if (group)
			group->figures.incomplete++;
		return 0;
	}
	if ((builder->live && add_recent(builder, stats, group, event)) ||
	    (group && span_figures_add(&group->figures, event->span, &builder->ipc)))
		return out_of_memory(builder);
	return add_complete(builder, stats, event);
}

static inline bool is_usual(const struct summary_builder *builder, const struct span_stats *stats,
			    const struct tracer_event *event)
{
	return stats && event->span->status == TRACER_SPAN_COMPLETE &&
	       !builder->summary.grouping.field;
}

static int on_span_end(const struct tracer_event *event, void *ctx)
{
	struct summary_builder *builder = builder_of(ctx);
	struct span_stats *stats = stats_find(&builder->spans, event);

	if (unlikely(!is_usual(builder, stats, event)))
		return add_any_span(builder, event);
	return add_complete(builder, stats, event);
}

static inline int add_live_span(struct summary_builder *builder, const struct tracer_event *event)
{
	struct span_stats *stats = stats_find(&builder->spans, event);

	if (unlikely(!is_usual(builder, stats, event) ||
		     !recent_is_ordinary(stats->figures.last, event->span)))
		return add_any_span(builder, event);
	return add_complete(builder, stats, event);
}

__attribute__((noinline)) static int note_and_add_span(struct summary_builder *builder,
						       const struct tracer_event *event)
{
	instances_note_end(&builder->instances, event);
	return add_live_span(builder, event);
}

static int on_live_span_end(const struct tracer_event *event, void *ctx)
{
	if (instances_want_end(event->span))
		return note_and_add_span(builder_of(ctx), event);
	return add_live_span(builder_of(ctx), event);
}

static int on_mark(const struct tracer_event *event, void *ctx)
{
	struct summary_builder *builder = builder_of(ctx);
	struct by_name *table =
		event->kind == TRACER_KIND_MARK ? &builder->marks : &builder->user_events;
	struct mark_stats *stats = stats_for(table, event, struct mark_stats);

	if (!stats)
		return out_of_memory(builder);
	stats->count++;
	return 0;
}

static int on_counter(const struct tracer_event *event, void *ctx)
{
	struct summary_builder *builder = builder_of(ctx);
	struct track_stats *stats = stats_for(&builder->tracks, event, struct track_stats);

	if (!stats)
		return out_of_memory(builder);
	if (!stats->count || event->value < stats->min)
		stats->min = event->value;
	if (!stats->count || event->value > stats->max)
		stats->max = event->value;
	if (event->ts_ns >= stats->last_ns) {
		stats->last = event->value;
		stats->last_ns = event->ts_ns;
	}
	stats->count++;
	stats->sum += event->value;
	return 0;
}

static int on_flow(const struct tracer_event *event, void *ctx)
{
	struct summary_builder *builder = builder_of(ctx);
	struct flow_stats *stats = stats_for(&builder->flows, event, struct flow_stats);

	if (!stats || flow_matcher_add(&builder->matcher, stats, event))
		return out_of_memory(builder);
	return 0;
}

static int add_alloc_bucket(struct alloc_stats *stats, const struct tracer_alloc_bucket *bucket)
{
	size_t i = 0;

	while (i < stats->nr_buckets && stats->buckets[i].min_bytes < bucket->min_bytes)
		i++;
	if (i < stats->nr_buckets && stats->buckets[i].min_bytes == bucket->min_bytes) {
		stats->buckets[i].count += bucket->count;
		return 0;
	}
	if (array_reserve(stats->buckets, stats->capacity, stats->nr_buckets + 1))
		return -ENOMEM;
	memmove(&stats->buckets[i + 1], &stats->buckets[i],
		(stats->nr_buckets++ - i) * sizeof(*bucket));
	stats->buckets[i] = *bucket;
	return 0;
}

static int on_alloc(const struct tracer_event *event, void *ctx)
{
	struct summary_builder *builder = builder_of(ctx);
	struct alloc_stats *stats = stats_for(&builder->allocs, event, struct alloc_stats);

	if (!stats)
		return out_of_memory(builder);
	stats->count += event->alloc->count;
	/* TRACER_UNKNOWN is the greatest value, so a sum with it stays unknown. */
	if (__builtin_add_overflow(stats->total_bytes, event->alloc->total_bytes,
				   &stats->total_bytes))
		stats->total_bytes = TRACER_UNKNOWN;
	for (uint32_t i = 0; i < event->alloc->nr_buckets; i++)
		if (add_alloc_bucket(stats, &event->alloc->buckets[i]))
			return out_of_memory(builder);
	return 0;
}

static int on_lifecycle(const struct tracer_event *event, void *ctx)
{
	struct summary_builder *builder = builder_of(ctx);

	if (coverage_take(&builder->summary.coverage, event, builder->summary.info->start_ns))
		return out_of_memory(builder);
	if (event->lifecycle->kind == TRACER_THREAD_START) {
		builder->summary.threads++;
	} else if (event->lifecycle->kind == TRACER_TRACING_PAUSE) {
		builder->summary.pauses++;
		builder->all_partial = true;
	} else if (event->lifecycle->kind == TRACER_FLUSH) {
		builder->summary.flushes++;
		builder->summary.flush_ns += event->lifecycle->value;
	}
	return 0;
}

static int on_lost(const struct tracer_event *event, void *ctx)
{
	struct summary_builder *builder = builder_of(ctx);
	const struct tracer_loss *loss = event->loss;
	/* A later version may know of more causes. */
	unsigned int cause =
		(unsigned int)loss->cause < SUMMARY_LOSS_CAUSES ? loss->cause : TRACER_LOSS_LIMIT;
	struct loss_stats *stats = &builder->summary.loss[cause];

	stats->gaps++;
	stats->ocaml_gaps += event->thread->domain >= 0;
	if (loss->events == TRACER_UNKNOWN)
		stats->uncounted_gaps++;
	else
		stats->events += loss->events;
	if (loss->sched_events != TRACER_UNKNOWN)
		stats->sched_events += loss->sched_events;
	/* A part of the file is gone, such as its end. */
	builder->all_partial |= cause == TRACER_LOSS_DAMAGE && !event->thread->pid;
	if (cause != TRACER_LOSS_PROBES_OFF && cause != TRACER_LOSS_NOT_KEPT)
		return 0;
	if (!event->name[0]) {
		builder->all_partial = true;
		return 0;
	}
	if (array_reserve(builder->name_partial, builder->name_partial_capacity,
			  (size_t)event->name_id + 1))
		return out_of_memory(builder);
	builder->name_partial[event->name_id] = true;
	return 0;
}

static int on_sample(const struct tracer_event *event, void *ctx)
{
	struct summary_builder *builder = ctx;

	return hottest_add_sample(&builder->summary.samples, builder->cursor, event->sample);
}

static int pick_samples(const struct tracer_event *event, void *ctx)
{
	struct summary_builder *builder = ctx;

	return sample_picker_add(event, &builder->picker) ? out_of_memory(builder) : 0;
}

static void subscribe_to_samples(struct summary_builder *builder)
{
	struct subscriber *subscriber = &builder->picker_subscriber;

	builder->picker =
		(struct sample_picker){ builder->cursor, .fn = on_sample, .ctx = builder };
	*subscriber = (struct subscriber){ .callbacks.sample = pick_samples, .ctx = builder };
	if (sample_picker_holds(&builder->picker))
		subscriber->callbacks.span_end = pick_samples;
	cursor_subscribe(builder->cursor, subscriber);
}

struct summary *summary_new(struct tracer_cursor *cursor, const struct summary_opts *opts)
{
	TRACER_OPTS(tracer_callbacks, callbacks, .span_end = on_span_end, .mark = on_mark,
		    .user = on_mark, .counter = on_counter, .flow_begin = on_flow,
		    .flow_end = on_flow, .alloc = on_alloc, .lifecycle = on_lifecycle,
		    .lost = on_lost);
	const struct tracer_filter *filter = opts ? opts->filter : NULL;
	struct summary_builder *builder = calloc(1, sizeof(*builder));

	if (!builder)
		return NULL;
	builder->subscriber = (struct subscriber){ .callbacks = callbacks,
						   .ctx = &builder->summary,
						   .no_end_fields = !opts || !opts->group_by };
	builder->live = opts && opts->live;
	if (builder->live) {
		builder->subscriber.callbacks.span_end = on_live_span_end;
		instances_init(&builder->instances, cursor);
	}
	cursor_subscribe(cursor, &builder->subscriber);
	builder->cursor = cursor;
	subscribe_to_samples(builder);
	builder->summary.info = tracer_cursor_info(cursor);
	if (opts)
		builder->summary.grouping.field = opts->group_by;
	if (filter) {
		builder->from_ns = filter->from_ns;
		builder->to_ns = filter->to_ns;
		builder->summary.coverage.range =
			(struct trace_range){ filter->from_ns, filter->to_ns };
	}
	if (filter && (filter->nr_names || filter->slower_than_ns))
		return &builder->summary;
	builder->thread_states = thread_states_new(cursor, filter);
	if (builder->thread_states)
		return &builder->summary;
	summary_free(&builder->summary);
	return NULL;
}

static void release_span(void *item)
{
	struct span_stats *stats = item;

	histogram_release(&stats->figures.wall_ns);
	recent_free(stats->figures.last);
	span_groups_release(&stats->groups);
	span_samples_free(stats->samples);
}

static void release_flow(void *item)
{
	histogram_release(&((struct flow_stats *)item)->wall_ns);
}

static void release_alloc(void *item)
{
	free(((struct alloc_stats *)item)->buckets);
}

static void free_table(struct by_name *table, void *list, void (*release)(void *item))
{
	for (size_t i = 0; i < table->capacity; i++) {
		if (table->items[i] && release)
			release(table->items[i]);
		free(table->items[i]);
	}
	free(table->items);
	free(list);
}

void summary_free(struct summary *summary)
{
	struct summary_builder *builder;

	if (!summary)
		return;
	builder = builder_of(summary);
	subscriber_cancel(&builder->subscriber);
	subscriber_cancel(&builder->picker_subscriber);
	sample_picker_release(&builder->picker);
	free_table(&builder->spans, summary->spans, release_span);
	free_table(&builder->marks, summary->marks, NULL);
	free_table(&builder->user_events, summary->user_events, NULL);
	free_table(&builder->tracks, summary->tracks, NULL);
	free_table(&builder->flows, summary->flows, release_flow);
	free_table(&builder->allocs, summary->allocs, release_alloc);
	instances_release(&builder->instances);
	flow_matcher_release(&builder->matcher);
	call_tree_release(&summary->tree);
	stack_tree_release(&summary->samples);
	span_samples_free(summary->unspanned);
	intern_release(&summary->grouping.other_fields);
	intern_release(&summary->stored_texts);
	coverage_release(&summary->coverage);
	thread_states_free(builder->thread_states);
	free(summary->overview.rows);
	free(summary->open_spans);
	free(builder->name_partial);
	free(builder);
}
