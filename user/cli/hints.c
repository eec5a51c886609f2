// SPDX-License-Identifier: BSD-2-Clause
/* Warnings about what was asked for and never seen. */
#include "cli/hints.h"

#include "base/match.h"
#include "base/suggest.h"
#include "base/text.h"
#include "cli/cli.h"

static void warn(const char *option, const char *what, const struct suggestion *suggestion)
{
	if (suggestion->best)
		cli_say("warning: %s: %s \"%s\"; did you mean \"%s\"?", option, what,
			suggestion->typed, suggestion->best);
	else
		cli_say("warning: %s: %s \"%s\"", option, what, suggestion->typed);
}

void hint_names(const struct tracer_cursor *cursor, const char *option, const char *const *globs,
		size_t nr_globs)
{
	for (size_t i = 0; i < nr_globs; i++) {
		struct suggestion suggestion = { .typed = globs[i] };
		const char *name;

		for (uint32_t id = 0; (name = tracer_cursor_name(cursor, id)); id++) {
			if (name_matches(globs[i], name))
				break;
			suggestion_offer(&suggestion, name);
		}
		if (!name)
			warn(option, "nothing in the trace is called", &suggestion);
	}
}

void hint_group_by(const struct summary *summary)
{
	struct suggestion suggestion = { .typed = summary->grouping.field };

	if (!summary->grouping.field || !summary->nr_spans || summary->grouping.nr_groups)
		return;
	for (size_t i = 0; i < summary->grouping.other_fields.size; i++)
		suggestion_offer(&suggestion, summary->grouping.other_fields.by_id[i]->text);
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
