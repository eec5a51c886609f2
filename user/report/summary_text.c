// SPDX-License-Identifier: BSD-2-Clause
/* A summary as text. */
#include <stdio.h>
#include <string.h>

#include "report/coverage.h"
#include "report/sections.h"
#include "report/summary.h"
#include "report/thread_tables.h"

#define SELF_RECORDED "The program recorded itself, so there are no counters and no time breakdown."

/* Of each table, on a terminal. */
#define MAX_ROWS 100
#define MAX_NOTES 6
#define MAX_LIVE_NOTES 1
#define MAX_TITLE_COLUMNS 60

static void put_title(struct page *page, const struct summary *summary)
{
	const char *target = summary->info->target;
	size_t room = MAX_TITLE_COLUMNS;
	struct buffer name = { 0 };
	char figures[160];

	snprintf(figures, sizeof(figures), "%s, %s events, %s",
		 text_duration(summary->duration_ns).s, text_count(summary->info->events).s,
		 report_lost_text(summary).s);
	if (page->columns)
		room = page->columns - min_u64(page->columns, strlen(figures) + strlen(" ()"));
	if (room > 1 && text_append_safe(&name, target, strlen(target), room) > 0)
		page_say(page, "%.*s (%s)", (int)name.size, (const char *)name.data, figures);
	else
		page_say(page, "%s", figures);
	buffer_release(&name);
}

static void put_coverage(struct page *page, const struct summary *summary)
{
	size_t most = page->rows ? MAX_LIVE_NOTES : MAX_NOTES, count = 0;

	for_each_coverage(&summary->coverage, each)
		if (report_tells_of(summary, each) && count++ < most)
			page_say(page, "%s", report_coverage_text(each, summary->duration_ns).s);
	if (count > most)
		page_say(page, "The budget cut %zu more too; --json has them all.", count - most);
}

static void put_loss(struct page *page, const struct summary *summary)
{
	static const char *const causes[SUMMARY_LOSS_CAUSES] = {
		[TRACER_LOSS_OVERFLOW] = "the tracer fell behind; try a larger --buffer-size",
		[TRACER_LOSS_LIMIT] = "a limit was passed",
		[TRACER_LOSS_DAMAGE] = "a buffer or the file was damaged, or cut short",
		[TRACER_LOSS_PROBES_OFF] = "probes were off for a time",
	};

	for (size_t cause = 0; cause < SUMMARY_LOSS_CAUSES; cause++) {
		const struct loss_stats *loss = &summary->loss[cause];
		bool unknown = loss->uncounted_gaps && !loss->events;
		const char *why = causes[cause];

		if (!loss->gaps || cause == TRACER_LOSS_NOT_KEPT)
			continue;
		if (cause == TRACER_LOSS_OVERFLOW && loss->ocaml_gaps == loss->gaps)
			why = "OCaml overwrote them; OCAMLRUNPARAM=e=20 gives it larger rings";
		page_say(page, "Missing: %s%s events%s%s%s, in %s gap%s: %s.",
			 loss->uncounted_gaps && loss->events ? "over " : "",
			 unknown ? "uncounted" : text_count(loss->events).s,
			 loss->sched_events ? " and " : "",
			 loss->sched_events ? text_count(loss->sched_events).s : "",
			 loss->sched_events ? " of the scheduler's" : "", text_count(loss->gaps).s,
			 loss->gaps == 1 ? "" : "s", why);
	}
	if (*report_source_text(summary).s)
		page_say(page, "%s", report_source_text(summary).s);
	put_coverage(page, summary);
	if (report_any_partial(summary))
		page_say(page, "Names marked * are partial: they cover only some of the run%s.",
			 summary->pauses ? ", which the program paused" : "");
}

void section_heading(struct page *page, const struct summary *summary)
{
	put_title(page, summary);
	put_loss(page, summary);
}

/* Whether some span has trapped to have a counter read. */
static bool any_read(const struct summary *summary)
{
	uint32_t tallied = summary->info->every_span_counters;

	for (size_t i = 0; i < summary->nr_spans; i++) {
		const struct span_figures *figures = &summary->spans[i]->figures;

		for (uint32_t c = 0; c < summary->info->nr_counters; c++)
			if (tallied ? !(tallied >> c & 1) && span_counter_instances(figures, c)
				    : figures->counted)
				return true;
	}
	return false;
}

