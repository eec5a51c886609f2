// SPDX-License-Identifier: BSD-2-Clause
/* The lines under a cause: its code, its stacks, and its clues, each told once. */
#include <math.h>
#include <stdio.h>

#include "report/phrase/phrase.h"

#define MAX_USER_FRAMES 8
#define MAX_KERNEL_FRAMES 4
#define MAX_FRAMES 128
#define MAX_FRAME_COLUMNS 160
#define MIN_NOTE_SHARE 0.1

struct frame {
	char name[400];
};

/* Frames that most stacks have at one of their ends, and libc's insides. */
static bool is_plumbing(const struct frame *frame)
{
	static const char *const starts[] = {
		"bpf_",
		"__bpf_",
		"__traceiter",
		"__schedule",
		"libc.so",
		"_start",
		"__libc_start",
		"start_thread",
		"clone",
		"__clone",
		"do_syscall_",
		"entry_SYSCALL",
		"el0",
		"futex_wait",
		"__futex_abstimed",
		"__lll_",
		"lll_",
		"__pthread_cond_wait_common",
		"runtime/internal/",
		"internal/runtime/",
		"syscall.RawSyscall",
		"syscall.Syscall",
		NULL,
	};

	return starts_with_any(frame->name, starts) || !strcmp(frame->name, "schedule");
}

/* Addresses, and the insides of runtimes, which would leave no room for the program's functions. */
static bool is_minor(const struct frame *frame)
{
	static const char *const starts[] = {
		"PyObject_",
		"_PyObject_",
		"internal/",
		"os::Platform",
		"Parker::",
		"Unsafe_",
		"jdk.internal.",
		"ObjectSynchronizer::",
		"ObjectMonitor::EnterI",
		"SharedRuntime::",
		"Runtime1::",
		"_complete_monitor_",
		"java.util.concurrent.locks.Abstract",
		"java.util.concurrent.ForkJoinPool.",
		NULL,
	};

	return starts_with_any(frame->name, starts) || strstr(frame->name, "+0x");
}

static struct phrase stack_words(const char *title, const char *stack, size_t max_frames)
{
	struct frame frames[MAX_FRAMES];
	struct phrase phrase = { "" };
	size_t count = 0, first = 0;
	bool crowded, skipping = false;

	for (size_t size; *stack && count < MAX_FRAMES; stack += size + (stack[size] != '\0')) {
		size = strcspn(stack, "\n");
		snprintf(frames[count++].name, sizeof(frames->name), "%.*s",
			 (int)sizeof(frames->name) - 1,
			 phrase_function(stack, size, MAX_FRAME_COLUMNS).s);
	}
	while (first < count && is_plumbing(&frames[first]))
		first++;
	if (first == count)
		first = 0;
	else
		while (is_plumbing(&frames[count - 1]))
			count--;
	phrase_add(&phrase, "%s", title);
	/* Where not all fit, the minor ones give way. */
	crowded = count - first > max_frames;
	for (size_t i = first, shown = 0; i < count; i++) {
		bool skip = shown == max_frames || (crowded && i > first && is_minor(&frames[i]));

		if (!skip || !skipping)
			phrase_add(&phrase, "%s %s", i > first ? " <" : "",
				   skip ? "…" : frames[i].name);
		shown += !skip;
		skipping = skip;
	}
	return phrase;
}

struct phrase phrase_user_stack(const struct tail_stack *stack)
{
	return stack_words("stack:", stack->user, MAX_USER_FRAMES);
}

struct phrase phrase_kernel_stack(const struct tail_stack *stack)
{
	return stack_words("kernel:", stack->kernel, MAX_KERNEL_FRAMES);
}

struct phrase phrase_culprit_block(const struct tail_block *block)
{
	const struct tail_stack stack = { .user = block->stack };
	struct phrase phrase = { "" };

