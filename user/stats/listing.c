// SPDX-License-Identifier: BSD-2-Clause
/* The sorted lists through which reports read a summary. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "cursor/catalog.h"
#include "stats/builder.h"

/* Each kind of statistics but a span's starts with its name. */
static int compare_names(const void *left, const void *right)
{
	return strcmp(**(const char **const *)left, **(const char **const *)right);
}

static int compare_spans(const void *left, const void *right)
{
	const struct span_stats *a = *(struct span_stats *const *)left;
	const struct span_stats *b = *(struct span_stats *const *)right;

	if (a->figures.wall_ns.total != b->figures.wall_ns.total)
		return a->figures.wall_ns.total > b->figures.wall_ns.total ? -1 : 1;
	return strcmp(a->name, b->name);
}

static int compare_open_spans(const void *left, const void *right)
{
	const struct open_span *a = left, *b = right;

	if (a->age_ns != b->age_ns)
		return a->age_ns > b->age_ns ? -1 : 1;
	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return (a->depth > b->depth) - (a->depth < b->depth);
}

/* Replaces the array at @list_ptr with the sorted statistics of @table. */
static int make_list(const struct by_name *table, void *list_ptr, size_t *size,
		     int (*compare)(const void *, const void *))
{
	void **list = calloc(table->capacity + 1, sizeof(*list)), **old;

	if (!list)
		return -ENOMEM;
	*size = 0;
	for (size_t i = 0; i < table->capacity; i++)
		if (table->items[i])
			list[(*size)++] = table->items[i];
	qsort(list, *size, sizeof(*list), compare);
	memcpy(&old, list_ptr, sizeof(old));
	memcpy(list_ptr, &list, sizeof(list));
	free(old);
	return 0;
}

static void keep_oldest(struct summary *summary)
{
	if (summary->nr_open_spans)
		qsort(summary->open_spans, summary->nr_open_spans, sizeof(*summary->open_spans),
		      compare_open_spans);
	summary->nr_open_spans = min_u64(summary->nr_open_spans, SUMMARY_MAX_OPEN_SPANS);
}

static int on_open_span(const struct tracer_event *event, void *ctx)
{
	struct summary_builder *builder = ctx;
	struct summary *summary = &builder->summary;
	struct span_stats *stats = builder_span(builder, event);
	struct open_span *span;

	if (summary->nr_open_spans == (size_t)2 * SUMMARY_MAX_OPEN_SPANS)
		keep_oldest(summary);
	if (!stats || array_reserve(summary->open_spans, builder->open_spans_capacity,
				    summary->nr_open_spans + 1)) {
		summary->out_of_memory = true;
		return -ENOMEM;
	}
	stats->open++;
	summary->open_spans_total++;
	span = &summary->open_spans[summary->nr_open_spans++];
	*span = (struct open_span){ .name = event->name,
				    .pid = event->thread->pid,
				    .tid = event->thread->tid,
				    .depth = event->span->depth,
				    .age_ns = event->span->dur_ns };
	snprintf(span->thread, sizeof(span->thread), "%s", event->thread->name);
	return 0;
}

static void list_open_spans(struct summary_builder *builder)
{
	for (size_t i = 0; i < builder->spans.capacity; i++)
		if (builder->spans.items[i])
			((struct span_stats *)builder->spans.items[i])->open = 0;
	builder->summary.nr_open_spans = 0;
	builder->summary.open_spans_total = 0;
	tracer_cursor_open_spans(builder->cursor, on_open_span, builder);
	keep_oldest(&builder->summary);
}

/* @offset is that of the flag in each of the table's statistics. */
static void flag_partial(const struct summary_builder *builder, const struct by_name *table,
			 size_t offset)
{
	for (size_t i = 0; i < table->capacity; i++)
		if (table->items[i])
			*(bool *)((char *)table->items[i] + offset) =
				builder->all_partial ||
				(i < builder->name_partial_capacity && builder->name_partial[i]);
}

static void update_recent(struct summary *summary, struct span_figures *figures)
{
	uint64_t older_ns = summary->duration_ns - recent_length_ns(summary->duration_ns);

	if (recent_update(figures, summary->info->start_ns + older_ns))
		summary->out_of_memory = true;
}

static void update_spans(struct summary_builder *builder)
{
	for (size_t i = 0; i < builder->spans.capacity; i++) {
		struct span_stats *stats = builder->spans.items[i];

		if (!stats)
			continue;
		update_recent(&builder->summary, &stats->figures);
		for (size_t g = 0; g < stats->groups.size; g++)
			update_recent(&builder->summary, &stats->groups.items[g]->figures);
		span_groups_sort(&stats->groups);
	}
}

