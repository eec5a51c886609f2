// SPDX-License-Identifier: BSD-2-Clause
/* A diff as JSON. docs/json.md describes the keys. */
#include "base/json.h"
#include "report/coverage.h"
#include "report/diff.h"

#define JSON_VERSION 1

static void put_figure_members(struct json *json, const struct diff_figure *figure)
{
	static const char *const verdicts[] = {
		[DIFF_UNMEASURED] = NULL, [DIFF_UNTESTED] = "untested", [DIFF_NOISE] = "noise",
		[DIFF_UP] = "up",	  [DIFF_DOWN] = "down",
	};

	json_double(json, "before", figure->values[DIFF_BEFORE]);
	json_double(json, "after", figure->values[DIFF_AFTER]);
	json_double(json, "change", figure->change);
	json_double(json, "p_value", figure->p_value);
	json_str(json, "verdict", verdicts[figure->verdict]);
}

static void put_figures(struct json *json, const char *key, const struct diff_span *span,
			bool counters)
{
	json_object_begin(json, key);
	for (size_t i = 0; i < span->nr_figures; i++) {
		if ((span->figures[i].kind == FIGURE_COUNTER) != counters)
			continue;
		json_object_begin(json, span->figures[i].name);
		put_figure_members(json, &span->figures[i]);
		json_object_end(json);
	}
	json_object_end(json);
}

static void put_function(struct json *json, const struct diff_span *span,
			 const struct diff_function *function)
{
	json_object_begin(json, NULL);
	json_str(json, "name", function->name);
	json_str(json, "under", function->caller);
	for (int side = 0; side < DIFF_SIDES; side++) {
		json_object_begin(json, side == DIFF_BEFORE ? "before" : "after");
		json_double(json, "mean_ns", function->mean_ns[side]);
		json_u64(json, "samples", function->samples[side]);
		json_u64(json, "span_samples", span->stats[side]->samples->count);
		json_object_end(json);
	}
	json_object_end(json);
}

static void put_span(struct json *json, const struct diff *diff, const struct diff_span *span)
{
	const struct span_stats *before = span->stats[DIFF_BEFORE],
				*after = span->stats[DIFF_AFTER];

	json_object_begin(json, NULL);
	json_str(json, "name", span->name);
	json_str(json, "in", !before ? "after" : !after ? "before" : "both");
	json_bool(json, "partial",
		  (before ? before->partial : diff_span_has_gaps(diff, span, DIFF_BEFORE)) ||
			  (after ? after->partial : diff_span_has_gaps(diff, span, DIFF_AFTER)));
	put_figures(json, "figures", span, false);
	put_figures(json, "counters", span, true);
	json_array_begin(json, "functions");
	for (size_t i = 0; i < span->functions.size; i++)
		put_function(json, span, &span->functions.items[i]);
	json_array_end(json);
	json_object_end(json);
}

static void put_side(struct json *json, const char *key, const struct diff_report *report,
		     enum diff_side side)
{
	const struct summary *summary = report->diff->summaries[side];

	json_object_begin(json, key);
	json_str(json, "path", report->paths[side]);
	json_str(json, "figures_from", report_source_key(summary));
	json_u64(json, "duration_ns", summary->duration_ns);
	json_u64(json, "events", summary->info->events);
	json_measured(json, "lost_events", summary_lost_events(summary));
	json_object_end(json);
}

int report_diff_json(const struct diff_report *report, struct buffer *out)
{
	struct json json = { .out = out, .pretty_depth = 4 };

	json_object_begin(&json, NULL);
	json_u64(&json, "version", JSON_VERSION);
	put_side(&json, "before", report, DIFF_BEFORE);
	put_side(&json, "after", report, DIFF_AFTER);
	json_bool(&json, "regression", report->checks->failed);
	json_array_begin(&json, "checks");
	for (size_t i = 0; i < report->checks->size; i++) {
		const struct gate_check *check = &report->checks->items[i];

		json_object_begin(&json, NULL);
		json_str(&json, "span", check->span->name);
		json_str(&json, "figure", check->figure->name);
		json_double(&json, "limit", check->limit);
		put_figure_members(&json, check->figure);
		json_bool(&json, "failed", check->failed);
		json_object_end(&json);
	}
	json_array_end(&json);
	json_array_begin(&json, "spans");
	for (size_t i = 0; i < report->diff->nr_spans; i++)
		put_span(&json, report->diff, &report->diff->spans[i]);
	json_array_end(&json);
	json_object_end(&json);
	return json_finish(&json);
}
