// SPDX-License-Identifier: BSD-2-Clause
/* The sentences of an explanation. */
#include "report/phrase.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void phrase_add(struct phrase *phrase, const char *fmt, ...)
{
	size_t used = strlen(phrase->s), room = sizeof(phrase->s) - used;
	va_list args;

	va_start(args, fmt);
	if ((size_t)vsnprintf(phrase->s + used, room, fmt, args) >= room)
		phrase->s[used] = '\0';
	va_end(args);
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

struct phrase phrase_subject(const struct tail_explanation *explanation)
{
	struct phrase phrase = { "" };

	phrase_add(&phrase,
		   explanation->from_flow ? "from flow \"%s\" to the end of its work" : "%s",
		   text_safe(explanation->name).s);
	return phrase;
}

struct phrase phrase_headline(const struct tail_explanation *explanation)
{
	struct phrase phrase = { "" };

	if (explanation->source == TAIL_FROM_EXCERPTS)
		phrase_add(&phrase, "%s instance%s in the excerpts",
			   text_count(explanation->count).s, plural(explanation->count));
	else if (explanation->count < TAIL_MIN_INSTANCES)
		phrase_add(&phrase, "%s complete instance%s", text_count(explanation->count).s,
			   plural(explanation->count));
	else
		phrase_add(&phrase, "p99 %s against a median of %s",
			   text_duration(explanation->p99_ns).s,
			   text_duration(explanation->p50_ns).s);
	if (explanation->verdict == TAIL_EXPLAINED && explanation->slow_count == TRACER_UNKNOWN)
		phrase_add(&phrase, "; the %s slow one%s kept take%s %s",
			   text_count(explanation->slow_kept).s, plural(explanation->slow_kept),
			   explanation->slow_kept == 1 ? "s" : "",
			   text_duration(explanation->slow_ns).s);
	else if (explanation->verdict == TAIL_EXPLAINED)
		phrase_add(&phrase, "; the slowest %s of %s take%s %s",
			   text_count(explanation->slow_count).s, text_count(explanation->count).s,
			   explanation->slow_count == 1 ? "s" : "",
			   text_duration(explanation->slow_ns).s);
	return phrase;
}

struct phrase phrase_verdict(const struct tail_explanation *explanation)
{
	struct text_figure count = text_count(explanation->count);
	struct text_figure threshold = text_duration(explanation->threshold_ns);
	struct phrase phrase = { "" };

	if (explanation->verdict == TAIL_EXPLAINED) {
		if (!explanation->nr_causes)
			phrase_add(&phrase,
				   "No cause recurs: each slow instance had one of its own.");
	} else if (explanation->verdict == TAIL_TOO_FEW) {
		if (explanation->source == TAIL_FROM_EXCERPTS ||
		    (explanation->source == TAIL_FROM_STORED &&
		     explanation->count >= TAIL_MIN_INSTANCES))
			phrase_add(
				&phrase,
				"The excerpts hold too little to tell slow from typical. Record with a lower --trigger, or with neither that nor --max-size.");
		else if (explanation->count < TAIL_MIN_INSTANCES)
			phrase_add(
				&phrase,
				"Too few instances to tell slow from typical: that takes %d. Record for longer.",
				TAIL_MIN_INSTANCES);
		else
			phrase_add(&phrase,
				   "Too few instances take under %s to stand for typical ones.",
				   threshold.s);
	} else {
		phrase_add(&phrase, "No real difference between slow and typical%s: ",
			   explanation->slow_count && !explanation->jitter ? ", outliers aside"
									   : "");
		if (explanation->sampling)
			phrase_add(
				&phrase,
				"the slowest take %s, and are those that the tracer's own CPU samples interrupted. --sample none records without them.",
				text_duration(explanation->slow_ns).s);
		else if (explanation->jitter)
			phrase_add(&phrase,
				   "the slowest take %s, which interrupts and cold caches can do.",
				   text_duration(explanation->slow_ns).s);
		else if (explanation->slow_count)
			phrase_add(&phrase,
				   "only %s of %s instances took over %s, too few for a pattern.",
				   text_count(explanation->slow_count).s, count.s, threshold.s);
		else
			phrase_add(&phrase, "none of %s instances took over %s.", count.s,
				   threshold.s);
		phrase_add(&phrase, " Use --slower-than to draw the line yourself.");
	}
	return phrase;
}

struct phrase phrase_thread(const char *name, pid_t tid)
{
	struct phrase phrase = { "" };

	if (name && *name)
		phrase_add(&phrase, "\"%s\"%s", text_safe(name).s, tid ? " " : "");
	if (tid)
		phrase_add(&phrase, *phrase.s ? "(tid %d)" : "tid %d", tid);
	if (!*phrase.s)
		phrase_add(&phrase, "an unknown thread");
	return phrase;
}

struct phrase phrase_stage(const struct tail_stage *stage)
{
	struct phrase phrase = { "" };

	phrase_add(&phrase, stage->queue ? "waiting in flow \"%s\"" : "served in %s",
		   text_safe(stage->name).s);
	return phrase;
}

struct phrase phrase_offset(const struct tail *tail, uint64_t ts_ns)
{
	uint64_t us = (ts_ns - min_u64(ts_ns, tail->start_ns)) / NS_PER_US;
	struct phrase phrase = { "" };

	phrase_add(&phrase, "%llu.%06llus", us / 1000000ULL, us % 1000000ULL);
	return phrase;
}
