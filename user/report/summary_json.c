// SPDX-License-Identifier: BSD-2-Clause
/* A summary as JSON. docs/json.md describes the keys, which only ever grow in number. */
#include <string.h>
#include <time.h>

#include "export/details_json.h"
#include "report/coverage.h"
#include "report/summary.h"

#define JSON_VERSION 1

static void put_histogram(struct json *json, const struct histogram *histogram)
{
	json_object_begin(json, "wall_ns");
	json_u64(json, "total", histogram->total);
	json_measured(json, "min", histogram_quantile(histogram, 0));
	json_measured(json, "p50", histogram_quantile(histogram, 0.5));
	json_measured(json, "p90", histogram_quantile(histogram, 0.9));
	json_measured(json, "p99", histogram_quantile(histogram, 0.99));
	json_measured(json, "p999", histogram_quantile(histogram, 0.999));
	json_measured(json, "max", histogram_quantile(histogram, 1));
	json_object_end(json);
}

/* Where a category's figure goes, in the order in which they are written. */
enum json_place {
	AS_ROOT,
	AS_PART,
	AS_WAIT,
	AS_LAST_WAIT,
};

static enum json_place place_of(enum time_category category)
{
	if (time_category_is_root(category))
		return AS_ROOT;
	if (time_categories[category].parent != TIME_BLOCKED)
		return AS_PART;
	return time_categories[category].rest ? AS_LAST_WAIT : AS_WAIT;
}

static void put_times(struct json *json, const struct breakdown *breakdown, enum json_place place)
{
	for (enum time_category category = 0; category < NR_TIME_CATEGORIES; category++) {
		const struct time_category_info *info = &time_categories[category];

		if (time_category_is_measured(category) && place_of(category) == place)
			json_measured(json, place < AS_WAIT ? info->key_ns : info->key,
				      breakdown->ns[category]);
	}
}

static void put_breakdown(struct json *json, const struct breakdown *breakdown)
{
	put_times(json, breakdown, AS_ROOT);
	put_times(json, breakdown, AS_PART);
	json_object_begin(json, "blocked_by_ns");
	put_times(json, breakdown, AS_WAIT);
	put_times(json, breakdown, AS_LAST_WAIT);
	json_object_end(json);
}

static void put_states(struct json *json, const struct span_figures *figures)
{
	bool known = span_has_states(figures);

	if (!figures->nr_async) {
		json_absent(json, "async");
		return;
	}
	json_object_begin(json, "async");
	json_measured(json, "running_ns", known ? figures->running_ns : TRACER_UNKNOWN);
	json_measured(json, "ready_ns", known ? figures->time_ns[TIME_READY] : TRACER_UNKNOWN);
	json_measured(json, "waiting_ns", known ? figures->time_ns[TIME_WAITING] : TRACER_UNKNOWN);
	json_measured(json, "runs", known ? figures->nr_runs : TRACER_UNKNOWN);
	json_object_end(json);
}

static void put_figures(struct json *json, const struct tracer_info *info,
			const struct span_figures *figures)
{
	struct breakdown breakdown = span_breakdown(info, figures);

	put_histogram(json, &figures->wall_ns);
	json_u64(json, "self_ns", figures->self_ns);
	put_breakdown(json, &breakdown);
	put_states(json, figures);
	json_object_begin(json, "counters");
	for (uint32_t i = 0; figures->counted && i < info->nr_counters; i++) {
		uint64_t instances = span_counter_instances(figures, i);

		json_object_begin(json, info->counters[i]);
		json_measured(json, "total",
			      instances ? figures->counters[i].total : TRACER_UNKNOWN);
		json_u64(json, "spans", instances);
		json_object_end(json);
	}
	json_object_end(json);
	json_double(json, "ipc", span_ipc(figures));
}

static void put_value(struct json *json, const struct tracer_field *field)
{
	struct detail value;

	detail_of_field(&value, field);
	value.name = "value";
	json_details(json, &value, 1);
}

