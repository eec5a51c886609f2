// SPDX-License-Identifier: BSD-2-Clause
/* What is stuck, in words. */
#include "report/phrase/phrase.h"

struct phrase phrase_stuck_title(const struct tail *tail)
{
	struct phrase phrase = { "" }, date = phrase_date(tail, tail->end_ns);

	phrase_add(&phrase,
		   tail->stuck->waiters[0].over ? "Stuck earlier, in the trace that ended at %s"
						: "Stuck when the trace ended, at %s",
		   phrase_clock(tail, tail->end_ns).s);
	if (*date.s)
		phrase_add(&phrase, " (%s)", date.s);
	return phrase;
}

struct phrase phrase_others_title(const struct tail *tail)
{
	uint64_t count = tail->stuck->nr_other_threads;
	struct phrase phrase = { "" };

	phrase_add(&phrase,
		   "%s %sthread%s blocked with no sign of trouble, perhaps waiting for work",
		   text_count(count).s, tail->stuck->nr_waiters ? "other " : "",
		   count == 1 ? " was" : "s were");
	return phrase;
}

bool others_matter(const struct tail *tail)
{
	return tail->stuck->nr_others && (tail->stuck->nr_waiters || !tail->nr_explanations);
}

static void add_threads(struct phrase *phrase, const struct waiter *waiter)
{
	const struct stuck_thread *thread = &waiter->thread;

	if (waiter->nr_threads == 1) {
		phrase_add(phrase, "%s", phrase_thread(thread->name, thread->tid).s);
		return;
	}
	phrase_add(phrase, "%u threads", waiter->nr_threads);
	if (*thread->name)
		phrase_add(phrase, " called \"%s\"", text_safe(thread->name).s);
	for (uint32_t i = 0; i < min_u64(waiter->nr_threads, STUCK_MAX_TIDS); i++)
		phrase_add(phrase, "%s%d", i ? ", " : " (tids ", waiter->tids[i]);
	phrase_add(phrase, waiter->nr_threads > STUCK_MAX_TIDS ? ", …)" : ")");
}

static const char *state_words(const struct waiter *waiter)
{
	static const char *const signs[] = {
		[STUCK_LOCK] = "waiting for a lock",
		[STUCK_UNINTERRUPTIBLE] = "blocked in the kernel, uninterruptibly",
		[STUCK_OUTPUT] = "waiting to write or connect",
		[STUCK_STOPPED] = NULL, /* its purpose has the words */
	};

	if (waiter->suspended || waiter->has_call)
		return time_categories[waiter_state(waiter)].words;
	if (waiter->sign == STUCK_UNINTERRUPTIBLE &&
	    (waiter->thread.purpose == TAIL_FOR_DISK || waiter->thread.purpose == TAIL_FOR_MEMORY))
		return phrase_block_words(TIME_IO, waiter->thread.purpose);
	return signs[waiter->sign]
		       ?: phrase_block_words(waiter->thread.state, waiter->thread.purpose);
}

static void add_wait(struct phrase *phrase, const struct tail *tail, const struct waiter *waiter)
{
	phrase_add(phrase, "%s", state_words(waiter));
	if (waiter->over)
		phrase_add(phrase, " from before the trace until %s",
			   phrase_moment(tail, tail->start_ns + waiter->waited_ns).s);
	else if (!waiter->since_ns)
		phrase_add(phrase, " since before the trace (over %s)",
			   text_duration(waiter->waited_ns).s);
	else if (waiter->waited_ns)
		phrase_add(phrase, " for %s%s", waiter->nr_threads > 1 ? "at least " : "",
			   text_duration(waiter->waited_ns).s);
}

static struct phrase first_line(const struct tail *tail, const struct waiter *waiter)
{
	const struct stuck_span *span = waiter_span(waiter);
	struct phrase phrase = { "" };

	if (span) {
		phrase_add(&phrase, "%s: open for %s", phrase_request(&span->request).s,
			   text_duration(span->request.dur_ns).s);
		if (span->p50_ns != TRACER_UNKNOWN)
			phrase_add(&phrase, " against a median of %s",
				   text_duration(span->p50_ns).s);
		phrase_add(&phrase, ", since %s", phrase_clock(tail, span->request.start_ns).s);
		return phrase;
	}
	add_threads(&phrase, waiter);
	phrase_add(&phrase, ": ");
	add_wait(&phrase, tail, waiter);
	return phrase;
}

