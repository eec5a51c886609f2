// SPDX-License-Identifier: BSD-2-Clause
/*
 * A route goes back from the instance's end, as do its times: what came back last held it up.
 *
 *	{ count of hops, back, { taken, sent, receiver, sender, flow, span, base and returned }...
 *}... 0
 */
#include "explain/flows/route.h"

static inline uint8_t *put_hops(uint8_t *out, const struct hop *hop, uint32_t count,
				uint64_t end_ns, uint64_t back_ns, bool *sampled)
{
	out = packed_put(packed_put(out, count), end_ns - back_ns);
	for (; count--; hop = hop->prev) {
		out = packed_put(out, end_ns - hop->taken_ns);
		out = packed_put(out, end_ns - hop->sent_ns);
		out = packed_put(out, hop->receiver);
		out = packed_put(out, (uint32_t)hop->sender_tid);
		out = packed_put(out, store_number(hop->flow));
		out = packed_put(out, store_number(hop->span ?: hop->flow));
		out = packed_put(out, hop->base << 1 | hop->returned);
		*sampled |= hop->sampled;
	}
	return out;
}

static uint8_t *put_round_trips(uint8_t *out, const struct ended_instance *ended, bool *sampled)
{
	const struct flow_thread *self = (const struct flow_thread *)ended->thread;
	uint64_t end_ns = ended->start_ns + ended->dur_ns, until_ns = end_ns;

	for (uint64_t i = 0; i < min_u64(self->nr_round_trips, RECENT_ROUND_TRIPS); i++) {
		const struct round_trip *trip =
			&self->round_trips[(self->nr_round_trips - 1 - i) % RECENT_ROUND_TRIPS];

		if (trip->back_ns < ended->start_ns)
			break;
		if (trip->first->sent_ns < ended->start_ns || trip->back_ns > until_ns)
			continue;
		out = put_hops(out, trip->last, trip->last->length - trip->first->length + 1,
			       end_ns, trip->back_ns, sampled);
		until_ns = trip->first->sent_ns;
	}
	return out;
}

uint8_t *route_put(uint8_t *out, const struct ended_instance *ended, bool *sampled)
{
	uint64_t end_ns = ended->start_ns + ended->dur_ns;
	uint8_t *end = ended->from_flow ? put_hops(out, ended->last, ended->last->length, end_ns,
						   end_ns, sampled)
					: put_round_trips(out, ended, sampled);

	return end == out ? out : packed_put(end, 0);
}

static void cut_hop(struct segment_builder *builder, const struct store *store,
		    const uint8_t **route, uint64_t end_ns)
{
	struct segment work = { .from_ns = end_ns - packed_get(route) };
	struct segment queue = { .from_ns = end_ns - packed_get(route), .queue = true };
	uint64_t base;

	work.thread = queue.thread = packed_get(route);
	queue.sender = (pid_t)packed_get(route);
	work.flow = queue.flow = queue.name = store_text_of(store, packed_get(route));
	work.name = store_text_of(store, packed_get(route));
	base = packed_get(route);
	work.base = (uint32_t)(base >> 1);
	queue.base = base & 1 ? TAIL_MAX_DEPTH : work.base;
	segment_cut(builder, work);
	segment_cut(builder, queue);
}

void route_cut(struct segment_builder *builder, const struct store *store, const uint8_t *route,
	       struct segment own)
{
	uint64_t end_ns = builder->until_ns, count;

	while (route && (count = packed_get(&route)) &&
	       builder->next >= 2 * count + 2 + NR_TIME_CATEGORIES) {
		own.from_ns = end_ns - packed_get(&route);
		segment_cut(builder, own);
		while (count--)
			cut_hop(builder, store, &route, end_ns);
	}
	own.from_ns = builder->start_ns;
	segment_cut(builder, own);
}
