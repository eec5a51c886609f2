// SPDX-License-Identifier: BSD-2-Clause
/* Grouping and ordering waiters, and guessing who holds a lock that does not say. */
#include "explain/stuck/ranking.h"

#include <string.h>

/* So says the title of a PostgreSQL backend. */
static bool is_idle_in_transaction(const struct waiter *waiter)
{
	return !waiter->over && strstr(waiter->thread.name, ": idle in transaction");
}

static uint64_t age_ns(const struct waiter *waiter)
{
	return waiter->nr_spans ? waiter_span(waiter)->request.dur_ns : waiter->waited_ns;
}

/* What runs comes before what is queued behind it. */
static bool precedes(const struct waiter *a, const struct waiter *b)
{
	if (!a->sign && is_idle_in_transaction(a) != is_idle_in_transaction(b))
		return is_idle_in_transaction(a);
	if (!a->sign)
		return a->nr_threads > b->nr_threads;
	if (a->over != b->over)
		return b->over;
	if ((a->sign == STUCK_SPAN_OVERDUE) != (b->sign == STUCK_SPAN_OVERDUE))
		return b->sign == STUCK_SPAN_OVERDUE;
	if (waiter_is_moving(a) != waiter_is_moving(b))
		return waiter_is_moving(b);
	if (a->suspended != b->suspended)
		return b->suspended;
	return age_ns(a) > age_ns(b);
}

static bool wait_alike(const struct waiter *a, const struct waiter *b)
{
	return !a->nr_spans && !b->nr_spans && a->sign == b->sign && a->over == b->over &&
	       a->thread.state == b->thread.state && a->thread.stack.user == b->thread.stack.user &&
	       a->blocker.tid == b->blocker.tid && !is_idle_in_transaction(a) &&
	       !is_idle_in_transaction(b);
}

static void join(struct waiter *group, const struct waiter *waiter)
{
	if (group->nr_threads < STUCK_MAX_TIDS)
		group->tids[group->nr_threads] = waiter->thread.tid;
	group->nr_threads++;
	group->since_ns = max_u64(group->since_ns, waiter->since_ns);
	group->waited_ns = min_u64(group->waited_ns, waiter->waited_ns);
	if (group->thread.name != waiter->thread.name)
		group->thread.name = "";
}

static void add_to(struct waiter *list, size_t *count, struct waiter waiter)
{
	size_t at = 0;

	while (at < *count && !wait_alike(&list[at], &waiter))
		at++;
	if (at < *count) {
		join(&list[at], &waiter);
		waiter = list[at];
	} else if (*count < STUCK_MAX_WAITERS) {
		++*count;
	} else if (!precedes(&waiter, &list[--at])) {
		return;
	}
	for (; at && precedes(&waiter, &list[at - 1]); at--)
		list[at] = list[at - 1];
	list[at] = waiter;
}

void stuck_add(struct stuck *stuck, const struct waiter *waiter)
{
	if (waiter->sign) {
		stuck->nr_stuck++;
		add_to(stuck->waiters, &stuck->nr_waiters, *waiter);
		return;
	}
	stuck->nr_other_threads++;
	add_to(stuck->others, &stuck->nr_others, *waiter);
}

static struct waiter *caller_of(struct stuck *stuck, const struct waiter *call)
{
	for (struct waiter *each = stuck->waiters;
	     call->caller_id && each < stuck->waiters + stuck->nr_waiters; each++)
		if (each->async_id == call->caller_id && each->thread.pid == call->thread.pid &&
		    each->nr_spans && each->nr_spans < STUCK_MAX_SPANS && !each->has_call &&
		    (each->suspended
			     ? each->suspended_state == TIME_WAITING
			     : each->thread.state == TIME_IO && each->sign == STUCK_SPAN_OVERDUE))
			return each;
	return NULL;
}

void stuck_join_calls(struct stuck *stuck)
{
	for (size_t i = stuck->nr_waiters; i--;) {
		struct waiter *call = &stuck->waiters[i], *caller = caller_of(stuck, call);

		if (!caller)
			continue;
		caller->has_call = true;
		caller->thread.purpose = TAIL_FOR_UNKNOWN;
		caller->spans[caller->nr_spans++] = call->spans[0];
		memmove(call, call + 1, (--stuck->nr_waiters - i) * sizeof(*call));
		stuck->nr_stuck--;
	}
}

/* The one that holds the mutex which @waiter wants, if it is stuck too. */
static const struct waiter *owner_of(const struct stuck *stuck, const struct waiter *waiter)
{
	for (const struct waiter *each = stuck->waiters;
	     waiter->link == STUCK_OWNER && each < stuck->waiters + stuck->nr_waiters; each++)
		for (uint32_t i = 0; !each->over && i < min_u64(each->nr_threads, STUCK_MAX_TIDS);
		     i++)
			if (each->tids[i] == waiter->blocker.tid)
				return each;
	return NULL;
}

void stuck_find_deadlocks(struct stuck *stuck)
{
	for (struct waiter *each = stuck->waiters; each < stuck->waiters + stuck->nr_waiters;
	     each++) {
		const struct waiter *owner = each;

		for (size_t steps = 0; owner && steps < stuck->nr_waiters && !each->deadlocked;
		     steps++) {
			owner = owner_of(stuck, owner);
			each->deadlocked = owner == each;
		}
	}
}

/* With more than one, a name would be a mere guess. */
static const struct waiter *only_suspect(const struct stuck *stuck, const struct waiter *victim)
{
	uint64_t began_ns = victim->nr_spans ? victim->spans[victim->nr_spans - 1].request.start_ns
					     : victim->since_ns;
	const struct waiter *found = NULL;

	for (const struct waiter *each = stuck->waiters; each < stuck->waiters + stuck->nr_waiters;
	     each++) {
		if (each->sign == STUCK_LOCK || !each->nr_spans || each->suspended ||
		    each->spans[0].request.start_ns >= victim->since_ns)
			continue;
		if (found)
			return NULL;
		found = each;
	}
	for (const struct waiter *each = stuck->others; each < stuck->others + stuck->nr_others;
	     each++) {
		if (!is_idle_in_transaction(each) || each->since_ns > began_ns)
			continue;
		if (found)
			return NULL;
		found = each;
	}
	return found;
}

void stuck_name_suspects(struct stuck *stuck)
{
	for (struct waiter *each = stuck->waiters;
	     each < stuck->waiters + stuck->nr_waiters && stuck->nr_waiters < STUCK_MAX_WAITERS;
	     each++) {
		const struct waiter *suspect =
			each->sign == STUCK_LOCK && !each->link ? only_suspect(stuck, each) : NULL;

		if (!suspect)
			continue;
		each->link = suspect->nr_spans ? STUCK_SUSPECT : STUCK_IDLE_SUSPECT;
		each->blocker = suspect->thread;
		if (suspect->nr_spans)
			each->blocker_span = *waiter_span(suspect);
		else
			each->idle_wait = (struct tail_wait){ .waiter = each->thread.tid,
							      .holder = suspect->thread.tid,
							      .from_ns = suspect->since_ns,
							      .to_ns = suspect->since_ns +
								       suspect->waited_ns };
	}
}
