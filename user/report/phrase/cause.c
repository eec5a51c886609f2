// SPDX-License-Identifier: BSD-2-Clause
/* The sentence of a cause: where, behind whom, in what code, and with which counters. */
#include "report/phrase/phrase.h"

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

/* Whoever ends a wait for a lock has held it. */
static bool only_woke(const struct tail_cause *cause)
{
	return time_categories[cause->category].culprit == CULPRIT_WAKER &&
	       cause->purpose != TAIL_FOR_LOCK && cause->purpose != TAIL_FOR_HOLDERS_DISK;
}

static void add_culprits(struct phrase *phrase, const struct tail_cause *cause)
{
	bool waker = only_woke(cause);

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
		if (!i && cause->requests.heaviest)
			phrase_add(phrase, " serving %s", phrase_requests(&cause->requests).s);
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

/* The threads of a pool differ by name, and what they worked for tells more. */
static bool names_request_alone(const struct tail_cause *cause)
{
	return cause->requests.heaviest && (cause->category == TIME_READY || !cause->nr_culprits ||
					    cause->culprits[0].share < 0.8);
}

static void add_request(struct phrase *phrase, const struct tail_cause *cause)
{
	bool waker = only_woke(cause);
	bool behind = cause->category == TIME_READY || time_categories[cause->category].culprit;

	phrase_add(phrase, "%s%s",
		   waker    ? ", woken by "
		   : behind ? ", behind "
			    : ": ",
		   phrase_requests(&cause->requests).s);
	if (cause->culprit_span)
		phrase_add(phrase, " in %s", phrase_path(cause->culprit_span).s);
	if (cause->code.nr_paths)
		phrase_add(phrase, ", %s %s",
			   cause->category == TIME_READY && !cause->culprit_span ? "in" : "running",
			   phrase_call_path(&cause->code, cause->code.paths).s);
}

static void add_ahead(struct phrase *phrase, const struct tail_cause *cause)
{
	bool several = !cause->requests.heaviest &&
		       (cause->nr_culprits > 1 || cause->culprits[0].nr_threads > 1);

	if (cause->ahead == TAIL_AHEAD_ORDINARY && cause->nr_ahead > 1)
		phrase_add(phrase, ", behind %s ordinary ones", text_count(cause->nr_ahead).s);
	else if (cause->ahead == TAIL_AHEAD_ORDINARY)
		phrase_add(phrase, cause->nr_ahead ? ", behind an ordinary one"
						   : ", for its thread to get to it");
	else if (cause->ahead && !cause->nr_culprits && !cause->requests.heaviest)
		phrase_add(phrase, ", behind other work");
	if (cause->meanwhile != TIME_ON_CPU && cause->meanwhile != TIME_UNKNOWN)
		phrase_add(phrase, ", which %s %s", several ? "were" : "was",
			   phrase_block_words(cause->meanwhile, cause->purpose));
	else if (cause->ahead && cause->purpose == TAIL_FOR_GIL)
		phrase_add(phrase, ", which held the GIL");
	else if (cause->ahead && cause->purpose == TAIL_FOR_GC && !cause->culprit_span)
		phrase_add(phrase, ", in a garbage collection");
}

static void add_file(struct phrase *phrase, const struct tail_cause *cause)
{
	if (cause->file.path)
		phrase_add(phrase, ", for %s…/%s", cause->other_files ? "files such as " : "",
			   text_safe(cause->file.path).s);
	if (cause->file.device)
		phrase_add(phrase, "%s on %s", cause->file.path ? "" : ",",
			   text_safe(cause->file.device).s);
}

/* page-faults:u becomes "page faults". In a vendor's name, what follows a colon is the event. */
static struct text_name counter_words(const char *name, double count)
{
	struct text_name words = text_safe(name);
	char *colon = strrchr(words.s, ':');

	if (colon && (!strcmp(colon, ":u") || !strcmp(colon, ":k")))
		*colon = '\0';
	for (char *dash = words.s; (dash = strchr(dash, '-'));)
		*dash = ' ';
	if (count == 1 && !strcmp(strrchr(words.s, ' ') ?: "", " faults"))
		words.s[strlen(words.s) - 1] = '\0';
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
			   counter_words(counter->name, counter->slow - counter->typical).s);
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

const char *phrase_state(const struct tail_cause *cause)
{
	if (cause->unread)
		return "waiting in the socket";
	if (tail_blocker_was_starved(cause))
		return "waiting for a CPU to run its blocker";
	return phrase_block_words(cause->category, cause->purpose);
}

/* That an async span was in itself, or in the call that is named, goes without saying. */
static bool is_place_told(const struct tail_cause *cause)
{
	const struct tail_path *path = cause->path;

	if (path && path->parent && !strcmp(path->name, TAIL_SOCKET_CALL))
		path = path->parent;
	return !cause->async || !path || path->parent;
}

/* The op of nearly all the requests that have the cause, if typical ones have another. */
static const char *own_op(const struct tail_cause *cause)
{
	for (const struct tail_clue *clue = cause->clues; clue < cause->clues + cause->nr_clues;
	     clue++)
		if (clue->kind == TAIL_CLUE_VALUE && !strcmp(clue->name, "op") &&
		    !strcmp(clue->owner, TAIL_SOCKET_REQUEST) &&
		    clue->slow_hits >= 0.9 * clue->slow_total)
			return clue->value;
	return NULL;
}

struct phrase phrase_cause(const struct tail_cause *cause)
{
	struct phrase phrase = { "" };

	if (is_place_told(cause))
		phrase_add(&phrase, ", in %s",
			   cause->path ? phrase_path(cause->path).s : "several spans");
	else if (!names_request_alone(cause) && !cause->code.nr_paths &&
		 time_category_root(cause->category) != TIME_RUN_QUEUE && own_op(cause))
		phrase_add(&phrase, ", in %s", text_safe(own_op(cause)).s);
	if (cause->process)
		phrase_add(&phrase, ", in another process, \"%s\"", text_safe(cause->process).s);
	if (names_request_alone(cause))
		add_request(&phrase, cause);
	else if (cause->nr_culprits)
		add_culprits(&phrase, cause);
	else if (cause->code.nr_paths)
		phrase_add(&phrase, ", in %s", phrase_call_path(&cause->code, cause->code.paths).s);
	add_ahead(&phrase, cause);
	add_file(&phrase, cause);
	if (cause->code.verdict == TAIL_CODE_SAMPLING)
		phrase_add(&phrase,
			   ": the cost of the tracer's own CPU samples, not the program's");
	else
		add_counters(&phrase, cause);
	return phrase;
}
