// SPDX-License-Identifier: BSD-2-Clause
/* Reading the summary that version 0.1 stored: the JSON of its report, with no histograms. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/json_check.h"
#include "export/details.h"
#include "stats/restore.h"

#define OCAML_LOSS ": OCaml overwrote them"
#define IPC_CYCLES 0x1p52

/* What is null or absent is TRACER_UNKNOWN. A large integer is a string. */
static uint64_t measured(struct bytes object, const char *key)
{
	struct json_number number = json_number(json_member(object, key));

	return number.s[0] ? strtoull(number.s, NULL, 10) : TRACER_UNKNOWN;
}

static uint64_t count_of(struct bytes object, const char *key)
{
	return strtoull(json_number(json_member(object, key)).s, NULL, 10);
}

static double real_of(struct bytes object, const char *key)
{
	return strtod(json_number(json_member(object, key)).s, NULL);
}

static bool starts_as(struct bytes value, char first)
{
	return bytes_left(&value) && *value.pos == (uint8_t)first;
}

static bool flag_of(struct bytes object, const char *key)
{
	return starts_as(json_member(object, key), 't');
}

static const char *string_of(struct restorer *restorer, struct bytes value, size_t *size)
{
	struct buffer text = { 0 };
	const char *kept;

	restorer->bad |= json_unquote(value, &text) != 0;
	kept = restore_text(restorer, text.data, text.size);
	if (size)
		*size = text.size;
	buffer_release(&text);
	return kept;
}

static const char *text_of(struct restorer *restorer, struct bytes object, const char *key)
{
	return string_of(restorer, json_member(object, key), NULL);
}

/* Each percentile stands for the ranks from its own to the next one's. */
static void get_histogram(struct restorer *restorer, struct bytes object,
			  struct histogram *histogram)
{
	static const struct {
		const char *key;
		double next_share;
	} points[] = { { "p50", 0.9 }, { "p90", 0.99 }, { "p99", 0.999 }, { "p999", 1 } };
	struct bytes wall = json_member(object, "wall_ns");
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

static void get_counters(struct restorer *restorer, struct bytes object,
			 struct span_figures *figures)
{
	struct bytes counters = json_inside(json_member(object, "counters")), counter;
	double ipc = real_of(object, "ipc");

