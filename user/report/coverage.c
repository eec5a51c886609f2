// SPDX-License-Identifier: BSD-2-Clause
/* What a summary covers and what it lacks, in words. */
#include "report/coverage.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

struct lost_text report_lost_text(const struct summary *summary)
{
	uint64_t lost = summary_lost_events(summary);
	struct lost_text text = { "some lost" };

	if (lost != TRACER_UNKNOWN)
		snprintf(text.s, sizeof(text.s), "%s%s lost%s",
			 summary_has_uncounted_loss(summary) ? "over " : "", text_count(lost).s,
			 !lost && summary_has_gaps(summary) ? ", with gaps" : "");
	else if (summary_is_of_excerpts(summary))
		snprintf(text.s, sizeof(text.s), "loss unknown");
	return text;
}

const char *report_source_key(const struct summary *summary)
{
	return summary->stored ? "stored" : summary_is_of_excerpts(summary) ? "excerpts" : "events";
}

struct source_text report_source_text(const struct summary *summary)
{
	const struct loss_stats *not_kept = &summary->loss[TRACER_LOSS_NOT_KEPT];
	struct source_text text = { "" };

	if (summary->stored)
		snprintf(
			text.s, sizeof(text.s),
			"These figures cover the whole run, and were stored when it ended. The file keeps only %s of its events.",
			text_count(summary->kept_events).s);
	else if (not_kept->gaps)
		snprintf(
			text.s, sizeof(text.s),
			"These are not the run's figures, but those of excerpts: --trigger or --max-size left out %s events. The run's are stored when a trace ends, and can be narrowed only by --name.",
			not_kept->uncounted_gaps ? "uncounted" : text_count(not_kept->events).s);
	return text;
}

#define any_partial(list, size)                        \
	({                                             \
		bool any_ = false;                     \
		for (size_t i_ = 0; i_ < (size); i_++) \
			any_ |= (list)[i_]->partial;   \
		any_;                                  \
	})

bool report_any_partial(const struct summary *summary)
{
	return any_partial(summary->spans, summary->nr_spans) ||
	       any_partial(summary->marks, summary->nr_marks) ||
	       any_partial(summary->user_events, summary->nr_user_events) ||
	       any_partial(summary->tracks, summary->nr_tracks) ||
	       any_partial(summary->flows, summary->nr_flows) ||
	       any_partial(summary->allocs, summary->nr_allocs);
}

uint64_t report_covered_ns(const struct summary *summary, const struct name_coverage *coverage)
{
	if (summary_is_of_excerpts(summary))
		return TRACER_UNKNOWN;
	return sub_or_zero(summary->duration_ns, coverage_off_ns(coverage));
}

bool report_tells_of(const struct summary *summary, const struct name_coverage *coverage)
{
	bool shown = coverage->ns[TRACER_COVERAGE_NO_EVIDENCE];

	for (size_t i = 0; i < summary->nr_spans; i++)
		shown |= span_coverage(summary, summary->spans[i]) == coverage;
	for (size_t i = 0; i < summary->nr_marks; i++)
		shown |= !strcmp(summary->marks[i]->name, coverage->name);
	return shown && coverage_is_reduced(coverage);
}

struct source_text report_coverage_text(const struct name_coverage *coverage, uint64_t duration_ns)
{
	const uint64_t *ns = coverage->ns;
	double whole_ns = (double)max_u64(duration_ns, 1);
	uint64_t off_ns = ns[TRACER_COVERAGE_OFF] + ns[TRACER_COVERAGE_NO_COUNTERS] +
			  ns[TRACER_COVERAGE_NO_EVIDENCE];
	struct text_figure on = text_percent((double)sub_or_zero(duration_ns, off_ns) / whole_ns);
	struct text_name name = text_safe(coverage->name);
	struct source_text text;

	if (ns[TRACER_COVERAGE_OFF])
		snprintf(
			text.s, sizeof(text.s),
			"To keep to the overhead budget, %.80s was traced for %s of the time%s. Its count is of that time, its rate is an estimate, and its long instances are the likeliest to be cut off.",
			name.s, on.s,
			ns[TRACER_COVERAGE_SOCKETS] ? ", partly from the sockets" : "");
	else if (ns[TRACER_COVERAGE_SOCKETS])
		snprintf(
			text.s, sizeof(text.s),
			"To keep to the overhead budget, %.80s came from the sockets for %s of the time, and not from its probes. Each request is counted, there from its read to the end of its reply.",
			name.s, text_percent((double)ns[TRACER_COVERAGE_SOCKETS] / whole_ns).s);
	else if (ns[TRACER_COVERAGE_NO_COUNTERS])
		snprintf(
			text.s, sizeof(text.s),
			"To keep to the overhead budget, the counters that take a trap were read at %.80s for %s of the time.",
			name.s, on.s);
	else
		snprintf(text.s, sizeof(text.s),
			 "To keep to the overhead budget, %.80s were on for %s of the time.",
			 name.s, on.s);
	return text;
}