static void update_duration(struct summary_builder *builder)
{
	struct summary *summary = &builder->summary;
	const struct tracer_info *info = summary->info;
	uint64_t duration_ns = max_u64(info->end_ns, info->start_ns) - info->start_ns;

	coverage_advance(&summary->coverage, duration_ns);
	if (builder->to_ns)
		duration_ns = min_u64(duration_ns, builder->to_ns);
	duration_ns -= min_u64(duration_ns, builder->from_ns);
	summary->duration_ns = duration_ns;
}

/* That count is in the last chunk. */
static void doubt_what_was_not_kept(struct summary *summary)
{
	struct loss_stats *not_kept = &summary->loss[TRACER_LOSS_NOT_KEPT];

	if (!not_kept->events && summary->loss[TRACER_LOSS_DAMAGE].gaps)
		not_kept->uncounted_gaps = not_kept->gaps;
}

/* A foreign probe has no line. */
static void note_own_site(const struct descriptor *site, void *found)
{
	*(bool *)found |= site->line != 0;
}

static int update_overview(struct summary_builder *builder)
{
	struct summary *summary = &builder->summary;
	bool has_own_probes = false;

	cursor_each_site(builder->cursor, note_own_site, &has_own_probes);
	summary->overview.known = builder->thread_states && !has_own_probes &&
				  summary->info->origin == TRACER_ORIGIN_BPF &&
				  !summary_is_of_excerpts(summary);
	if (!summary->overview.known)
		return 0;
	hot_stacks_of(&summary->overview.on_cpu, &summary->samples);
	return thread_states_list(builder->thread_states, &summary->overview);
}

int builder_make_lists(struct summary_builder *builder)
{
	struct summary *summary = &builder->summary;

	if (make_list(&builder->spans, &summary->spans, &summary->nr_spans, compare_spans) ||
	    make_list(&builder->marks, &summary->marks, &summary->nr_marks, compare_names) ||
	    make_list(&builder->user_events, &summary->user_events, &summary->nr_user_events,
		      compare_names) ||
	    make_list(&builder->tracks, &summary->tracks, &summary->nr_tracks, compare_names) ||
	    make_list(&builder->flows, &summary->flows, &summary->nr_flows, compare_names) ||
	    make_list(&builder->allocs, &summary->allocs, &summary->nr_allocs, compare_names))
		return -ENOMEM;
	return call_tree_sort(&summary->tree);
}

int summary_update(struct summary *summary)
{
	struct summary_builder *builder = container_of(summary, struct summary_builder, summary);

	update_duration(builder);
	list_open_spans(builder);
	update_spans(builder);
	flag_partial(builder, &builder->spans, offsetof(struct span_stats, partial));
	flag_partial(builder, &builder->marks, offsetof(struct mark_stats, partial));
	flag_partial(builder, &builder->user_events, offsetof(struct mark_stats, partial));
	flag_partial(builder, &builder->tracks, offsetof(struct track_stats, partial));
	flag_partial(builder, &builder->flows, offsetof(struct flow_stats, partial));
	flag_partial(builder, &builder->allocs, offsetof(struct alloc_stats, partial));
	doubt_what_was_not_kept(summary);
	if (summary->out_of_memory || sample_picker_flush(&builder->picker))
		return -ENOMEM;
	return builder_make_lists(builder) ?: hottest_update(summary) ?: update_overview(builder);
}

bool summary_has_gaps(const struct summary *summary)
{
	for (size_t cause = 0; cause < SUMMARY_LOSS_CAUSES; cause++)
		if (summary->loss[cause].gaps)
			return true;
	return false;
}

bool summary_has_uncounted_loss(const struct summary *summary)
{
	for (size_t cause = 0; cause < SUMMARY_LOSS_CAUSES; cause++)
		if (cause != TRACER_LOSS_PROBES_OFF && cause != TRACER_LOSS_NOT_KEPT &&
		    summary->loss[cause].uncounted_gaps)
			return true;
	return summary_is_of_excerpts(summary);
}

uint64_t summary_lost_events(const struct summary *summary)
{
	uint64_t events = 0;

	for (size_t cause = 0; cause < SUMMARY_LOSS_CAUSES; cause++)
		if (cause != TRACER_LOSS_NOT_KEPT)
			events += summary->loss[cause].events;
	return !events && summary_has_uncounted_loss(summary) ? TRACER_UNKNOWN : events;
}