/* Lists the counters by name, or with @values those that have one. */
static void list_counters(struct page *page, const struct tracer_info *info, const uint64_t *values,
			  struct buffer *list)
{
	int err = buffer_printf(list, "%s", "");

	for (uint32_t i = 0; i < info->nr_counters; i++) {
		if (!values)
			err |= buffer_printf(list, "%s%s", i ? ", " : "", info->counters[i]);
		else if (values[i] && values[i] != TRACER_UNKNOWN)
			err |= buffer_printf(list, ", %s %s", text_count(values[i]).s,
					     info->counters[i]);
	}
	page->failed |= err != 0;
}

static void put_sampling(struct page *page, const struct summary *summary)
{
	bool any = summary->unspanned;

	for (size_t i = 0; i < summary->nr_spans; i++)
		any = any || summary->spans[i]->samples;
	if (!any)
		return;
	page_gap(page);
	page_say(
		page,
		"Samples: one for each %s on a CPU. A span's include those of the spans inside it.%s",
		text_duration(summary->info->sample_period_ns).s,
		summary->samples.full
			? " Not all their stacks fit; a profile from `tracer export` has no such limit."
			: "");
}

static void put_method(struct page *page, const struct summary *summary)
{
	const struct tracer_info *info = summary->info;
	bool all_tallied = info->every_span_counters == (1U << info->nr_counters) - 1;
	struct buffer names = { 0 }, costs = { 0 };

	if (info->origin == TRACER_ORIGIN_SELF) {
		page_gap(page);
		if (summary->flushes)
			page_say(page, SELF_RECORDED " It spent %s in %s flush%s.",
				 text_duration(summary->flush_ns).s, text_count(summary->flushes).s,
				 summary->flushes == 1 ? "" : "es");
		else
			page_say(page, SELF_RECORDED);
		return;
	}
	if (!info->nr_counters || !summary->nr_spans)
		return;
	list_counters(page, info, NULL, &names);
	list_counters(page, info, info->empty_span_counters, &costs);
	page_gap(page);
	if (!page->failed)
		page_say(page, "Counters: %s%s.%s", (const char *)names.data,
			 info->counter_choice == TRACER_COUNTERS_HARDWARE ? " (the hardware set)"
			 : info->counter_choice == TRACER_COUNTERS_SOFTWARE
				 ? " (the software set: no hardware counter could be used)"
				 : "",
			 all_tallied || any_read(summary) ? ""
			 : info->every_span_counters
				 ? " No span read those that take a trap; see --count."
				 : " No span read them; see --count.");
	if (all_tallied && info->probe_cost_ns != TRACER_UNKNOWN)
		page_say(
			page,
			"Probe cost: %s at each end of a span that traps, as those of USDTs and --func do.",
			text_duration(info->probe_cost_ns).s);
	if (!page->failed && any_read(summary) && info->probe_cost_ns != TRACER_UNKNOWN)
		page_say(page,
			 "Probe cost: %s at each end of a counted span. An empty one reports %s%s.",
			 text_duration(info->probe_cost_ns).s, text_duration(info->empty_span_ns).s,
			 (const char *)costs.data);
	buffer_release(&names);
	buffer_release(&costs);
}

int report_text(const struct summary *summary, size_t columns, struct buffer *out)
{
	static const section_fn sections[] = {
		section_spans,	       section_states,	       section_breakdown,
		section_counters,      section_call_tree,      section_threads,
		section_stacks_on_cpu, section_stacks_off_cpu, section_functions,
		section_flows,	       section_marks,	       section_tracks,
		section_allocs,	       section_open_spans,
	};
	struct page page = { .out = out, .columns = columns };

	section_heading(&page, summary);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		sections[i](&page, summary, columns ? MAX_ROWS : SIZE_MAX);
	put_sampling(&page, summary);
	put_method(&page, summary);
	put_span_advice(&page, summary);
	return page_status(&page);
}
