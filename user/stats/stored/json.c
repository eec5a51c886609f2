// SPDX-License-Identifier: BSD-2-Clause
/* Reading the summary that version 0.1 stored: the JSON of its report, with no histograms. */
#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "export/details.h"
#include "stats/stored/restore.h"

#define OCAML_LOSS ": OCaml overwrote them"
#define IPC_CYCLES 0x1p52

/* A large integer may be a string, or a real: see parse(). What is none gives @otherwise. */
static uint64_t integer_or(const json_t *object, const char *key, uint64_t otherwise)
{
	const json_t *value = json_object_get(object, key);
	double real = json_real_value(value);

	if (json_is_integer(value))
		return (uint64_t)json_integer_value(value);
	if (json_is_string(value))
		return strtoull(json_string_value(value), NULL, 10);
	if (!json_is_real(value) || real < -0x1p63)
		return otherwise;
	return real < 0 ? (uint64_t)(int64_t)real : real < 0x1p64 ? (uint64_t)real : UINT64_MAX;
}

static uint64_t measured(const json_t *object, const char *key)
{
	return integer_or(object, key, TRACER_UNKNOWN);
}

static uint64_t count_of(const json_t *object, const char *key)
{
	return integer_or(object, key, 0);
}

static double real_of(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static bool flag_of(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

/* What is not a string is empty. */
static const char *string_of(struct restorer *restorer, const json_t *value)
{
	return restore_text(restorer, json_string_value(value), json_string_length(value));
}

static const char *text_of(struct restorer *restorer, const json_t *object, const char *key)
{
	return string_of(restorer, json_object_get(object, key));
}

/* Each percentile stands for the ranks from its own to the next one's. */
static void get_histogram(struct restorer *restorer, const json_t *object,
			  struct histogram *histogram)
{
	static const struct {
		const char *key;
		double next_share;
	} points[] = { { "p50", 0.9 }, { "p90", 0.99 }, { "p99", 0.999 }, { "p999", 1 } };
	const json_t *wall = json_object_get(object, "wall_ns");
	uint64_t count = count_of(object, "count");

	if (!count)
		return;
	restore_values(restorer, histogram, count_of(wall, "min"), 1);
	for (size_t i = 0; i < ARRAY_SIZE(points); i++)
		restore_values(restorer, histogram, count_of(wall, points[i].key),
			       sub_or_zero(histogram_rank(count, points[i].next_share) - 1,
					   histogram->count));
	restore_values(restorer, histogram, count_of(wall, "max"), count - histogram->count);
	histogram->total = count_of(wall, "total");
}

static void get_counters(struct restorer *restorer, const json_t *object,
			 struct span_figures *figures)
{
	json_t *counters = json_object_get(object, "counters");
	void *member = json_object_iter(counters);
	double ipc = real_of(object, "ipc");

	for (uint32_t i = 0; i < restorer->summary->info->nr_counters && member;
	     i++, member = json_object_iter_next(counters, member)) {
		const json_t *counter = json_object_iter_value(member);

		figures->counters[i] = (struct counter_total){ count_of(counter, "total"),
							       count_of(counter, "spans") };
		figures->counted =
			max_u64(max_u64(figures->counted, figures->counters[i].spans), 1);
	}
	if (measured(object, "ipc") != TRACER_UNKNOWN && ipc >= 0 && ipc * IPC_CYCLES < 0x1p63) {
		figures->ipc_cycles = (uint64_t)IPC_CYCLES;
		figures->ipc_instructions = (uint64_t)(ipc * IPC_CYCLES);
	}
}

static void get_figures(struct restorer *restorer, const json_t *object,
			struct span_figures *figures)
{
	const json_t *waits = json_object_get(object, "blocked_by_ns");

	get_histogram(restorer, object, &figures->wall_ns);
	figures->self_ns = count_of(object, "self_ns");
	figures->incomplete = sub_or_zero(count_of(object, "incomplete"), count_of(object, "open"));
	figures->time_ns[TIME_RUN_QUEUE] = count_of(object, "run_queue_ns");
	figures->time_ns[TIME_THROTTLED] = count_of(object, "throttled_ns");
	figures->time_ns[TIME_BLOCKED] = count_of(object, "blocked_ns");
	figures->time_ns[TIME_IO] = count_of(waits, "io");
	figures->time_ns[TIME_FUTEX] = count_of(waits, "futex");
	figures->time_ns[TIME_SLEEP] = count_of(waits, "sleep");
	figures->time_ns[TIME_OTHER_WAIT] = count_of(waits, "other");
	figures->time_ns[TIME_UNKNOWN] = count_of(object, "unknown_ns");
	get_counters(restorer, object, figures);
}

static void get_group(struct restorer *restorer, const json_t *object)
{
	struct span_group *group = restore_group(restorer);
	const json_t *value = json_object_get(object, "value");

	if (!group)
		return;
	if (json_is_string(value))
		group->value = (struct tracer_field){ .type = TRACER_FIELD_STR,
						      .data = string_of(restorer, value),
						      .size = json_string_length(value) };
	else if (json_is_real(value))
		group->value = (struct tracer_field){ .type = TRACER_FIELD_F64,
						      .f64 = json_real_value(value) };
	else if (json_is_integer(value))
		group->value = (struct tracer_field){ .type = TRACER_FIELD_I64,
						      .i64 = json_integer_value(value) };
	group->value.cut = flag_of(object, "cut");
	group->overflow = flag_of(object, "overflow");
	get_figures(restorer, object, &group->figures);
}

static void get_each(struct restorer *restorer, const json_t *object, const char *key,
		     void (*get)(struct restorer *restorer, const json_t *item))
{
	const json_t *items = json_object_get(object, key), *item;

	for (size_t i = 0; !restorer->bad && (item = json_array_get(items, i)); i++)
		get(restorer, item);
}

static void get_span(struct restorer *restorer, const json_t *object)
{
	struct span_stats *span = restore_item(restorer, ITEM_SPAN);

	if (!span)
		return;
	span->name = text_of(restorer, object, "name");
	span->partial = flag_of(object, "partial");
	span->open = count_of(object, "open");
	get_figures(restorer, object, &span->figures);
	get_each(restorer, object, "groups", get_group);
}

static void get_counted(struct restorer *restorer, const json_t *object, enum item_kind kind)
{
	struct mark_stats *mark = restore_item(restorer, kind);

	if (mark)
		*mark = (struct mark_stats){ text_of(restorer, object, "name"),
					     flag_of(object, "partial"),
					     count_of(object, "count") };
}

static void get_mark(struct restorer *restorer, const json_t *object)
{
	get_counted(restorer, object, ITEM_MARK);
}

static void get_user_event(struct restorer *restorer, const json_t *object)
{
	get_counted(restorer, object, ITEM_USER_EVENT);
}

static void get_flow(struct restorer *restorer, const json_t *object)
{
	struct flow_stats *flow = restore_item(restorer, ITEM_FLOW);

	if (!flow)
		return;
	flow->name = text_of(restorer, object, "name");
	flow->partial = flag_of(object, "partial");
	get_histogram(restorer, object, &flow->wall_ns);
	flow->unended = count_of(object, "unended");
	flow->unbegun = count_of(object, "unbegun");
	flow->forgotten = count_of(object, "forgotten");
}

static void get_track(struct restorer *restorer, const json_t *object)
{
	struct track_stats *track = restore_item(restorer, ITEM_TRACK);
	double sum = round(real_of(object, "mean") * (double)count_of(object, "count"));

	if (track)
		*track = (struct track_stats){ .name = text_of(restorer, object, "name"),
					       .partial = flag_of(object, "partial"),
					       .count = count_of(object, "count"),
					       .min = (int64_t)count_of(object, "min"),
					       .max = (int64_t)count_of(object, "max"),
					       .last = (int64_t)count_of(object, "last"),
					       .sum = fabs(sum) < 0x1p127 ? (__int128)sum : 0 };
}

static void get_alloc(struct restorer *restorer, const json_t *object)
{
	const json_t *items = json_object_get(object, "buckets"), *item;
	struct alloc_stats *alloc = restore_item(restorer, ITEM_ALLOC);
	struct tracer_alloc_bucket *bucket;

	if (!alloc)
		return;
	alloc->name = text_of(restorer, object, "name");
	alloc->partial = flag_of(object, "partial");
	alloc->count = count_of(object, "count");
	alloc->total_bytes = measured(object, "total_bytes");
	for (size_t i = 0;
	     (item = json_array_get(items, i)) && (bucket = restore_bucket(restorer, alloc)); i++)
		*bucket = (struct tracer_alloc_bucket){ count_of(item, "min_bytes"),
							measured(item, "max_bytes"),
							count_of(item, "count") };
}

/* restore_node() bounds the recursion. NOLINTNEXTLINE(misc-no-recursion) */
static void get_nodes(struct restorer *restorer, const json_t *array, uint64_t depth)
{
	const json_t *item;

	for (size_t i = 0; !restorer->bad && (item = json_array_get(array, i)); i++) {
		struct call_node *node =
			restore_node(restorer, depth, text_of(restorer, item, "name"));

		if (!node)
			return;
		node->count = count_of(item, "count");
		node->total_ns = count_of(item, "total_ns");
		node->self_ns = count_of(item, "self_ns");
		get_nodes(restorer, json_object_get(item, "children"), depth + 1);
	}
}

static void get_open_span(struct restorer *restorer, const json_t *object)
{
	struct open_span *span = restore_open_span(restorer);

	if (!span)
		return;
	*span = (struct open_span){ .name = text_of(restorer, object, "name"),
				    .pid = (pid_t)count_of(object, "pid"),
				    .tid = (pid_t)count_of(object, "tid"),
				    .depth = (uint32_t)count_of(object, "depth"),
				    .age_ns = count_of(object, "age_ns") };
	snprintf(span->thread, sizeof(span->thread), "%s", text_of(restorer, object, "thread"));
}

static void get_loss(struct restorer *restorer, const json_t *object)
{
	const char *name = text_of(restorer, object, "cause");

	for (int cause = 0; cause < SUMMARY_LOSS_CAUSES; cause++)
		if (!strcmp(name, loss_cause_name((enum tracer_loss_cause)cause)))
			restorer->summary->loss[cause] = (struct loss_stats){
				.gaps = count_of(object, "gaps"),
				.uncounted_gaps = count_of(object, "uncounted_gaps"),
				.events = count_of(object, "events"),
				.sched_events = count_of(object, "sched_events"),
			};
}

static void get_counter_set(struct restorer *restorer, const json_t *root, struct tracer_info *info)
{
	const json_t *set = json_object_get(root, "counter_set");
	const json_t *cost = json_object_get(root, "probe_cost");
	const json_t *names = json_object_get(set, "names"), *name;
	const char *choice = text_of(restorer, set, "choice");

	info->counter_choice = !strcmp(choice, "hardware")   ? TRACER_COUNTERS_HARDWARE
			       : !strcmp(choice, "software") ? TRACER_COUNTERS_SOFTWARE
							     : TRACER_COUNTERS_GIVEN;
	info->probe_cost_ns = measured(cost, "counted_probe_ns");
	info->empty_span_ns = measured(cost, "empty_span_ns");
	for (uint32_t i = 0; i < TRACER_MAX_COUNTERS && (name = json_array_get(names, i)); i++) {
		info->counters[info->nr_counters++] = string_of(restorer, name);
		info->empty_span_counters[i] =
			measured(json_object_get(cost, "empty_span_counters"), info->counters[i]);
	}
}

static void get_trace(struct restorer *restorer, const json_t *root, struct tracer_info *info)
{
	const char *group_by = text_of(restorer, root, "group_by");
	struct summary *summary = restorer->summary;
	struct tm utc = { 0 };

	if (strptime(text_of(restorer, root, "started_at"), "%Y-%m-%dT%H:%M:%SZ", &utc))
		info->started_at_ns = (uint64_t)timegm(&utc) * NS_PER_S;
	info->target = text_of(restorer, root, "target");
	info->origin = strcmp(text_of(restorer, root, "origin"), "self") ? TRACER_ORIGIN_BPF
									 : TRACER_ORIGIN_SELF;
	info->events = count_of(root, "events");
	info->sched_events = count_of(root, "sched_events");
	get_counter_set(restorer, root, info);
	summary->duration_ns = count_of(root, "duration_ns");
	summary->pauses = count_of(root, "pauses");
	summary->flushes = count_of(root, "flushes");
	summary->flush_ns = count_of(root, "flush_ns");
	summary->tree.cut = flag_of(root, "call_tree_cut");
	summary->grouping.field = *group_by ? group_by : NULL;
}

/* Jansson refuses an integer above INT64_MAX. Rounding the largest is better than no summary. */
static json_t *parse(struct bytes text)
{
	const char *start = (const char *)text.pos;
	size_t size = bytes_left(&text);

	return json_loadb(start, size, JSON_ALLOW_NUL, NULL)
		       ?: json_loadb(start, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

/* @in is what follows the JSON. */
static void get_summary(struct restorer *restorer, const json_t *json, struct bytes in)
{
	struct loss_stats *overflow = &restorer->summary->loss[TRACER_LOSS_OVERFLOW];

	restorer->summary->percentiles_only = true;
	get_trace(restorer, json, &restorer->builder->stored_info);
	get_each(restorer, json, "loss", get_loss);
	/* Only the texts after the JSON tell whose ring overflowed. */
	if (bytes_left(&in) && memmem(in.pos, bytes_left(&in), OCAML_LOSS, strlen(OCAML_LOSS)))
		overflow->ocaml_gaps = overflow->gaps;
	get_each(restorer, json, "spans", get_span);
	get_each(restorer, json, "marks", get_mark);
	get_each(restorer, json, "user_events", get_user_event);
	get_each(restorer, json, "flows", get_flow);
	get_each(restorer, json, "counter_tracks", get_track);
	get_each(restorer, json, "allocations", get_alloc);
	get_nodes(restorer, json_object_get(json, "call_tree"), 0);
	get_each(restorer, json, "open_spans", get_open_span);
}

void restore_json(struct restorer *restorer, struct bytes in)
{
	json_t *json = parse(blob_get(&in));

	restorer->bad = count_of(json, "version") != 1;
	if (!restorer->bad)
		get_summary(restorer, json, in);
	json_decref(json);
}