	if (block->state == TIME_ON_CPU)
		return phrase;
	phrase_add(&phrase, "the culprit was itself %s",
		   phrase_block_words(block->state, block->purpose));
	if (block->stack)
		phrase_add(&phrase, "; its %s", phrase_user_stack(&stack).s);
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

static void add_clue(struct phrase *phrase, const struct tail_clue *clue)
{
	struct text_name name = text_safe(clue->name), owner = text_safe(clue->owner ?: "");
	struct text_figure slow = number_text(clue->slow), typical = number_text(clue->typical);

	switch (clue->kind) {
	case TAIL_CLUE_VALUE:
		phrase_add(phrase, clue->quoted ? "%s = \"%s\" in %s" : "%s = %s in %s", name.s,
			   text_safe(clue->value).s, owner.s);
		break;
	case TAIL_CLUE_NUMBER:
		phrase_add(phrase, "%s around %s in %s (typically %s)", name.s, slow.s, owner.s,
			   typical.s);
		break;
	case TAIL_CLUE_OVERLAP:
		phrase_add(phrase, "%s on %s", name.s, phrase_thread(clue->owner, clue->tid).s);
		break;
	default:
		if (clue->kind == TAIL_CLUE_MARK && clue->slow == 1)
			phrase_add(phrase, "mark %s", name.s);
		else if (clue->kind == TAIL_CLUE_CALLS && !strcmp(clue->name, TAIL_SOCKET_CALL))
			phrase_add(phrase, "%s calls to upstreams (typically %s)", slow.s,
				   typical.s);
		else
			phrase_add(phrase, "%s %s %s (typically %s)", slow.s,
				   clue->kind == TAIL_CLUE_MARK ? "marks of"
				   : clue->slow == 1		? "call to"
								: "calls to",
				   name.s, typical.s);
		break;
	}
}

/* The clues hold for as many instances as each other. */
static struct phrase clue_words(const struct tail_clue *const *clues, size_t count)
{
	const struct tail_clue *first = clues[0];
	struct phrase phrase = { "" };

	phrase_add(&phrase, first->kind == TAIL_CLUE_OVERLAP ? "overlaps " : "goes with ");
	for (size_t i = 0; i < count; i++) {
		phrase_add(&phrase, "%s", !i ? "" : i + 1 == count ? " and " : ", ");
		add_clue(&phrase, clues[i]);
	}
	phrase_add(&phrase, ": %u of %u slow ones, %s of typical ones", first->slow_hits,
		   first->slow_total,
		   text_percent((double)first->typical_hits / first->typical_total).s);
	return phrase;
}

struct phrase phrase_clue(const struct tail_clue *clue)
{
	return clue_words(&clue, 1);
}

static bool share_a_line(const struct tail_clue *a, const struct tail_clue *b)
{
	return a->kind != TAIL_CLUE_OVERLAP && b->kind != TAIL_CLUE_OVERLAP &&
	       a->slow_hits == b->slow_hits && a->slow_total == b->slow_total &&
	       a->typical_hits == b->typical_hits && a->typical_total == b->typical_total;
}

static size_t clue_lines(const struct tail_clue *const *clues, size_t count, struct phrase *lines)
{
	size_t nr_lines = 0;

	for (size_t i = 0, end = 1; i < count; i = end++) {
		while (end < count && share_a_line(clues[i], clues[end]))
			end++;
		lines[nr_lines++] = clue_words(&clues[i], end - i);
	}
	return nr_lines;
}

/* An overlap adds nothing once the cause has named that span as its culprit's. */
static bool repeats_culprit(const struct tail_cause *cause, const struct tail_clue *clue)
{
	for (const struct tail_path *span = cause->culprit_span; span; span = span->parent)
		if (clue->kind == TAIL_CLUE_OVERLAP && span->name == clue->name)
			return true;
	return false;
}

/* The cause under which a clue like this one is told: the first that it fits best. Or NULL. */
static const struct tail_cause *home_of(const struct tail_explanation *explanation,
					const struct tail_clue *like)
{
	const struct tail_cause *home = NULL;
	double best = 0;

	for (uint32_t i = 0; i < explanation->nr_causes; i++) {
		const struct tail_cause *cause = &explanation->causes[i];

		for (const struct tail_clue *clue = cause->clues;
		     clue < cause->clues + cause->nr_clues; clue++) {
			double rate = (double)clue->slow_hits / clue->slow_total;

			if (clue->name != like->name || repeats_culprit(cause, clue) ||
			    rate < best + 0.1 ||
			    (clue->value && like->value && clue->value != like->value))
				continue;
			best = rate;
			home = cause;
		}
	}
	return home;
}

static struct phrase advice_words(const char *advice)
{
	struct phrase phrase = { "" };

