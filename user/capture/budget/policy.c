// SPDX-License-Identifier: BSD-2-Clause
/*
 * What is kept is paid for first. Each of the others then gets a little, since to give up what is
 * cheap would lose it for nothing. The rest goes to those that matter most.
 */
#include "capture/budget/policy.h"

#include <math.h>

/* Of the limit. If what is kept takes more, to give up all else would not mend that. */
#define MIN_ROOM 0.5
#define LITTLE 0.1
/* What has given way returns only once it fits this many times, or it would come and go. */
#define MARGIN 1.25
#define REPLACED_MARGIN 2

static double need_of(const struct claim *claim)
{
	if (claim->kept || claim->duty >= 1)
		return claim->cost;
	return claim->cost * (claim->replaceable ? REPLACED_MARGIN : MARGIN);
}

/* Of two that matter alike, the cheaper is served first, so that it stays whole. */
static bool comes_before(const struct claim *one, const struct claim *other)
{
	if (one->replaceable != other->replaceable)
		return other->replaceable;
	return one->rank != other->rank ? one->rank > other->rank : one->cost < other->cost;
}

/* Lists those that cost anything and can give way. Returns how many. */
static size_t line_up(struct claim *claims, size_t count, struct claim **queue)
{
	size_t size = 0, at;

	for (struct claim *claim = claims; claim < claims + count; claim++) {
		if (claim->kept || claim->cost <= 0) {
			claim->duty = 1;
			continue;
		}
		for (at = size++; at && comes_before(claim, queue[at - 1]); at--)
			queue[at] = queue[at - 1];
		queue[at] = claim;
	}
	return size;
}

void policy_share(double limit, struct claim *claims, size_t count)
{
	struct claim *queue[POLICY_MAX_CLAIMS];
	size_t size = line_up(claims, count, queue);
	double room = limit, little;

	for (size_t i = 0; i < count; i++)
		room -= claims[i].kept ? claims[i].cost : 0;
	room = fmax(room, limit * MIN_ROOM);
	little = fmin(limit * LITTLE, room / 2 / (double)max_u64(size, 1));
	for (size_t i = 0; i < size; i++)
		room -= queue[i]->replaceable ? 0 : fmin(need_of(queue[i]), little);
	for (size_t i = 0; i < size; i++) {
		struct claim *claim = queue[i];
		double need = need_of(claim), has = claim->replaceable ? 0 : fmin(need, little);

		if (need <= has + room) {
			claim->duty = 1;
			room -= need - has;
		} else if (claim->replaceable) {
			claim->duty = 0;
		} else {
			claim->duty = fmin((has + room) / claim->cost, 1 / MARGIN);
			room = 0;
		}
	}
}

bool policy_is_on(double duty, const struct phase *phase, uint64_t now_ns)
{
	double turn_ns = fmax(duty * POLICY_CYCLE_NS, POLICY_MIN_TURN_NS);
	double age_ns = (double)sub_or_zero(now_ns, phase->since_ns);

	if (duty <= 0 || duty >= 1)
		return duty >= 1;
	if (phase->on)
		return age_ns < turn_ns;
	/* A turn that ran over is paid for, but not the time before it first gave way. */
	if ((double)phase->last_on_ns <= turn_ns + 2 * POLICY_MIN_TURN_NS)
		turn_ns = (double)phase->last_on_ns;
	return age_ns >= fmin(turn_ns * (1 / duty - 1), POLICY_MAX_REST_NS);
}
