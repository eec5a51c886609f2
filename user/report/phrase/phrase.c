// SPDX-License-Identifier: BSD-2-Clause
/* The sentences of an explanation. */
#include "report/phrase/phrase.h"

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

/* "average 2 ms", or its like where the mean is not known. */
static void add_slow_figure(struct phrase *phrase, const struct tail_explanation *explanation,
			    uint64_t count)
{
	if (explanation->slow_mean_ns == TRACER_UNKNOWN)
		phrase_add(phrase, " take%s a median of %s", count == 1 ? "s" : "",
			   text_duration(explanation->slow_ns).s);
	else
		phrase_add(phrase, count == 1 ? " takes %s" : " average %s",
			   text_duration(explanation->slow_mean_ns).s);
}

static bool is_typical_of_all(const struct tail_explanation *explanation)
{
	return explanation->net || explanation->typical_ns == explanation->p50_ns;
}

/* The run's percentiles would be about other instances than the causes are. */
static struct phrase band_headline(const struct tail_explanation *explanation)
{
	static const char *const leads[] = {
		[TAIL_SHAPE_TAIL] = "",
		[TAIL_SHAPE_RARE] = "rarely slow: ",
		[TAIL_SHAPE_SHIFT] = "a shift during the run: ",
		[TAIL_SHAPE_MAJORITY] = "most are slow: ",
	};
	uint64_t aside = explanation->nr_slower + explanation->nr_set_aside;
	struct phrase phrase = { "" };

	phrase_add(&phrase, "%s%s%s of %s",
		   explanation->net ? "without their waits for a CPU, " : "",
		   leads[explanation->shape], text_count(explanation->slow_count).s,
		   text_count(explanation->count).s);
	add_slow_figure(&phrase, explanation, explanation->slow_count);
	phrase_add(&phrase, ", against a median of %s%s", text_duration(explanation->typical_ns).s,
		   is_typical_of_all(explanation) ? "" : " for the fast ones");
	if (aside)
		phrase_add(&phrase, " (%s %s%s aside)", text_count(aside).s,
			   explanation->nr_set_aside ? "other outlier" : "slower one",
			   plural(aside));
	return phrase;
}

struct phrase phrase_headline(const struct tail_explanation *explanation)
{
	bool explained = explanation->verdict == TAIL_EXPLAINED;
	struct phrase phrase = { "" };

	if (explained && explanation->source == TAIL_FROM_EVENTS &&
	    (explanation->shape != TAIL_SHAPE_TAIL || explanation->nr_slower || explanation->net ||
	     explanation->nr_set_aside || explanation->typical_ns != explanation->p50_ns))
		return band_headline(explanation);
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
	if (explained && explanation->slow_count == TRACER_UNKNOWN) {
		phrase_add(&phrase, "; the %s slow one%s kept",
			   text_count(explanation->slow_kept).s, plural(explanation->slow_kept));
		add_slow_figure(&phrase, explanation, explanation->slow_kept);
	} else if (explained) {
		phrase_add(&phrase, "; the %s %s of %s",
			   explanation->nr_slower ? "next" : "slowest",
			   text_count(explanation->slow_count).s, text_count(explanation->count).s);
		add_slow_figure(&phrase, explanation, explanation->slow_count);
	}
	return phrase;
}

struct phrase phrase_typical(const struct tail_explanation *explanation)
{
	struct phrase phrase = { "" };

	phrase_add(&phrase, "where the time of a %s one goes (median %s%s)",
		   is_typical_of_all(explanation) ? "typical" : "fast",
		   text_duration(explanation->typical_ns).s,
		   explanation->net ? ", without waits for a CPU" : "");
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
		if (explanation->source == TAIL_FROM_EXCERPTS)
			phrase_add(&phrase,
				   "The excerpts hold too little to tell slow from typical.");
		else if (explanation->source == TAIL_FROM_STORED &&
			 explanation->count >= TAIL_MIN_INSTANCES)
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
		phrase_add(&phrase, "No real difference between slow and typical%s%s: ",
			   explanation->partial ? " in the part that was seen" : "",
			   explanation->slow_count && !explanation->jitter &&
					   !explanation->background
				   ? ", outliers aside"
				   : "");
		if (explanation->sampling)
			phrase_add(
				&phrase,
				"the slowest take about %s, and are those that the tracer's own CPU samples interrupted. --sample none records without them.",
				text_duration(explanation->slow_ns).s);
		else if (explanation->jitter)
			phrase_add(
				&phrase,
				"the slowest take about %s, which interrupts and cold caches can do.",
				text_duration(explanation->slow_ns).s);
		else if (explanation->background)
			phrase_add(
				&phrase,
				"the slowest take about %s, mostly waiting for a CPU. Any machine does that now and then, and so does the tracer.",
				text_duration(explanation->slow_ns).s);
		else if (explanation->slow_count >= explanation->count / 200 + 3)
			phrase_add(
				&phrase,
				"%s of %s instances took over %s, but on too few occasions for a pattern.",
				text_count(explanation->slow_count).s, count.s, threshold.s);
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
