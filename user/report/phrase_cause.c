// SPDX-License-Identifier: BSD-2-Clause
/* The sentence of a cause: where, behind whom, in what code, and with which counters. */
#include "report/phrase.h"

#define MAX_PATH_NAMES 6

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
