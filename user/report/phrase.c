// SPDX-License-Identifier: BSD-2-Clause
/* The sentences of an explanation. */
#include "report/phrase.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_PATH_NAMES 6
#define MAX_USER_FRAMES 8
#define MAX_KERNEL_FRAMES 4

static const struct {
	const char *key;
	const char *words;
} states[] = {
	[TAIL_ON_CPU] = { "on_cpu", "on CPU" },
	[TAIL_RUN_QUEUE] = { "run_queue", "waiting for a CPU" },
	[TAIL_THROTTLED] = { "throttled", "throttled by its cgroup's CPU quota" },
	[TAIL_IO] = { "io", "waiting for I/O" },
	[TAIL_FUTEX] = { "futex", "waiting on a lock or condition" },
	[TAIL_SLEEP] = { "sleep", "sleeping" },
	[TAIL_OTHER_WAIT] = { "other", "blocked" },
	[TAIL_QUEUED] = { "queue", "queued" },
	[TAIL_FLUSH] = { "flush", "writing this recording" },
	[TAIL_UNKNOWN] = { "unknown", "running or waiting" },
};

const char *state_key(enum tail_state state)
{
	return states[state].key;
}

const char *state_words(enum tail_state state)
{
	return states[state].words;
}

/* A piece that does not fit is left out whole, so that no character is cut in two. */
static void PRINTF_LIKE(2, 3) add(struct phrase *phrase, const char *fmt, ...)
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

struct phrase phrase_path(const struct tail_path *path)
{
	const struct tail_path *outermost_first[TAIL_MAX_DEPTH];
	struct phrase phrase = { "" };
	size_t count = 0;

	if (path && path->flow) {
		add(&phrase, "flow \"%s\"", text_safe(path->name).s);
		return phrase;
	}
	for (const struct tail_path *each = path; each; each = each->parent, count++)
		outermost_first[each->depth] = each;
	for (size_t i = 0; i < count; i++) {
		if (!i || i + MAX_PATH_NAMES > count)
			add(&phrase, "%s%s", i ? " > " : "", text_safe(outermost_first[i]->name).s);
		else if (i == 1)
			add(&phrase, " > …");
	}
	return phrase;
}

struct phrase phrase_subject(const struct tail_explanation *explanation)
{
	struct phrase phrase = { "" };

	add(&phrase, explanation->journey ? "from flow \"%s\" to the end of its work" : "%s",
	    text_safe(explanation->name).s);
	return phrase;
}

struct phrase phrase_headline(const struct tail_explanation *explanation)
{
	struct phrase phrase = { "" };

	if (explanation->count < TAIL_MIN_INSTANCES)
		add(&phrase, "%s complete instance%s", text_count(explanation->count).s,
		    plural(explanation->count));
	else
		add(&phrase, "p99 %s against a median of %s", text_duration(explanation->p99_ns).s,
		    text_duration(explanation->p50_ns).s);
	if (explanation->verdict == TAIL_EXPLAINED)
		add(&phrase, "; the slowest %s of %s take%s %s",
		    text_count(explanation->slow_count).s, text_count(explanation->count).s,
		    explanation->slow_count == 1 ? "s" : "", text_duration(explanation->slow_ns).s);
	return phrase;
}

struct phrase phrase_verdict(const struct tail_explanation *explanation)
{
	struct text_figure count = text_count(explanation->count);
	struct text_figure threshold = text_duration(explanation->threshold_ns);
	struct phrase phrase = { "" };

	if (explanation->verdict == TAIL_EXPLAINED) {
		if (!explanation->nr_causes)
			add(&phrase, "No cause recurs: each slow instance had one of its own.");
	} else if (explanation->verdict == TAIL_TOO_FEW) {
		if (explanation->count < TAIL_MIN_INSTANCES)
			add(&phrase,
			    "Too few instances to tell slow from typical: that takes %d. Record for longer.",
			    TAIL_MIN_INSTANCES);
		else
			add(&phrase, "Too few instances take under %s to stand for typical ones.",
			    threshold.s);
	} else {
		add(&phrase, "No real difference between slow and typical: ");
		if (explanation->jitter)
			add(&phrase,
			    "the slowest take %s, which interrupts and cold caches can do.",
			    text_duration(explanation->slow_ns).s);
		else if (explanation->slow_count)
			add(&phrase, "only %s of %s instances took over %s, too few for a pattern.",
			    text_count(explanation->slow_count).s, count.s, threshold.s);
		else
			add(&phrase, "none of %s instances took over %s.", count.s, threshold.s);
		add(&phrase, " Use --slower-than to draw the line yourself.");
	}
	return phrase;
}

