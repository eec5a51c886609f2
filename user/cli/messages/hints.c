// SPDX-License-Identifier: BSD-2-Clause
/* Warnings about what was asked for and never seen. */
#include "cli/messages/hints.h"

#include "base/match.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/messages/message.h"
#include "cursor/catalog.h"
#include "stats/stored/stored.h"

static void warn(const char *option, const char *what, const struct suggestion *suggestion)
{
	if (suggestion->best)
		cli_say("warning: %s: %s \"%s\"; did you mean \"%s\"?", option, what,
			suggestion->typed, suggestion->best);
	else
		cli_say("warning: %s: %s \"%s\"", option, what, suggestion->typed);
}

struct search {
	struct suggestion suggestion;
	bool found;
};

static void offer(struct search *search, const char *name)
{
	search->found |= name_matches(search->suggestion.typed, name);
	suggestion_offer(&search->suggestion, name);
}

static void offer_site(const struct descriptor *site, void *search)
{
	offer(search, site->name);
}

void hint_names(const struct tracer_cursor *cursor, const char *const *globs, size_t nr_globs)
{
	/* Excerpts may lack a name that the run had. */
	struct summary *run =
		nr_globs ? summary_of_whole_run(cursor, &(struct summary_opts){ 0 }) : NULL;

	for (size_t i = 0; i < nr_globs; i++) {
		struct search search = { .suggestion.typed = globs[i] };
		const char *name;

		cursor_each_site(cursor, offer_site, &search);
		for (uint32_t id = 0; (name = tracer_cursor_name(cursor, id)); id++)
			if (!cursor_name_is_builtin(cursor, id))
				offer(&search, name);
		for (size_t id = 0; run && id < run->stored_texts.size; id++)
			offer(&search, run->stored_texts.by_id[id]->text);
		if (!search.found)
			warn("--name", "nothing in the trace is called", &search.suggestion);
	}
	summary_free(run);
}

void hint_group_by(const struct summary *summary)
{
	struct suggestion suggestion = { .typed = summary->grouping.field };

	if (!summary->grouping.field || !summary->nr_spans || summary->grouping.nr_groups)
		return;
	for (size_t i = 0; i < summary->grouping.other_fields.size; i++)
		suggestion_offer(&suggestion, summary->grouping.other_fields.by_id[i]->text);
	if (intern_find(&summary->grouping.other_fields, suggestion.typed,
			strlen(suggestion.typed)))
		cli_say("warning: --group-by: \"%s\" has no value in any span; `tracer export -f ndjson` says why, in field_notes",
			suggestion.typed);
	else
		warn("--group-by", "no span has a field called", &suggestion);
}

void hint_filter(const struct summary *summary, const struct tracer_filter *filter)
{
	uint64_t length_ns = summary->info->end_ns - summary->info->start_ns;

	if (!filter || !summary->info->events || summary->nr_spans || summary->nr_marks ||
	    summary->nr_user_events || summary->nr_tracks || summary->nr_flows ||
	    summary->nr_allocs)
		return;
	if (filter->from_ns > length_ns)
		cli_say("warning: --from: the trace ends after %s", text_duration(length_ns).s);
	else if (filter->nr_tids || filter->slower_than_ns || filter->from_ns || filter->to_ns)
		cli_say("warning: the filters leave nothing to show");
}

void hint_no_events(const struct summary *summary, const char *command, bool with_children)
{
	if (!summary->threads && !summary->info->sched_events) {
		cli_say("warning: no probe fired: none of its threads ran, so the process was idle or stuck; tracer explain shows where they wait");
	} else if (summary->loss[TRACER_LOSS_PROBES_OFF].gaps) {
		cli_say("warning: no event arrived, though the process ran: probes were off, for the reason above");
	} else if (!command) {
		cli_say("warning: no probe fired, though the process ran: it reached none of those that were attached, or has paused its tracing");
		cli_say("see what it has with: tracer list PID; choose more with --func, --usdt or --profile");
	} else {
		cli_say("warning: no probe fired in %s%s: it has none, or never reached one",
			command, with_children ? " or its children" : "");
		cli_say("list its probes with: tracer list FILE; add some with <tracer/probe.h>, or choose its own with --usdt or --func");
	}
}