/* @samples may be NULL. */
static void put_samples(struct json *json, const char *key, const struct summary *summary,
			const struct span_samples *samples)
{
	if (!summary->info->sample_period_ns) {
		json_absent(json, key);
		return;
	}
	json_object_begin(json, key);
	json_u64(json, "count", samples ? samples->count : 0);
	json_array_begin(json, "hottest");
	for (size_t i = 0; samples && i < samples->nr_hottest; i++) {
		const struct hot_function *function = &samples->hottest[i];

		json_object_begin(json, NULL);
		json_str(json, "name", function->name);
		json_str(json, "module", *function->module ? function->module : NULL);
		json_str(json, "under", *function->under ? function->under : NULL);
		json_u64(json, "self", function->self);
		json_u64(json, "total", function->total);
		json_object_end(json);
	}
	json_array_end(json);
	json_object_end(json);
}

static void put_span(struct json *json, const struct summary *summary,
		     const struct span_stats *span)
{
	json_object_begin(json, NULL);
	json_str(json, "name", span->name);
	json_u64(json, "count", span->figures.wall_ns.count);
	json_u64(json, "incomplete", span->figures.incomplete + span->open);
	json_u64(json, "open", span->open);
	json_bool(json, "partial", span->partial);
	json_measured(json, "covered_ns", report_covered_ns(summary, span_coverage(summary, span)));
	put_figures(json, summary->info, &span->figures);
	put_samples(json, "samples", summary, span->samples);
	json_array_begin(json, "groups");
	for (size_t i = 0; i < span->groups.size; i++) {
		const struct span_group *group = span->groups.items[i];

		json_object_begin(json, NULL);
		put_value(json, &group->value);
		json_bool(json, "cut", group->value.cut);
		json_bool(json, "overflow", group->overflow);
		json_u64(json, "count", group->figures.wall_ns.count);
		json_u64(json, "incomplete", group->figures.incomplete);
		put_figures(json, summary->info, &group->figures);
		json_object_end(json);
	}
	json_array_end(json);
	json_object_end(json);
}

static void put_marks(struct json *json, const char *key, struct mark_stats *const *marks,
		      size_t count)
{
	json_array_begin(json, key);
	for (size_t i = 0; i < count; i++) {
		json_object_begin(json, NULL);
		json_str(json, "name", marks[i]->name);
		json_u64(json, "count", marks[i]->count);
		json_bool(json, "partial", marks[i]->partial);
		json_object_end(json);
	}
	json_array_end(json);
}

static void put_flow(struct json *json, const struct flow_stats *flow)
{
	json_object_begin(json, NULL);
	json_str(json, "name", flow->name);
	json_u64(json, "count", flow->wall_ns.count);
	json_bool(json, "partial", flow->partial);
	put_histogram(json, &flow->wall_ns);
	json_u64(json, "unended", flow->unended);
	json_u64(json, "unbegun", flow->unbegun);
	json_u64(json, "forgotten", flow->forgotten);
	json_object_end(json);
}

static void put_track(struct json *json, const struct track_stats *track)
{
	json_object_begin(json, NULL);
	json_str(json, "name", track->name);
	json_u64(json, "count", track->count);
	json_bool(json, "partial", track->partial);
	json_exact_i64(json, "min", track->min);
	json_double(json, "mean", (double)track->sum / (double)track->count);
	json_exact_i64(json, "max", track->max);
	json_exact_i64(json, "last", track->last);
	json_object_end(json);
}

static void put_alloc(struct json *json, const struct alloc_stats *alloc)
{
	json_object_begin(json, NULL);
	json_str(json, "name", alloc->name);
	json_u64(json, "count", alloc->count);
	json_bool(json, "partial", alloc->partial);
	json_measured(json, "total_bytes", alloc->total_bytes);
	json_buckets(json, "buckets", alloc->buckets, alloc->nr_buckets);
	json_object_end(json);
}

/* CALL_TREE_MAX_DEPTH bounds the recursion. NOLINTNEXTLINE(misc-no-recursion) */
static void put_children(struct json *json, const char *key, const struct call_node *parent)
{
	json_array_begin(json, key);
	for (const struct call_node *node = parent->first_child; node; node = node->next_sibling) {
		json_object_begin(json, NULL);
		json_str(json, "name", node->name);
		json_u64(json, "count", node->count);
		json_u64(json, "total_ns", node->total_ns);
		json_u64(json, "self_ns", node->self_ns);
		put_children(json, "children", node);
		json_object_end(json);
	}
	json_array_end(json);
}

