// SPDX-License-Identifier: BSD-2-Clause
/* The recording has each change. A load that comes and goes is spoken of ever more rarely. */
#include "capture/budget/notices.h"

#include <math.h>
#include <stdio.h>

#include "base/array.h"
#include "base/text.h"
#include "capture/budget/cost.h"

#define MAX_NAMES_SAID 6
#define MAX_SILENCE_NS (1800 * NS_PER_S)
#define KEEP_ALL "(--max-overhead none keeps all)"

static double percent(double share)
{
	return 100 * fmin(share, 0.99);
}

static enum regime regime_of(const struct budget_group *group)
{
	if (group->stays_off && !group->phase.on)
		return NO_MORE;
	if (group->duty >= 1)
		return ALL_THE_TIME;
	return group->stand_in && !group->misses ? REPLACED : PART_TIME;
}

static int list_names(struct buffer *list, const struct budget_group *group, size_t first)
{
	size_t count = group->names.size - first;
	int err = buffer_printf(list, "%s",
				group->when_off == TRACER_COVERAGE_NO_COUNTERS ? "the counters of "
									       : "");

	for (size_t i = 0; !err && i < min_u64(count, MAX_NAMES_SAID); i++)
		err = buffer_printf(list, "%s%.80s", i ? ", " : "",
				    group->names.by_id[first + i]->text);
	if (!err && count > MAX_NAMES_SAID)
		err = buffer_printf(list, " and %zu more", count - MAX_NAMES_SAID);
	return err;
}

static void say_change(const struct budget_state *state, const struct budget_group *group,
		       const char *names)
{
	char why[128];

	snprintf(why, sizeof(why),
		 "tracing would take about %.2g%% of the time, over the overhead budget of %g%%",
		 percent(state->total), 100 * state->limit);
	if (group->said == ALL_THE_TIME && group->stand_in)
		notify_info(state->notifier, "the load has fallen: %s comes from its probes again",
			    names);
	else if (group->said == ALL_THE_TIME)
		notify_info(state->notifier, "the load has fallen: back to %s, all the time",
			    names);
	else if (group->said == REPLACED)
		notify_info(
			state->notifier,
			"%.80s now comes from the sockets, which still count each one: with its probes, %s (--max-overhead none keeps them)",
			group->stand_in, why);
	else if (group->said == NO_MORE)
		notify_warning(state->notifier, "detached %s, for good: %s " KEEP_ALL, names, why);
	else
		notify_warning(state->notifier, "detached %s, but for short turns%s: %s " KEEP_ALL,
			       names,
			       group->when_off == TRACER_COVERAGE_OFF
				       ? ", so counts are partial and rates are estimates"
				       : "",
			       why);
}

int notice_group(const struct budget_state *state, struct budget_group *group)
{
	enum regime regime = regime_of(group);
	bool changed = regime != group->said && state->now_ns >= group->said_ns + group->silence_ns;
	/* Names can join a group that has given way, as when a library is loaded. */
	bool joined = regime == group->said && regime != ALL_THE_TIME &&
		      group->nr_said < group->names.size;
	struct buffer names = { 0 };
	int err;

	if ((!changed && !joined) || !group->names.size)
		return 0;
	err = list_names(&names, group, joined ? group->nr_said : 0);
	group->nr_said = group->names.size;
	if (changed) {
		group->said = regime;
		group->said_ns = state->now_ns;
		group->silence_ns = min_u64(2 * group->silence_ns + NS_PER_S / 2, MAX_SILENCE_NS);
	}
	if (!err && changed)
		say_change(state, group, (const char *)names.data);
	else if (!err)
		notify_warning(
			state->notifier,
			"left %s off, and partial: it came to share a link with probes that were over the overhead budget " KEEP_ALL,
			(const char *)names.data);
	buffer_release(&names);
	return err;
}

void notice_kept(const struct budget_state *state, const struct budget_group *groups, double kept)
{
	static const char *const names[NR_GROUPS] = {
		[GROUP_SAMPLES] = "CPU samples",
		[GROUP_SOCKETS] = "the sockets",
		[GROUP_SWITCHES] = "context switches",
		[GROUP_BUFFERS] = "the program's own probes",
	};
	size_t most = GROUP_BUFFERS;

	for (size_t i = GROUP_SAMPLES; i < NR_GROUPS; i++)
		if (groups[i].kept && groups[i].cost > groups[most].cost)
			most = i;
	notify_info(
		state->notifier,
		"at this load tracing takes about %.2g%% of the time, over the overhead budget of %g%%, and %.2g%% for %s, %s",
		percent(kept), 100 * state->limit, percent(groups[most].cost), names[most],
		most < GROUP_SWITCHES
			? "which the default budget spares (with --max-overhead given, they take turns)"
			: "which cannot give way");
}