	for (uint32_t i = 0;
	     i < restorer->summary->info->nr_counters && json_next(&counters, NULL, &counter);
	     i++) {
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

static void get_figures(struct restorer *restorer, struct bytes object,
			struct span_figures *figures)
{
	struct bytes waits = json_member(object, "blocked_by_ns");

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

static void get_group(struct restorer *restorer, struct bytes object)
{
	struct span_group *group = restore_group(restorer);
	struct bytes value = json_member(object, "value");
	struct json_number number = json_number(value);

	if (!group)
		return;
	if (starts_as(value, '"')) {
		group->value.type = TRACER_FIELD_STR;
		group->value.data = string_of(restorer, value, &group->value.size);
	} else if (strpbrk(number.s, ".e")) {
		group->value = (struct tracer_field){ .type = TRACER_FIELD_F64,
						      .f64 = strtod(number.s, NULL) };
	} else if (number.s[0]) {
		group->value = (struct tracer_field){ .type = TRACER_FIELD_I64,
						      .i64 = strtoll(number.s, NULL, 10) };
	}
	group->value.cut = flag_of(object, "cut");
	group->overflow = flag_of(object, "overflow");
	get_figures(restorer, object, &group->figures);
}

static void get_each(struct restorer *restorer, struct bytes object, const char *key,
		     void (*get)(struct restorer *restorer, struct bytes item))
{
	struct bytes items = json_inside(json_member(object, key)), item;

	while (!restorer->bad && json_next(&items, NULL, &item))
		get(restorer, item);
}

static void get_span(struct restorer *restorer, struct bytes object)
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

static void get_counted(struct restorer *restorer, struct bytes object, enum item_kind kind)
{
	struct mark_stats *mark = restore_item(restorer, kind);

	if (mark)
		*mark = (struct mark_stats){ text_of(restorer, object, "name"),
					     flag_of(object, "partial"),
					     count_of(object, "count") };
}

static void get_mark(struct restorer *restorer, struct bytes object)
{
	get_counted(restorer, object, ITEM_MARK);
}

static void get_user_event(struct restorer *restorer, struct bytes object)
{
	get_counted(restorer, object, ITEM_USER_EVENT);
}

static void get_flow(struct restorer *restorer, struct bytes object)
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

static void get_track(struct restorer *restorer, struct bytes object)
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

static void get_alloc(struct restorer *restorer, struct bytes object)
{
	struct bytes items = json_inside(json_member(object, "buckets")), item;
	struct alloc_stats *alloc = restore_item(restorer, ITEM_ALLOC);
	struct tracer_alloc_bucket *bucket;

	if (!alloc)
		return;
	alloc->name = text_of(restorer, object, "name");
	alloc->partial = flag_of(object, "partial");
	alloc->count = count_of(object, "count");
	alloc->total_bytes = measured(object, "total_bytes");
	while (json_next(&items, NULL, &item) && (bucket = restore_bucket(restorer, alloc)))
		*bucket = (struct tracer_alloc_bucket){ count_of(item, "min_bytes"),
							measured(item, "max_bytes"),
							count_of(item, "count") };
}

/* restore_node() bounds the recursion. NOLINTNEXTLINE(misc-no-recursion) */
static void get_nodes(struct restorer *restorer, struct bytes array, uint64_t depth)
{
	struct bytes items = json_inside(array), item;

	while (!restorer->bad && json_next(&items, NULL, &item)) {
		struct call_node *node =
			restore_node(restorer, depth, text_of(restorer, item, "name"));

		if (!node)
			return;
		node->count = count_of(item, "count");
		node->total_ns = count_of(item, "total_ns");
		node->self_ns = count_of(item, "self_ns");
		get_nodes(restorer, json_member(item, "children"), depth + 1);
	}
}

static void get_open_span(struct restorer *restorer, struct bytes object)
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

static void get_loss(struct restorer *restorer, struct bytes object)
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

static void get_counter_set(struct restorer *restorer, struct bytes root, struct tracer_info *info)
{
	struct bytes set = json_member(root, "counter_set"), cost = json_member(root, "probe_cost");
	struct bytes names = json_inside(json_member(set, "names")), name;
	const char *choice = text_of(restorer, set, "choice");

	info->counter_choice = !strcmp(choice, "hardware")   ? TRACER_COUNTERS_HARDWARE
			       : !strcmp(choice, "software") ? TRACER_COUNTERS_SOFTWARE
							     : TRACER_COUNTERS_GIVEN;
	info->probe_cost_ns = measured(cost, "counted_probe_ns");
	info->empty_span_ns = measured(cost, "empty_span_ns");
	for (uint32_t i = 0; i < TRACER_MAX_COUNTERS && json_next(&names, NULL, &name); i++) {
		info->counters[info->nr_counters++] = string_of(restorer, name, NULL);
		info->empty_span_counters[i] =
			measured(json_member(cost, "empty_span_counters"), info->counters[i]);
	}
}

static void get_trace(struct restorer *restorer, struct bytes root, struct tracer_info *info)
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

void restore_json(struct restorer *restorer, struct bytes in)
{
	struct loss_stats *overflow = &restorer->summary->loss[TRACER_LOSS_OVERFLOW];
	struct bytes json = blob_get(&in);

	restorer->bad =
		!json_is_plain(json.pos, bytes_left(&json)) || count_of(json, "version") != 1;
	if (restorer->bad)
		return;
	restorer->summary->percentiles_only = true;
	get_trace(restorer, json, &restorer->collector->stored_info);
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
	get_nodes(restorer, json_member(json, "call_tree"), 0);
	get_each(restorer, json, "open_spans", get_open_span);
}