	phrase_add(&phrase, "some frames are unknown: %s", text_safe(advice).s);
	return phrase;
}

static bool carries_advice(const struct tail_cause *cause, const char *advice)
{
	return cause->code.advice == advice || cause->stack.advice == advice;
}

static const struct tail_cause *first_beside(const struct tail_explanation *explanation,
					     const struct tail_cause *cause)
{
	return cause->typical ? explanation->typical : explanation->causes;
}

static bool is_new_advice(const struct tail_explanation *explanation,
			  const struct tail_cause *cause, const char *advice)
{
	for (const struct tail_cause *before = first_beside(explanation, cause); before < cause;
	     before++)
		if (carries_advice(before, advice))
			return false;
	return advice;
}

/* A note is worth a line under the first cause that it holds for, unless that is a minor one. */
static bool is_new_note(const struct tail_explanation *explanation, const struct tail_cause *cause)
{
	for (const struct tail_cause *before = first_beside(explanation, cause); before < cause;
	     before++)
		if (before->code.verdict == cause->code.verdict)
			return false;
	return cause->share >= MIN_NOTE_SHARE;
}

static size_t code_lines(const struct tail_explanation *explanation, const struct tail_cause *cause,
			 struct phrase *lines)
{
	const struct tail_code *code = &cause->code;
	size_t count = 0;

