// SPDX-License-Identifier: BSD-2-Clause
/* Cuts an instance into legs, working back from its end: what came back last held it up. */
#include <string.h>

#include "explain/tail_hop.h"

/* Fills from the end of @legs towards its start. */
struct cutter {
	struct leg *legs;
	size_t next;
	uint64_t start_ns;
	uint64_t until_ns; /* the time from here on has its legs */
};

static void cut(struct cutter *cutter, struct leg leg)
{
	leg.from_ns = max_u64(leg.from_ns, cutter->start_ns);
	leg.to_ns = cutter->until_ns;
	if (leg.from_ns >= leg.to_ns)
		return;
	cutter->legs[--cutter->next] = leg;
	cutter->until_ns = leg.from_ns;
}

/* From @last back to @first, or to the start of the chain. */
static void cut_hops(struct cutter *cutter, const struct hop *first, const struct hop *last)
{
	for (const struct hop *hop = last; hop; hop = hop == first ? NULL : hop->prev) {
		cut(cutter, (struct leg){ .from_ns = hop->taken_ns,
					  .thread = hop->receiver,
					  .name = hop->span ?: hop->flow,
					  .flow = hop->flow,
					  .base = hop->base });
		cut(cutter, (struct leg){ .from_ns = hop->sent_ns,
					  .thread = hop->receiver,
					  .name = hop->flow,
					  .flow = hop->flow,
					  .base = hop->returned ? TAIL_MAX_DEPTH : hop->base,
					  .sender = hop->sender_tid,
					  .queue = true });
	}
}

static void cut_span(struct cutter *cutter, const struct sighting *sighting)
{
	const struct traveller *self = (const struct traveller *)sighting->walker;
	struct leg own = { .thread = self->walker.serial,
			   .name = sighting->name,
			   .base = self->walker.depth - 1 };

	for (uint64_t i = 0; i < min_u64(self->nr_detours, RECENT_DETOURS); i++) {
		const struct detour *detour =
			&self->detours[(self->nr_detours - 1 - i) % RECENT_DETOURS];
		size_t hops = detour->last->length - detour->first->length + 1;

		if (detour->first->sent_ns < cutter->start_ns ||
		    detour->back_ns > cutter->until_ns || cutter->next < 2 * hops + 2)
			continue;
		own.from_ns = detour->back_ns;
		cut(cutter, own);
		cut_hops(cutter, detour->first, detour->last);
	}
	own.from_ns = cutter->start_ns;
	cut(cutter, own);
}

size_t sighting_legs(const struct sighting *sighting, struct leg legs[MAX_LEGS])
{
	struct cutter cutter = { legs, MAX_LEGS, sighting->start_ns,
				 sighting->start_ns + sighting->dur_ns };

	if (sighting->journey)
		cut_hops(&cutter, NULL, sighting->last);
	else
		cut_span(&cutter, sighting);
	memmove(legs, legs + cutter.next, (MAX_LEGS - cutter.next) * sizeof(*legs));
	return MAX_LEGS - cutter.next;
}