struct phrase phrase_thread(const char *name, pid_t tid)
{
	struct phrase phrase = { "" };

	if (name && *name)
		add(&phrase, "\"%s\"%s", text_safe(name).s, tid ? " " : "");
	if (tid)
		add(&phrase, *phrase.s ? "(tid %d)" : "tid %d", tid);
	if (!*phrase.s)
		add(&phrase, "an unknown thread");
	return phrase;
}

static void add_culprits(struct phrase *phrase, const struct tail_cause *cause)
{
	bool waker = cause->state == TAIL_IO || cause->state == TAIL_OTHER_WAIT;

	for (uint32_t i = 0; i < cause->nr_culprits; i++) {
		const struct tail_culprit *culprit = &cause->culprits[i];

		add(phrase, !i				  ? (waker ? ", woken by " : ", behind ")
			    : i + 1 == cause->nr_culprits ? " and "
							  : ", ");
		if (culprit->nr_threads > 1)
			add(phrase, "%u threads called \"%s\"", culprit->nr_threads,
			    text_safe(culprit->name).s);
		else
			add(phrase, "%s", phrase_thread(culprit->name, culprit->tid).s);
		if (!i && cause->culprit_span)
			add(phrase, " in %s", phrase_path(cause->culprit_span).s);
		if (culprit->share < 0.8)
			add(phrase, " for %s%s", text_percent(culprit->share).s, i ? "" : " of it");
	}
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* page-faults:u becomes "page faults". */
static struct text_name counter_words(const char *name)
{
	struct text_name words = text_safe(name);

	words.s[strcspn(words.s, ":")] = '\0';
	for (char *dash = words.s; (dash = strchr(dash, '-'));)
		*dash = ' ';
	return words;
}

/* Switches and migrations are what waiting consists of, and tell nothing more about it. */
static bool bears_on(const struct tail_cause *cause, const char *counter)
{
	if (cause->state == TAIL_IO || cause->state == TAIL_OTHER_WAIT)
		return starts_with(counter, "major-faults");
	return cause->state == TAIL_ON_CPU && !tail_counter_is_time(counter) &&
	       !strstr(counter, "switches") && !strstr(counter, "migrations");
}

static void add_counters(struct phrase *phrase, const struct tail_cause *cause)
{
	const struct tail_counter *instructions = NULL, *cycles = NULL;
	const char *separator = ": ";

	for (uint32_t i = 0; i < cause->nr_counters; i++) {
		const struct tail_counter *counter = &cause->counters[i];

		if (starts_with(counter->name, "cycles") ||
		    starts_with(counter->name, "cpu-cycles"))
			cycles = counter;
		if (!bears_on(cause, counter->name))
			continue;
		if (starts_with(counter->name, "instructions"))
			instructions = counter;
		if (!counter->moved)
			continue;
		add(phrase, "%s%s more %s", separator,
		    text_amount(counter->slow - counter->typical).s,
		    counter_words(counter->name).s);
		if (counter == instructions && counter->typical > 0)
			add(phrase, " (%s times as many)",
			    text_amount(counter->slow / counter->typical).s);
		separator = ", ";
	}
	if (!instructions || instructions->slow > 1.25 * instructions->typical)
		return;
	add(phrase, "%s%s instructions, running slower", separator,
	    instructions->slow < 0.8 * instructions->typical ? "fewer" : "the same");
	if (cycles && cycles->slow > 0 && cycles->typical > 0)
		add(phrase, " (%.2f a cycle against %.2f)", instructions->slow / cycles->slow,
		    instructions->typical / cycles->typical);
}

struct phrase phrase_cause(const struct tail_cause *cause)
{
	struct phrase phrase = { "" };

	add(&phrase, ", in %s", cause->path ? phrase_path(cause->path).s : "several spans");
	add_culprits(&phrase, cause);
	add_counters(&phrase, cause);
	return phrase;
}

static struct text_figure number_text(double number)
{
	struct text_figure figure;

	if (number >= 0 && number < 1e15 && number == floor(number))
		return text_count((uint64_t)number);
	snprintf(figure.s, sizeof(figure.s), "%.4g", number);
	return figure;
}

struct phrase phrase_clue(const struct tail_clue *clue)
{
	struct text_name name = text_safe(clue->name), owner = text_safe(clue->owner ?: "");
	struct text_figure slow = number_text(clue->slow), typical = number_text(clue->typical);
	struct phrase phrase = { "" };

	switch (clue->kind) {
	case TAIL_CLUE_VALUE:
		add(&phrase,
		    clue->quoted ? "goes with %s = \"%s\" in %s" : "goes with %s = %s in %s",
		    name.s, text_safe(clue->value).s, owner.s);
		break;
	case TAIL_CLUE_NUMBER:
		add(&phrase, "goes with %s around %s in %s, against %s", name.s, slow.s, owner.s,
		    typical.s);
		break;
	case TAIL_CLUE_OVERLAP:
		add(&phrase, "overlaps %s on %s", name.s, phrase_thread(clue->owner, clue->tid).s);
		break;
	default:
		add(&phrase, "goes with %s %s%s %s %s, against %s", slow.s,
		    clue->kind == TAIL_CLUE_MARK ? "mark" : "call", plural((uint64_t)clue->slow),
		    clue->kind == TAIL_CLUE_MARK ? "of" : "to", name.s, typical.s);
		break;
	}
	add(&phrase, ": %u of %u slow ones, %s of typical ones", clue->slow_hits, clue->slow_total,
	    text_percent((double)clue->typical_hits / clue->typical_total).s);
	return phrase;
}

struct phrase phrase_stage(const struct tail_stage *stage)
{
	struct phrase phrase = { "" };

	add(&phrase, stage->queue ? "waiting in flow \"%s\"" : "served in %s",
	    text_safe(stage->name).s);
	return phrase;
}

struct phrase phrase_offset(const struct tail *tail, uint64_t ts_ns)
{
	uint64_t us = (ts_ns - min_u64(ts_ns, tail->start_ns)) / NS_PER_US;
	struct phrase phrase = { "" };

	add(&phrase, "%llu.%06llus", us / 1000000ULL, us % 1000000ULL);
	return phrase;
}

/* Every blocked thread has these on top of its kernel stack. */
static bool is_plumbing(const char *frame)
{
	return starts_with(frame, "bpf_") || starts_with(frame, "__bpf_") ||
	       starts_with(frame, "__traceiter") || starts_with(frame, "__schedule") ||
	       starts_with(frame, "schedule\n");
}

static struct phrase stack_words(const char *title, const char *frames, size_t max_frames)
{
	struct phrase phrase = { "" };

	add(&phrase, "%s", title);
	for (size_t i = 0; *frames && i <= max_frames; i++) {
		size_t size = strcspn(frames, "\n");
		char frame[160] = "…";

		if (i < max_frames)
			snprintf(frame, sizeof(frame), "%.*s", (int)size, frames);
		add(&phrase, "%s %s", i ? " <" : "", text_safe(frame).s);
		frames += size + (frames[size] != '\0');
	}
	return phrase;
}

/* An overlap adds nothing once the cause has named that span as its culprit's. */
static bool repeats_culprit(const struct tail_cause *cause, const struct tail_clue *clue)
{
	for (const struct tail_path *span = cause->culprit_span; span; span = span->parent)
		if (clue->kind == TAIL_CLUE_OVERLAP && span->name == clue->name)
			return true;
	return false;
}

size_t phrase_details(const struct tail_cause *cause, struct phrase lines[MAX_DETAILS])
{
	const char *kernel = cause->stack.kernel;
	size_t count = 0;

	if (cause->stack.user) {
		lines[count] = stack_words("stack:", cause->stack.user, MAX_USER_FRAMES);
		if (cause->stack.cut)
			add(&lines[count], " (cut short: build with -fno-omit-frame-pointer)");
		count++;
	}
	while (kernel && is_plumbing(kernel) && strchr(kernel, '\n'))
		kernel = strchr(kernel, '\n') + 1;
	if (kernel && *kernel && cause->state != TAIL_FUTEX && cause->state != TAIL_SLEEP)
		lines[count++] = stack_words("kernel:", kernel, MAX_KERNEL_FRAMES);
	for (uint32_t i = 0; i < cause->nr_clues; i++)
		if (!repeats_culprit(cause, &cause->clues[i]))
			lines[count++] = phrase_clue(&cause->clues[i]);
	return count;
}

static bool told_by_a_cause(const struct tail_explanation *explanation,
			    const struct tail_clue *clue)
{
	for (uint32_t i = 0; i < explanation->nr_causes; i++) {
		const struct tail_cause *cause = &explanation->causes[i];

		if (repeats_culprit(cause, clue))
			return true;
		for (uint32_t j = 0; j < cause->nr_clues; j++)
			if (cause->clues[j].name == clue->name)
				return true;
	}
	return false;
}

size_t phrase_other_clues(const struct tail_explanation *explanation,
			  struct phrase lines[MAX_DETAILS])
{
	size_t count = 0;

	for (uint32_t i = 0; i < explanation->nr_clues; i++) {
		if (told_by_a_cause(explanation, &explanation->clues[i]))
			continue;
		lines[count] = (struct phrase){ "Slowness " };
		add(&lines[count++], "%s.", phrase_clue(&explanation->clues[i]).s);
	}
	return count;
}
