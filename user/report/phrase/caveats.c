// SPDX-License-Identifier: BSD-2-Clause
/* What an explanation could not see, in words. */
#include <stdarg.h>
#include <stdio.h>

#include "report/coverage.h"
#include "report/phrase/phrase.h"

#define MIN_SAMPLES 20
/* Of the program, for its spans to cover. */
#define LITTLE 0.25
#define MOST 0.75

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
		       "The recording holds only excerpts of the run, and all of this describes those.");
	if (coverage->probes_off && !coverage->nr_cut)
		caveat(caveats,
		       "Some probes were off for a time, so this covers only part of the run.");
	if (coverage->pauses)
		caveat(caveats, "The program paused tracing, so this covers only part of the run.");
	if (coverage->waits_for_work)
		caveat(caveats,
		       "Left out: %s request%s that waited for work by design, as BLPOP does.",
		       text_count(coverage->waits_for_work).s,
		       coverage->waits_for_work == 1 ? "" : "s");
	if (coverage->flows_given_up)
		caveat(caveats,
		       "%s flows were not followed: too many were under way, or over %d were chained.",
		       text_count(coverage->flows_given_up).s, TAIL_MAX_HOPS);
}

static void of_budget(struct caveats *caveats, const struct tail *tail)
{
	const struct tail_coverage *coverage = &tail->coverage;
	bool took_turns = false;

	for (const struct name_coverage *each = coverage->cut;
	     each < coverage->cut + coverage->nr_cut; each++) {
		caveat(caveats, "%s",
		       report_coverage_text(each, sub_or_zero(tail->end_ns, tail->start_ns)).s);
		took_turns |=
			each->ns[TRACER_COVERAGE_OFF] || each->ns[TRACER_COVERAGE_NO_COUNTERS];
	}
	if (took_turns)
		caveat(caveats,
		       "Tracing slows the program during those turns, which may itself make a tail.");
}

static struct phrase outermost_names(const struct tail_coverage *coverage)
{
	struct phrase names = { "" };

	for (uint32_t i = 0; i < coverage->nr_outermost; i++)
		phrase_add(&names, "%s%s",
			   !i				     ? ""
			   : i + 1 == coverage->nr_outermost ? " and "
							     : ", ",
			   i < TAIL_MAX_NAMES ? text_safe(coverage->outermost[i]).s : "others");
	return names;
}

/* What the profiles of Python, Ruby and Java trace. */
static bool has_only_housekeeping(const struct tail_coverage *coverage)
{
	static const char *const names[] = { "gc",     "gc-mark",   "gc-sweep",
					     "import", "safepoint", "vmops" };
	uint32_t count = 0;

	for (uint32_t i = 0; i < min_u64(coverage->nr_outermost, TAIL_MAX_NAMES); i++)
		for (size_t j = 0; j < ARRAY_SIZE(names); j++)
			count += !strcmp(coverage->outermost[i], names[j]);
	return count == coverage->nr_outermost;
}

/* With only a runtime's collections traced, say, the requests may be slow for any other reason. */
static void of_reach(struct caveats *caveats, const struct tail *tail)
{
	const struct tail_coverage *coverage = &tail->coverage;
	bool explained = tail->nr_explanations && tail->explanations[0]->verdict == TAIL_EXPLAINED;
	double cpu_share =
		(double)coverage->samples_in_spans / (double)max_u64(coverage->samples, 1);
	double time_share = (double)coverage->outermost_ns /
			    (double)max_u64(sub_or_zero(tail->end_ns, tail->start_ns), 1);

	if (!coverage->nr_outermost || coverage->excerpts)
		return;
	/* Whatever else holds a request up is in the time from its arrival to its reply. */
	for (uint32_t i = 0; i < min_u64(coverage->nr_outermost, TAIL_MAX_NAMES); i++)
		if (!strcmp(coverage->outermost[i], TAIL_SOCKET_REQUEST))
			return;
	if (coverage->samples >= MIN_SAMPLES && cpu_share < (explained ? LITTLE : MOST))
		caveat(caveats,
		       "This covers only %s, where %s of the CPU samples fell. It says nothing of what the program does outside.",
		       outermost_names(coverage).s, text_percent(cpu_share).s);
	else if ((has_only_housekeeping(coverage) ||
		  (coverage->samples < MIN_SAMPLES && !explained)) &&
		 time_share < MOST)
		caveat(caveats,
		       "This covers only %s, open for %s of the trace. It says nothing of what the program does outside.",
		       outermost_names(coverage).s, text_percent(time_share).s);
}

static void of_span(struct caveats *caveats, const struct tail *tail,
		    const struct tail_explanation *each)
{
	if (tail->coverage.probes_off && !tail->coverage.nr_cut && each->partial &&
	    each->course.count && each->source == TAIL_FROM_EVENTS)
		caveat(caveats, "%s: seen only from %s to %s of the trace's %s.",
		       phrase_subject(each).s, text_duration(each->course.first_ns).s,
		       text_duration(each->course.last_ns).s,
		       text_duration(sub_or_zero(tail->end_ns, tail->start_ns)).s);
	/* A few are always cut off by the start of a trace. */
	if (each->source != TAIL_FROM_EXCERPTS && each->incomplete > each->count / 100)
		caveat(caveats, "%s: %s incomplete instance%s left out.", phrase_subject(each).s,
		       text_count(each->incomplete).s, each->incomplete == 1 ? " is" : "s are");
}

size_t phrase_caveats(const struct tail *tail, struct phrase lines[MAX_CAVEATS])
{
	struct caveats caveats = { lines, 0 };

	if (tail->coverage.no_sched)
		caveat(&caveats,
		       "The program recorded itself, so running cannot be told from waiting. Record it with `sudo tracer -o FILE` to see who it waited for.");
	of_loss(&caveats, &tail->coverage);
	of_budget(&caveats, tail);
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
		if (!each->continued)
			of_span(&caveats, tail, each);
	}
	of_reach(&caveats, tail);
	return caveats.count;
}
