// SPDX-License-Identifier: BSD-2-Clause
/* A flight recorder may run for days, so a name that matches nothing cannot wait for the end. */
#include "cli/live/spelling.h"

#include "abi/async.h"
#include "base/match.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cursor/catalog.h"

/* Names that are made at run time get this long to appear. */
#define RUN_TIME_NAMES_NS NS_PER_S

struct search {
	struct suggestion suggestion;
	bool takes_flows;
	bool found;
	bool other_kind; /* it is the name of something else */
};

struct survey {
	size_t nr_sites;
	bool run_time_names;
};

static void survey_site(const struct descriptor *site, void *ctx)
{
	struct survey *survey = ctx;

	survey->nr_sites++;
	survey->run_time_names |= site->kind == SITE_NAMED_BEGIN ||
				  (site->kind == SITE_FLOW_BEGIN && site->nr_fields > 1);
}

bool spelling_can_tell(const struct trace_args *args, const struct tracer_cursor *cursor)
{
	const struct tracer_info *info = tracer_cursor_info(cursor);
	struct survey survey = { 0 };

	if (!args->keep.triggers.size && !args->group_by && !args->count.size && !args->subject)
		return false;
	/* A launched command has loaded what it starts with by its first event. */
	if (!trace_args_have_targets(args) && !info->events)
		return false;
	cursor_each_site(cursor, survey_site, &survey);
	if (survey.run_time_names)
		return info->end_ns >= info->start_ns + RUN_TIME_NAMES_NS;
	return survey.nr_sites;
}

static void offer_name(void *ctx, const char *name)
{
	struct search *search = ctx;

	search->found |= name_matches(search->suggestion.typed, name);
	suggestion_offer(&search->suggestion, name);
}

static bool names_a_span(enum site_kind kind)
{
	return site_opens_span(kind) || kind == SITE_ASYNC_BEGIN || kind == SITE_ASYNC_STEPS;
}

static void search_names(const struct descriptor *site, void *ctx)
{
	struct search *search = ctx;

	if (!site->name[0])
		return;
	if (names_a_span(site->kind) || (site->kind == SITE_FLOW_BEGIN && search->takes_flows))
		offer_name(search, site->name);
	else if (!site_closes_span(site->kind) && site->kind != SITE_FLOW_END &&
		 site->kind != SITE_ASYNC_END)
		search->other_kind |= name_matches(search->suggestion.typed, site->name);
}

static void search_fields(const struct descriptor *site, void *ctx)
{
	struct search *search = ctx;

	if (!site_opens_span(site->kind) && !site_closes_span(site->kind) &&
	    site->kind != SITE_ANNOTATE && !site_is_async(site->kind))
		return;
	for (uint32_t i = async_nr_head_fields(site->kind); i < site->nr_fields; i++) {
		search->found |= !strcmp(search->suggestion.typed, site->fields[i].name);
		suggestion_offer(&search->suggestion, site->fields[i].name);
	}
}

static void warn(const struct search *search, const char *complaint,
		 const struct notifier *notifier)
{
	struct text_name typed = text_safe(search->suggestion.typed);

	if (search->found)
		return;
	if (search->other_kind)
		notify_warning(notifier, "%s \"%s\"; that is another kind of probe", complaint,
			       typed.s);
	else if (search->suggestion.best)
		notify_warning(notifier, "%s \"%s\" so far; did you mean \"%s\"?", complaint,
			       typed.s, text_safe(search->suggestion.best).s);
	else
		notify_warning(notifier, "%s \"%s\" so far; tracer list shows the probes",
			       complaint, typed.s);
}

/* With no @summary, a name that was made at run time may be that of any event. */
static void check_name(const char *glob, const char *complaint, const struct summary *summary,
		       const struct tracer_cursor *cursor, const struct notifier *notifier)
{
	struct search search = { .suggestion.typed = glob, .takes_flows = true };

	cursor_each_site(cursor, search_names, &search);
	for (size_t i = 0; summary && i < summary->nr_spans; i++)
		offer_name(&search, summary->spans[i]->name);
	for (size_t i = 0; summary && i < summary->nr_flows; i++)
		offer_name(&search, summary->flows[i]->name);
	if (!summary)
		cursor_each_run_time_name(cursor, offer_name, &search);
	warn(&search, complaint, notifier);
}

void spelling_check_triggers(const struct trace_args *args, const struct summary *summary,
			     const struct tracer_cursor *cursor, const struct notifier *notifier)
{
	for (size_t i = 0; i < args->keep.triggers.size; i++)
		check_name(args->keep.triggers.items[i].span,
			   "--trigger: no span or flow is called", summary, cursor, notifier);
}

void spelling_check(const struct trace_args *args, const struct summary *summary,
		    const struct tracer_cursor *cursor, bool at_end,
		    const struct notifier *notifier)
{
	struct search search = { .suggestion.typed = args->group_by };

	spelling_check_triggers(args, summary, cursor, notifier);
	/* The end of a trace has its own warnings for the rest. */
	if (at_end)
		return;
	if (args->subject)
		check_name(args->subject, "no span or flow is called", summary, cursor, notifier);
	if (args->group_by) {
		cursor_each_site(cursor, search_fields, &search);
		warn(&search, "--group-by: no span has a field called", notifier);
	}
	/* An attach has checked these already. */
	for (size_t i = 0; !trace_args_have_targets(args) && i < args->count.size; i++) {
		search = (struct search){ .suggestion.typed = args->count.items[i] };
		cursor_each_site(cursor, search_names, &search);
		warn(&search, "--count: no span is called", notifier);
	}
}