static void put_open_span(struct json *json, const struct open_span *span)
{
	json_object_begin(json, NULL);
	json_str(json, "name", span->name);
	json_i64(json, "pid", span->pid);
	json_measured(json, "tid", span->tid ? (uint64_t)span->tid : TRACER_UNKNOWN);
	json_str(json, "thread", span->thread);
	json_u64(json, "depth", span->depth);
	json_u64(json, "age_ns", span->age_ns);
	json_object_end(json);
}

static void put_loss(struct json *json, const struct summary *summary)
{
	json_measured(json, "lost_events", summary_lost_events(summary));
	json_array_begin(json, "loss");
	for (size_t cause = 0; cause < SUMMARY_LOSS_CAUSES; cause++) {
		const struct loss_stats *loss = &summary->loss[cause];

		if (!loss->gaps)
			continue;
		json_object_begin(json, NULL);
		json_str(json, "cause", loss_cause_name((enum tracer_loss_cause)cause));
		json_u64(json, "gaps", loss->gaps);
		json_u64(json, "uncounted_gaps", loss->uncounted_gaps);
		json_measured(json, "events",
			      loss->events || !loss->uncounted_gaps ? loss->events
								    : TRACER_UNKNOWN);
		json_u64(json, "sched_events", loss->sched_events);
		json_object_end(json);
	}
	json_array_end(json);
}

static void put_counter_set(struct json *json, const struct tracer_info *info)
{
	const char *choice = info->counter_choice == TRACER_COUNTERS_HARDWARE	? "hardware"
			     : info->counter_choice == TRACER_COUNTERS_SOFTWARE ? "software"
										: "given";

	json_object_begin(json, "counter_set");
	json_str(json, "choice", info->origin == TRACER_ORIGIN_SELF ? NULL : choice);
	json_array_begin(json, "names");
	for (uint32_t i = 0; i < info->nr_counters; i++)
		json_str(json, NULL, info->counters[i]);
	json_array_end(json);
	json_object_end(json);
	json_object_begin(json, "probe_cost");
	json_measured(json, "counted_probe_ns", info->probe_cost_ns);
	json_measured(json, "empty_span_ns", info->empty_span_ns);
	json_object_begin(json, "empty_span_counters");
	for (uint32_t i = 0; i < info->nr_counters; i++)
		json_measured(json, info->counters[i], info->empty_span_counters[i]);
	json_object_end(json);
	json_object_end(json);
}

static void put_trace(struct json *json, const struct summary *summary)
{
	const struct tracer_info *info = summary->info;
	bool self = info->origin == TRACER_ORIGIN_SELF;
	time_t seconds = (time_t)(info->started_at_ns / NS_PER_S);
	char started_at[32];
	struct tm utc;

	json_u64(json, "version", JSON_VERSION);
	if (info->started_at_ns && gmtime_r(&seconds, &utc) &&
	    strftime(started_at, sizeof(started_at), "%Y-%m-%dT%H:%M:%SZ", &utc))
		json_str(json, "started_at", started_at);
	else
		json_absent(json, "started_at");
	json_str(json, "target", info->target);
	json_str(json, "origin", self ? "self" : "bpf");
	json_u64(json, "duration_ns", summary->duration_ns);
	json_u64(json, "events", info->events);
	json_measured(json, "sched_events", self ? TRACER_UNKNOWN : info->sched_events);
	put_loss(json, summary);
	json_u64(json, "pauses", summary->pauses);
	json_measured(json, "flushes", self ? summary->flushes : TRACER_UNKNOWN);
	json_measured(json, "flush_ns", self ? summary->flush_ns : TRACER_UNKNOWN);
	put_counter_set(json, info);
	json_str(json, "group_by", summary->grouping.field);
}

static void put_thread(struct json *json, const struct thread_row *row)
{
	struct breakdown breakdown;

	memcpy(breakdown.ns, row->time_ns, sizeof(breakdown.ns));
	json_object_begin(json, NULL);
	json_str(json, "name", row->name);
	json_measured(json, "pid", row->tid ? (uint64_t)row->pid : TRACER_UNKNOWN);
	json_measured(json, "tid", row->tid ? (uint64_t)row->tid : TRACER_UNKNOWN);
	json_u64(json, "wall_ns", row->wall_ns);
	put_breakdown(json, &breakdown);
	json_object_end(json);
}

