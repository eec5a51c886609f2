// SPDX-License-Identifier: BSD-2-Clause
/* What a wait was for, and its two sides. */
#include "report/phrase/phrase.h"

/* The category's own words stay where they say as much. */
const char *phrase_block_words(enum time_category category, enum tail_purpose purpose)
{
	static const char *const words[] = {
		[TAIL_FOR_LOCK] = "waiting for a lock",
		[TAIL_FOR_DISK] = "waiting for the disk",
		[TAIL_FOR_NETWORK] = "waiting for the network",
		[TAIL_FOR_TIMER] = "sleeping",
		[TAIL_FOR_GC] = "waiting for a garbage collection",
		[TAIL_FOR_GIL] = "waiting for the GIL",
		[TAIL_FOR_CONTINUE] = "stopped by a signal, a debugger or a freezer",
		[TAIL_FOR_HOLDERS_DISK] = "waiting for another thread's disk I/O",
		[TAIL_FOR_THREAD] = "waiting for another thread",
		[TAIL_FOR_CHILD] = "waiting for a child process",
		[TAIL_FOR_MEMORY] =
			"waiting for memory, which its cgroup or the machine is short of",
		[TAIL_FOR_TIMEOUT] = "sleeping or timing out",
	};
	bool vague = purpose == TAIL_FOR_CONTINUE || category == TIME_IO ||
		     category == TIME_OTHER_WAIT ||
		     (category == TIME_FUTEX && purpose != TAIL_FOR_LOCK);

	if (category == TIME_ON_CPU && purpose == TAIL_FOR_LOCK)
		return "on CPU, spinning on a lock";
	return vague && purpose ? words[purpose] : time_categories[category].words;
}

struct phrase phrase_side(const struct tail_cause *cause)
{
	const struct tail_side *side = &cause->side;
	struct phrase phrase = { "" };

	if (side->share <= 0)
		return phrase;
	if (side->category == TIME_READY && cause->category == TIME_RUN_QUEUE) {
		phrase_add(
			&phrase,
			"another %s is behind ordinary requests, which may have piled up for lack of a CPU",
			text_percent(side->share).s);
		return phrase;
	}
	if (side->category == TIME_UPSTREAM) {
		phrase_add(
			&phrase,
			"another %s is waiting for %s, which runs on this machine and may be short of a CPU too",
			text_percent(side->share).s, phrase_requests(&side->requests).s);
		return phrase;
	}
	phrase_add(&phrase, "another %s is on the CPU in %s", text_percent(side->share).s,
		   cause->category == TIME_READY ? "that request" : "the same instances");
	if (side->code.nr_paths)
		phrase_add(&phrase, ", in %s", phrase_call_path(&side->code, side->code.paths).s);
	else
		phrase_add(&phrase, ", with too few samples for a function (%u)",
			   side->code.samples);
	return phrase;
}

struct phrase phrase_spin_holder(const struct tail_cause *cause)
{
	const struct tail_spin_holder *holder = &cause->spin_holder;
	struct phrase phrase = { "" };

	if (!holder->name)
		return phrase;
	phrase_add(
		&phrase,
		"its holder was preempted: in %u of %u, the spin lasted until a thread had its CPU back, such as %s",
		cause->nr_spin_holders, cause->instances,
		phrase_thread(holder->name, holder->tid).s);
	if (holder->preempted_by)
		phrase_add(&phrase, ", from %s", phrase_thread(holder->preempted_by, 0).s);
	phrase_add(&phrase, " (inferred)");
	return phrase;
}

static struct phrase waiter_line(const struct tail *tail, const struct tail_wait *wait)
{
	struct phrase phrase = { "" };

	phrase_add(&phrase, "the longest wait, %s at %s: %s",
		   text_duration(wait->to_ns - wait->from_ns).s,
		   phrase_clock(tail, wait->from_ns).s, phrase_request(wait->waiter_span).s);
	if (wait->waiter_inner)
		phrase_add(&phrase, ", in %s", phrase_request(wait->waiter_inner).s);
	return phrase;
}

/* A database's lock, or one that a profile has words for, may be held from one request to the next.
 */
static bool may_be_held_from_before(const struct tail_wait *wait)
{
	const struct tail_field *protocol = tail_request_field(wait->waiter_span, "protocol");

	if (!wait->holder_last)
		return false;
	if (protocol)
		return !strcmp(protocol->value, "mysql") || !strcmp(protocol->value, "postgresql");
	return wait->waiter_inner && tail_request_field(wait->waiter_inner, TAIL_WAITS_FOR);
}

static struct phrase holder_line(const struct tail_wait *wait)
{
	uint64_t ns = wait->to_ns - wait->from_ns, idle_ns = tail_holder_idle_ns(wait);
	struct phrase phrase = { "" };

	phrase_add(&phrase, "its %s, tid %d, ", wait->only_woke ? "waker" : "blocker",
		   wait->holder);
	if (wait->holder_span && may_be_held_from_before(wait))
		phrase_add(&phrase, "was in %s, after %s", phrase_request(wait->holder_span).s,
			   phrase_request(wait->holder_last).s);
	else if (wait->holder_span)
		phrase_add(&phrase, "was in %s", phrase_request(wait->holder_span).s);
	else if (idle_ns > ns / 2)
		phrase_add(&phrase, "was idle or outside any span for %s of that, after %s",
			   text_duration(idle_ns).s, phrase_request(wait->holder_last).s);
	else
		phrase_add(&phrase, "went through several spans, after %s",
			   phrase_request(wait->holder_last).s);
	return phrase;
}

/* The line of a cause names the request that an async span was behind. */
static bool adds_to_cause(const struct tail_wait *wait)
{
	return wait->holder_span ? may_be_held_from_before(wait) : wait->holder_last != NULL;
}

size_t phrase_wait(const struct tail *tail, const struct tail_wait *wait, struct phrase *lines)
{
	if (!wait->waiter_span || (wait->async && !adds_to_cause(wait)))
		return 0;
	lines[0] = waiter_line(tail, wait);
	if (!wait->holder_span && !wait->holder_last)
		return 1;
	lines[1] = holder_line(wait);
	return 2;
}
