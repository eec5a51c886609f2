// SPDX-License-Identifier: BSD-2-Clause
/* The sentences of an explanation. */
#include "report/phrase.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_PATH_NAMES 6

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

static struct phrase phrase_path(const struct tail_path *path)
{
	const struct tail_path *outermost_first[TAIL_MAX_DEPTH];
	struct phrase phrase = { "" };
	size_t count = 0;

	if (path && path->flow) {
		phrase_add(&phrase, "flow \"%s\"", text_safe(path->name).s);
		return phrase;
	}
	for (const struct tail_path *each = path; each; each = each->parent, count++)
		outermost_first[each->depth] = each;
	for (size_t i = 0; i < count; i++) {
		if (!i || i + MAX_PATH_NAMES > count)
			phrase_add(&phrase, "%s%s", i ? " > " : "",
				   text_safe(outermost_first[i]->name).s);
		else if (i == 1)
			phrase_add(&phrase, " > …");
	}
	return phrase;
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

static void add_culprits(struct phrase *phrase, const struct tail_cause *cause)
{
	bool waker = time_categories[cause->category].culprit == CULPRIT_WAKER;

	for (uint32_t i = 0; i < cause->nr_culprits; i++) {
		const struct tail_culprit *culprit = &cause->culprits[i];

		phrase_add(phrase, !i ? (waker ? ", woken by " : ", behind ")
				   : i + 1 == cause->nr_culprits ? " and "
								 : ", ");
		if (culprit->nr_threads > 1)
			phrase_add(phrase, "%u threads called \"%s\"", culprit->nr_threads,
				   text_safe(culprit->name).s);
		else
			phrase_add(phrase, "%s", phrase_thread(culprit->name, culprit->tid).s);
		if (!i && cause->culprit_span)
			phrase_add(phrase, " in %s", phrase_path(cause->culprit_span).s);
		if (culprit->share < 0.8)
			phrase_add(phrase, " for %s%s", text_percent(culprit->share).s,
				   i ? "" : " of it");
		if (!i && cause->code.nr_paths)
			phrase_add(phrase, ", running %s%s",
				   phrase_call_path(&cause->code, cause->code.paths).s,
				   cause->nr_culprits == 2 ? "," : "");
	}
}

/* page-faults:u becomes "page faults". In a vendor's name, what follows a colon is the event. */
static struct text_name counter_words(const char *name)
{
	struct text_name words = text_safe(name);
	char *colon = strrchr(words.s, ':');

	if (colon && (!strcmp(colon, ":u") || !strcmp(colon, ":k")))
		*colon = '\0';
	for (char *dash = words.s; (dash = strchr(dash, '-'));)
		*dash = ' ';
	return words;
}

/* Switches and migrations are what waiting consists of, and tell nothing more about it. */
static bool bears_on(const struct tail_cause *cause, const char *counter)
{
	enum time_counters counters = time_categories[cause->category].counters;

	if (counters == COUNTERS_MAJOR_FAULTS)
		return starts_with(counter, "major-faults");
	return counters == COUNTERS_OF_WORK && !tail_counter_is_time(counter) &&
	       !strstr(counter, "switches") && !strstr(counter, "migrations");
}

static void add_counters(struct phrase *phrase, const struct tail_cause *cause)
{
	const struct tail_counter *instructions = NULL, *cycles = NULL;
	const char *separator = ": ";

	for (uint32_t i = 0; i < cause->nr_counters; i++) {
		const struct tail_counter *counter = &cause->counters[i];

		if (tail_counter_is_time(counter->name) &&
		    (starts_with(counter->name, "cycles") ||
		     starts_with(counter->name, "cpu-cycles")))
			cycles = counter;
		if (!bears_on(cause, counter->name))
			continue;
		if (starts_with(counter->name, "instructions"))
			instructions = counter;
		if (!counter->moved)
			continue;
		phrase_add(phrase, "%s%s more %s", separator,
			   text_amount(counter->slow - counter->typical).s,
			   counter_words(counter->name).s);
		if (counter == instructions && counter->typical > 0)
			phrase_add(phrase, " (%s times as many)",
				   text_amount(counter->slow / counter->typical).s);
		separator = ", ";
	}
	if (!instructions || instructions->slow > 1.25 * instructions->typical)
		return;
	phrase_add(phrase, "%s%s instructions, running slower", separator,
		   instructions->slow < 0.8 * instructions->typical ? "fewer" : "the same");
	if (cycles && cycles->slow > 0 && cycles->typical > 0)
		phrase_add(phrase, " (%.2f a cycle against %.2f)",
			   instructions->slow / cycles->slow,
			   instructions->typical / cycles->typical);
}

struct phrase phrase_cause(const struct tail_cause *cause)
{
	struct phrase phrase = { "" };

	phrase_add(&phrase, ", in %s", cause->path ? phrase_path(cause->path).s : "several spans");
	add_culprits(&phrase, cause);
	if (cause->code.nr_paths && !cause->nr_culprits)
		phrase_add(&phrase, ", in %s", phrase_call_path(&cause->code, cause->code.paths).s);
	if (cause->code.verdict == TAIL_CODE_SAMPLING)
		phrase_add(&phrase,
			   ": the cost of the tracer's own CPU samples, not the program's");
	else
		add_counters(&phrase, cause);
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
