// SPDX-License-Identifier: BSD-2-Clause
/* The two sides of a wait, by their fields. */
#include "report/phrase.h"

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

/* A lock that a profile has words for may be held from one request to the next. */
static bool may_be_held_from_before(const struct tail_wait *wait)
{
	return wait->holder_last && wait->waiter_inner &&
	       tail_request_field(wait->waiter_inner, TAIL_WAITS_FOR);
}

static struct phrase holder_line(const struct tail_wait *wait)
{
	uint64_t ns = wait->to_ns - wait->from_ns, idle_ns = tail_holder_idle_ns(wait);
	struct phrase phrase = { "" };

	phrase_add(&phrase, "its blocker, tid %d, ", wait->holder);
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

size_t phrase_wait(const struct tail *tail, const struct tail_wait *wait, struct phrase *lines)
{
	if (!wait->waiter_span)
		return 0;
	lines[0] = waiter_line(tail, wait);
	if (!wait->holder_span && !wait->holder_last)
		return 1;
	lines[1] = holder_line(wait);
	return 2;
}