static void put_hot_stacks(struct json *json, const struct hot_stacks *stacks, bool on_cpu)
{
	json_array_begin(json, on_cpu ? "on_cpu" : "off_cpu");
	for (const struct hot_stack *stack = stacks->items; stack < stacks->items + stacks->size;
	     stack++) {
		json_object_begin(json, NULL);
		json_u64(json, on_cpu ? "samples" : "blocks", stack->weight.count);
		json_u64(json, "total_ns", stack->weight.ns);
		if (on_cpu)
			json_u64(json, "kernel_ns", stack->kernel_ns);
		else
			json_str(json, "wait", stack->under);
		json_array_begin(json, "stack");
		for (size_t i = 0; i < stack->nr_frames; i++)
			json_str(json, NULL, stack->frames[i]);
		json_array_end(json);
		json_bool(json, "stack_cut", stack->cut);
		json_object_end(json);
	}
	json_array_end(json);
}

static void put_overview(struct json *json, const struct thread_overview *overview)
{
	if (!overview->known) {
		json_absent(json, "threads");
		json_absent(json, "hottest_stacks");
		return;
	}
	json_array_begin(json, "threads");
	for (size_t i = 0; i < overview->nr_rows; i++)
		put_thread(json, &overview->rows[i]);
	json_array_end(json);
	json_object_begin(json, "hottest_stacks");
	put_hot_stacks(json, &overview->on_cpu, true);
	put_hot_stacks(json, &overview->off_cpu, false);
	json_object_end(json);
}

static void put_budget(struct json *json, const struct summary *summary)
{
	json_array_begin(json, "budget");
	for_each_coverage(&summary->coverage, each) {
		if (!coverage_is_reduced(each))
			continue;
		json_object_begin(json, NULL);
		json_str(json, "name", each->name);
		json_u64(json, "off_ns",
			 each->ns[TRACER_COVERAGE_OFF] + each->ns[TRACER_COVERAGE_NO_EVIDENCE]);
		json_u64(json, "from_sockets_ns", each->ns[TRACER_COVERAGE_SOCKETS]);
		json_u64(json, "no_counters_ns", each->ns[TRACER_COVERAGE_NO_COUNTERS]);
		json_object_end(json);
	}
	json_array_end(json);
}

static void put_members(const struct summary *summary, struct json *json)
{
	put_trace(json, summary);
	put_budget(json, summary);
	json_array_begin(json, "spans");
	for (size_t i = 0; i < summary->nr_spans; i++)
		put_span(json, summary, summary->spans[i]);
	json_array_end(json);
	put_marks(json, "marks", summary->marks, summary->nr_marks);
	put_marks(json, "user_events", summary->user_events, summary->nr_user_events);
	json_array_begin(json, "flows");
	for (size_t i = 0; i < summary->nr_flows; i++)
		put_flow(json, summary->flows[i]);
	json_array_end(json);
	json_array_begin(json, "counter_tracks");
	for (size_t i = 0; i < summary->nr_tracks; i++)
		put_track(json, summary->tracks[i]);
	json_array_end(json);
	json_array_begin(json, "allocations");
	for (size_t i = 0; i < summary->nr_allocs; i++)
		put_alloc(json, summary->allocs[i]);
	json_array_end(json);
	put_children(json, "call_tree", &summary->tree.root);
	json_bool(json, "call_tree_cut", summary->tree.cut);
	json_measured(json, "sample_period_ns", summary->info->sample_period_ns ?: TRACER_UNKNOWN);
	put_samples(json, "samples_in_no_span", summary, summary->unspanned);
	json_bool(json, "samples_cut", summary->samples.full);
	put_overview(json, &summary->overview);
	json_array_begin(json, "open_spans");
	for (size_t i = 0; i < summary->nr_open_spans; i++)
		put_open_span(json, &summary->open_spans[i]);
	json_array_end(json);
}

int report_json_with_kept(const struct summary *stored, const struct summary *kept,
			  struct buffer *out)
{
	struct json json = { .out = out, .pretty_depth = 3 };

	json_object_begin(&json, NULL);
	put_members(stored, &json);
	if (kept) {
		json_object_begin(&json, "kept");
		put_members(kept, &json);
		json_object_end(&json);
	}
	json_object_end(&json);
	return json_finish(&json);
}

int report_json(const struct summary *summary, struct buffer *out)
{
	return report_json_with_kept(summary, NULL, out);
}
