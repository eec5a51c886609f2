// SPDX-License-Identifier: BSD-2-Clause
/* What an explanation could not see, in words. */
#include <stdarg.h>
#include <stdio.h>

#include "report/phrase.h"

struct caveats {
	struct phrase *lines;
	size_t count;
};

static void PRINTF_LIKE(2, 3) caveat(struct caveats *caveats, const char *fmt, ...)
{
	va_list args;

	if (caveats->count == MAX_CAVEATS)
		return;
	va_start(args, fmt);
	vsnprintf(caveats->lines[caveats->count++].s, sizeof(caveats->lines->s), fmt, args);
	va_end(args);
}

static void of_loss(struct caveats *caveats, const struct tail_coverage *coverage)
{
	struct text_figure events = text_count(coverage->lost_events + coverage->lost_sched_events);
	bool counted = coverage->lost_events || coverage->lost_sched_events;

	if (coverage->gaps)
		caveat(caveats,
		       "%s%s events were lost, in %s gap%s. Instances that cross a gap are left out, and slow ones cross more gaps.",
		       coverage->uncounted_gaps && counted ? "Over " : "",
		       counted ? events.s : "Uncounted", text_count(coverage->gaps).s,
		       coverage->gaps == 1 ? "" : "s");
	if (coverage->stored)
		caveat(caveats,
		       "The flight recorder or --max-size kept only excerpts. A span's count and percentiles are the whole run's; its causes and worst instances are from the excerpts.");
	else if (coverage->excerpts)
		caveat(caveats,
		       "The flight recorder or --max-size kept only excerpts, and all of this describes those. The run's percentiles are stored when a trace ends, and cannot be narrowed by time or thread.");
	if (coverage->probes_off)
		caveat(caveats,
		       "Some probes were off for a time, so this covers only part of the run.");
	if (coverage->pauses)
		caveat(caveats, "The program paused tracing, so this covers only part of the run.");
	if (coverage->flows_given_up)
		caveat(caveats,
		       "%s flows were not followed: too many were under way, or over %d were chained.",
		       text_count(coverage->flows_given_up).s, TAIL_MAX_HOPS);
}

size_t phrase_caveats(const struct tail *tail, struct phrase lines[MAX_CAVEATS])
{
	struct caveats caveats = { lines, 0 };

	if (tail->coverage.no_sched)
		caveat(&caveats,
		       "The program recorded itself, so running cannot be told from waiting. Record it with `sudo tracer -o FILE` to see who it waited for.");
	of_loss(&caveats, &tail->coverage);
	for (size_t i = 0; i < tail->nr_explanations; i++) {
		const struct tail_explanation *each = tail->explanations[i];

		if (each->verdict == TAIL_EXPLAINED && each->slow_count != TRACER_UNKNOWN &&
		    each->slow_kept < each->slow_count)
			caveat(&caveats,
			       "%s: only %s of the %s slow instances were kept, and the others may have other causes.",
			       phrase_subject(each).s, text_count(each->slow_kept).s,
			       text_count(each->slow_count).s);
		/* A smaller part could not be a cause. */
		if (each->sched_missing > each->slow_compared / 40 && !tail->coverage.no_sched)
			caveat(&caveats,
			       "%s: scheduler events are missing from %u of the %u slow instances compared.",
			       phrase_subject(each).s, each->sched_missing, each->slow_compared);
		/* A few are always cut off by the start of a trace. */
		if (each->source != TAIL_FROM_EXCERPTS && each->incomplete > each->count / 100)
			caveat(&caveats, "%s: %s incomplete instance%s left out.",
			       phrase_subject(each).s, text_count(each->incomplete).s,
			       each->incomplete == 1 ? " is" : "s are");
	}
	return caveats.count;
}
