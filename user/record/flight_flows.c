// SPDX-License-Identifier: BSD-2-Clause
/* Timing flows for the flight recorder. An unordered cursor may deliver the end first. */
#include "record/flight_flows.h"

#include <stdlib.h>

#include "base/util.h"

struct half {
	uint64_t ts_ns;
	uint64_t limit_ns;
	uint32_t name_id;
	bool is_end;
	bool overdue;
};

static bool judge(const struct watched_flows *flows, const struct half *begin, uint64_t until_ns,
		  bool ended)
{
	bool slow = sub_or_zero(until_ns, begin->ts_ns) > begin->limit_ns;

	if (slow)
		flows->slow(begin->name_id, begin->ts_ns, until_ns, ended, flows->ctx);
	return slow;
}

bool watched_flows_add(struct watched_flows *flows, const struct tracer_event *event,
		       uint64_t limit_ns)
{
	struct half half = { event->ts_ns, limit_ns, event->name_id,
			     event->kind == TRACER_KIND_FLOW_END, false };
	struct half *other = map_get(&flows->halves, event->flow_id), *kept;

	/* 0 is the id of every flow that began while nobody was tracing. */
	if (!event->flow_id || (other && other->is_end == half.is_end))
		return true;
	if (other) {
		judge(flows, half.is_end ? other : &half, half.is_end ? half.ts_ns : other->ts_ns,
		      true);
		free(map_remove(&flows->halves, event->flow_id));
		return true;
	}
	/* A flow goes by the name of its begin, so any end may be that of a watched one. */
	if (limit_ns == UNWATCHED && !(half.is_end && flows->any_begun))
		return true;
	flows->any_begun |= !half.is_end;
	kept = flows->halves.size < WATCHED_FLOWS_MAX ? malloc(sizeof(*kept)) : NULL;
	if (!kept || map_put(&flows->halves, event->flow_id, kept)) {
		free(kept);
		return limit_ns == UNWATCHED;
	}
	*kept = half;
	return true;
}

/* An end that has no begin by now will get none. Flows that never end must not take all room. */
static bool is_stale(const struct watched_flows *flows, const struct half *half, uint64_t now_ns)
{
	return half->is_end ? half->ts_ns < now_ns
			    : half->overdue && flows->halves.size > WATCHED_FLOWS_MAX / 2;
}

void watched_flows_check(struct watched_flows *flows, uint64_t now_ns)
{
	for (size_t i = 0; i < flows->halves.capacity; i++) {
		const struct map_slot *slot = &flows->halves.slots[i];
		struct half *half;

		/* A removal may move another entry into the slot. */
		while ((half = slot->value) && is_stale(flows, half, now_ns))
			free(map_remove(&flows->halves, slot->key));
		if (half && !half->is_end && !half->overdue)
			half->overdue = judge(flows, half, now_ns, false);
	}
}

void watched_flows_forget_unnamed(struct watched_flows *flows, const struct tracer_cursor *cursor)
{
	for (size_t i = 0; i < flows->halves.capacity; i++) {
		const struct map_slot *slot = &flows->halves.slots[i];
		const struct half *half;

		while ((half = slot->value) && !tracer_cursor_name(cursor, half->name_id))
			free(map_remove(&flows->halves, slot->key));
	}
}

void watched_flows_release(struct watched_flows *flows)
{
	map_for_each(&flows->halves, slot)
		free(slot->value);
	map_release(&flows->halves);
}
