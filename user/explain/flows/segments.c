// SPDX-License-Identifier: BSD-2-Clause
/* Cuts an instance into segments, working back from its end: what came back last held it up. */
#include <string.h>

#include "explain/async/walk.h"
#include "explain/flows/hop.h"

/* From @last back to @first, or to the start of the chain. */
static void cut_hops(struct segment_builder *builder, const struct hop *first,
		     const struct hop *last)
{
	for (const struct hop *hop = last; hop; hop = hop == first ? NULL : hop->prev) {
		segment_cut(builder, (struct segment){ .from_ns = hop->taken_ns,
						       .thread = hop->receiver,
						       .name = hop->span ?: hop->flow,
						       .flow = hop->flow,
						       .base = hop->base });
		segment_cut(builder,
			    (struct segment){ .from_ns = hop->sent_ns,
					      .thread = hop->receiver,
					      .name = hop->flow,
					      .flow = hop->flow,
					      .base = hop->returned ? TAIL_MAX_DEPTH : hop->base,
					      .sender = hop->sender_tid,
					      .queue = true });
	}
}

static void cut_span(struct segment_builder *builder, const struct ended_instance *ended)
{
	const struct flow_thread *self = (const struct flow_thread *)ended->thread;
	struct segment own = { .thread = self->thread.serial,
			       .name = ended->name,
			       .base = open_depth(&self->thread) - 1 };

	for (uint64_t i = 0; i < min_u64(self->nr_round_trips, RECENT_ROUND_TRIPS); i++) {
		const struct round_trip *round_trip =
			&self->round_trips[(self->nr_round_trips - 1 - i) % RECENT_ROUND_TRIPS];
		size_t hops = round_trip->last->length - round_trip->first->length + 1;

		if (round_trip->first->sent_ns < builder->start_ns ||
		    round_trip->back_ns > builder->until_ns ||
		    builder->next < 2 * hops + 2 + NR_TIME_CATEGORIES)
			continue;
		own.from_ns = round_trip->back_ns;
		segment_cut(builder, own);
		cut_hops(builder, round_trip->first, round_trip->last);
	}
	own.from_ns = builder->start_ns;
	segment_cut(builder, own);
}

size_t critical_path_segments(const struct ended_instance *ended,
			      struct segment segments[MAX_SEGMENTS])
{
	struct segment_builder builder = { .segments = segments,
					   .next = MAX_SEGMENTS,
					   .start_ns = ended->start_ns,
					   .until_ns = ended->start_ns + ended->dur_ns };

	if (ended->async)
		cut_async(&builder, ended->thread->pass, ended->async);
	else if (ended->from_flow)
		cut_hops(&builder, NULL, ended->last);
	else
		cut_span(&builder, ended);
	memmove(segments, segments + builder.next,
		(MAX_SEGMENTS - builder.next) * sizeof(*segments));
	return MAX_SEGMENTS - builder.next;
}