	for (uint32_t i = 0; i < code->nr_paths; i++) {
		lines[count] = (struct phrase){ "" };
		if (i)
			phrase_add(&lines[count++], "also %s %s",
				   cause->category == TIME_ON_CPU ||
						   cause->ahead == TAIL_AHEAD_REQUEST
					   ? "in"
					   : "running",
				   phrase_call_path(code, &code->paths[i]).s);
		if (code->paths[i].nr_callees)
			lines[count++] = phrase_callees(&code->paths[i]);
	}
	lines[count] = phrase_code_note(cause);
	count += *lines[count].s && is_new_note(explanation, cause);
	if (is_new_advice(explanation, cause, code->advice))
		lines[count++] = advice_words(code->advice);
	return count;
}

static size_t stack_lines(const struct tail_explanation *explanation,
			  const struct tail_cause *cause, struct phrase *lines)
{
	const struct tail_stack *stack = &cause->stack;
	bool advise = stack->advice != cause->code.advice &&
		      is_new_advice(explanation, cause, stack->advice);
	enum time_category state = cause->ahead ? cause->meanwhile : cause->category;
	size_t count = 0;

	if (stack->user) {
		lines[count++] = phrase_user_stack(stack);
		if (stack->cut)
			phrase_add(lines, " (cut short%s%s)", advise ? ": " : "",
				   advise ? text_safe(stack->advice).s : "");
		else if (advise)
			lines[count++] = advice_words(stack->advice);
	}
	if (stack->kernel && time_categories[state].stacks == STACKS_USER_AND_KERNEL &&
	    (!cause->purpose || !strstr(stack->kernel, "poll")))
		lines[count++] = phrase_kernel_stack(stack);
	return count;
}

static const char *note_on_ahead(const struct tail_cause *cause)
{
	if (cause->ahead == TAIL_AHEAD_ORDINARY && cause->nr_ahead > 1)
		return "none of those took long: more came at once than the thread could serve";
	if (cause->ahead == TAIL_AHEAD_OTHER_WORK && !cause->culprit_span && !cause->stack.user &&
	    !cause->purpose)
		return cause->code.nr_paths
			       ? "no request is known to account for that"
			       : "no request is known to account for that: it may be a timer, a callback or a GC";
	if (cause->ahead == TAIL_AHEAD_REQUEST && !cause->requests.heaviest)
		return "it was running other requests, and nothing sets those apart";
	return NULL;
}

static const char *note_on_inference(const struct tail_cause *cause)
{
	if (!cause->inferred)
		return NULL;
	return cause->category == TIME_UPSTREAM
		       ? "inferred: the call is taken to be for what its thread was working on"
		       : "inferred, in part or whole, from which thread or child ended the wait";
}

static size_t add_note(struct phrase *line, const char *note)
{
	*line = (struct phrase){ "" };
	phrase_add(line, "%s", note ?: "");
	return note != NULL;
}

/* The headline's figure is not that of a cause which few of its instances have. */
static size_t add_reach(struct phrase *line, const struct tail_explanation *explanation,
			const struct tail_cause *cause)
{
	uint32_t compared =
		cause->typical ? explanation->typical_compared : explanation->slow_compared;

	if (cause->instances > compared / 2 || cause->share < MIN_NOTE_SHARE)
		return 0;
	*line = (struct phrase){ "" };
	phrase_add(line, "mostly in %u of the %u %s ones compared", cause->instances, compared,
		   cause->typical ? "typical" : "slow");
	return 1;
}

size_t phrase_details(const struct tail *tail, const struct tail_explanation *explanation,
		      const struct tail_cause *cause, struct phrase lines[MAX_DETAILS])
{
	const struct tail_clue *clues[TAIL_MAX_CLUES];
	const struct time_category_info *category = &time_categories[cause->category];
	size_t count = 0, nr_clues = 0;

	count += add_note(lines + count, category->advice);
	count += phrase_wait(tail, &cause->wait, lines + count);
	lines[count] = phrase_side(cause);
	count += *lines[count].s != '\0';
	lines[count] = phrase_spin_holder(cause);
	count += *lines[count].s != '\0';
	/* An idle one waits for its client, which goes without saying. */
	lines[count] = phrase_culprit_block(&cause->culprit_block);
	count += *lines[count].s && (cause->wait.holder_span || !cause->wait.holder_last);
	count += code_lines(explanation, cause, lines + count);
	if (cause->forked && !cause->code.nr_paths)
		count += add_note(lines + count, "the thread forked a process during that time");
	count += add_note(lines + count, note_on_ahead(cause));
	count += add_note(lines + count, note_on_inference(cause));
	count += stack_lines(explanation, cause, lines + count);
	count += add_reach(lines + count, explanation, cause);
	for (uint32_t i = 0; i < cause->nr_clues; i++)
		if (home_of(explanation, &cause->clues[i]) == cause)
			clues[nr_clues++] = &cause->clues[i];
	return count + clue_lines(clues, nr_clues, lines + count);
}

size_t phrase_other_clues(const struct tail_explanation *explanation,
			  struct phrase lines[MAX_DETAILS])
{
	const struct tail_clue *clues[TAIL_MAX_CLUES];
	size_t count = 0;

	for (uint32_t i = 0; i < explanation->nr_clues; i++) {
		const struct tail_clue *clue = &explanation->clues[i];
		bool told = home_of(explanation, clue);

		for (uint32_t j = 0; j < explanation->nr_causes; j++)
			told |= repeats_culprit(&explanation->causes[j], clue);
		if (!told)
			clues[count++] = clue;
	}
	count = clue_lines(clues, count, lines);
	for (size_t i = 0; i < count; i++) {
		struct phrase sentence = { "" };

		phrase_add(&sentence, "Slowness %s.", lines[i].s);
		lines[i] = sentence;
	}
	return count;
}
