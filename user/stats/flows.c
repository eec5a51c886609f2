// SPDX-License-Identifier: BSD-2-Clause
/* Matching the halves of flows. */
#include "stats/flows.h"

#include <errno.h>
#include <stdlib.h>

struct flow_half {
	uint64_t ts_ns;
	struct flow_stats *stats;
	bool is_end;
};

static uint64_t *unmatched_count(const struct flow_half *half)
{
	return half->is_end ? &half->stats->unbegun : &half->stats->unended;
}

static void release_halves(struct map *halves)
{
	map_for_each(halves, slot)
		free(slot->value);
	map_release(halves);
}

static void forget_old(struct flow_matcher *matcher)
{
	map_for_each(&matcher->old, slot) {
		struct flow_half *half = slot->value;

		--*unmatched_count(half);
		half->stats->forgotten++;
	}
	release_halves(&matcher->old);
	matcher->old = matcher->young;
	matcher->young = (struct map){ 0 };
}

static int add_waiting(struct flow_matcher *matcher, uint64_t id, const struct flow_half *half)
{
	struct flow_half *copy = malloc(sizeof(*copy));

	if (matcher->young.size == FLOWS_MAX_WAITING)
		forget_old(matcher);
	if (!copy || map_put(&matcher->young, id, copy)) {
		free(copy);
		return -ENOMEM;
	}
	*copy = *half;
	++*unmatched_count(half);
	return 0;
}

/* A flow goes under the name of its begin. Two CPUs' clocks may put its end a little before it. */
static int add_flow(const struct flow_half *begin, const struct flow_half *end)
{
	return histogram_add(&begin->stats->wall_ns,
			     max_u64(end->ts_ns, begin->ts_ns) - begin->ts_ns);
}

int flow_matcher_add(struct flow_matcher *matcher, struct flow_stats *stats,
		     const struct tracer_event *event)
{
	struct flow_half half = { event->ts_ns, stats, event->kind == TRACER_KIND_FLOW_END };
	struct map *generations[] = { &matcher->young, &matcher->old };

	/* 0 is the id of every flow that began while nobody was tracing. */
	if (!event->flow_id) {
		++*unmatched_count(&half);
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(generations); i++) {
		struct flow_half *other = map_get(generations[i], event->flow_id);
		int err;

		map_prefetch_after(generations[i], event->flow_id);
		if (!other)
			continue;
		if (other->is_end == half.is_end) {
			++*unmatched_count(&half);
			return 0;
		}
		err = half.is_end ? add_flow(other, &half) : add_flow(&half, other);
		--*unmatched_count(other);
		free(map_remove(generations[i], event->flow_id));
		return err;
	}
	return add_waiting(matcher, event->flow_id, &half);
}

void flow_matcher_release(struct flow_matcher *matcher)
{
	release_halves(&matcher->young);
	release_halves(&matcher->old);
}
