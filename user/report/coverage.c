// SPDX-License-Identifier: BSD-2-Clause
/* What a summary covers and what it lacks, in words. */
#include "report/coverage.h"

#include <stdio.h>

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

bool report_any_partial(const struct summary *summary)
{
	for (size_t i = 0; i < summary->nr_spans; i++)
		if (summary->spans[i]->partial)
			return true;
	return false;
}