static struct phrase *new_line(struct phrase *lines, size_t *count)
{
	lines[*count] = (struct phrase){ "" };
	return &lines[(*count)++];
}

static void add_spans(const struct tail *tail, const struct waiter *waiter, struct phrase *lines,
		      size_t *count)
{
	uint32_t nr_own = waiter->nr_spans - waiter->has_call;
	struct phrase *line = new_line(lines, count);

	add_wait(line, tail, waiter);
	if (waiter_is_moving(waiter))
		phrase_add(line, " only, so it may be slow but moving");
	for (uint32_t i = 0; nr_own > 1 && i < nr_own; i++)
		phrase_add(line, "%s%s", i ? " > " : ", in ",
			   text_safe(waiter->spans[i].request.name).s);
	if (waiter->thread.tid)
		phrase_add(line, ", %s %s", waiter->suspended ? "behind" : "on",
			   phrase_thread(waiter->thread.name, waiter->thread.tid).s);
	for (const struct stuck_span *span = waiter->spans; span < waiter->spans + nr_own; span++)
		if (span != waiter_span(waiter) && span->request.nr_fields)
			*new_line(lines, count) = phrase_request(&span->request);
	if (waiter->has_call)
		phrase_add(new_line(lines, count),
			   "its call (inferred) has had no reply for %s: %s",
			   text_duration(waiter->spans[nr_own].request.dur_ns).s,
			   phrase_request(&waiter->spans[nr_own].request).s);
}

static void add_blocker(const struct waiter *waiter, bool told, struct phrase *lines, size_t *count)
{
	static const char *const leads[] = {
		[STUCK_OWNER] = "the lock is held by",
		[STUCK_WAKER] = "woken by",
		[STUCK_SUSPECT] = "a guess at the holder, as the only other one in an older span:",
		[STUCK_IDLE_SUSPECT] =
			"a guess at the holder, as the only one idle in a transaction since before:",
	};
	const struct stuck_thread *blocker = &waiter->blocker;
	const struct tail_request *span = &waiter->blocker_span.request;
	struct phrase *line = new_line(lines, count);

	phrase_add(line, "%s%s %s", waiter->deadlocked ? "a deadlock: " : "", leads[waiter->link],
		   phrase_thread(blocker->name, blocker->tid).s);
	if (told)
		return;
	if (waiter->idle_wait.holder_last)
		phrase_add(line, ", after %s", phrase_request(waiter->idle_wait.holder_last).s);
	if (waiter->link == STUCK_IDLE_SUSPECT)
		return;
	if (span->name)
		phrase_add(line, ", in %s for %s", phrase_request(span).s,
			   text_duration(span->dur_ns).s);
	if (blocker->state != TIME_UNKNOWN)
		phrase_add(line, ", %s", phrase_block_words(blocker->state, blocker->purpose));
	if (blocker->stack.user)
		phrase_add(new_line(lines, count), "its %s", phrase_user_stack(&blocker->stack).s);
}

size_t phrase_waiter(const struct tail *tail, const struct waiter *waiter,
		     const struct waiter *above, struct phrase lines[MAX_DETAILS])
{
	const struct tail_stack *stack = &waiter->thread.stack;
	size_t count = 1;

	lines[0] = first_line(tail, waiter);
	if (waiter->nr_spans)
		add_spans(tail, waiter, lines, &count);
	if (stack->user && above && above->thread.stack.user == stack->user)
		phrase_add(new_line(lines, &count), "stack: the same");
	else if (stack->user)
		phrase_add(new_line(lines, &count), "%s%s", phrase_user_stack(stack).s,
			   stack->cut ? " (cut short)" : "");
	if (stack->kernel && waiter->sign > STUCK_LOCK)
		lines[count++] = phrase_kernel_stack(stack);
	if (waiter->link)
		add_blocker(waiter, above && above->blocker.tid == waiter->blocker.tid, lines,
			    &count);
	return count;
}
