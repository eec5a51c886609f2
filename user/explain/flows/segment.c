// SPDX-License-Identifier: BSD-2-Clause
/* Fills an array of segments from its end. */
#include "explain/flows/segment.h"

/* A queue of any length is one segment. */
static bool goes_on_in(const struct segment *segment, const struct segment *next)
{
	return !segment_is_work(segment) && !segment->queue && next->from_ns == segment->to_ns &&
	       next->thread == segment->thread && next->state == segment->state &&
	       next->ahead == segment->ahead && next->request == segment->request &&
	       next->path == segment->path && next->inferred == segment->inferred &&
	       next->unread == segment->unread;
}

void segment_cut(struct segment_builder *builder, struct segment segment)
{
	struct segment *next = &builder->segments[builder->next];

	segment.from_ns = max_u64(segment.from_ns, builder->start_ns);
	segment.to_ns = builder->until_ns;
	if (segment.from_ns >= segment.to_ns || segments_full(builder))
		return;
	if (builder->next < MAX_SEGMENTS && goes_on_in(&segment, next)) {
		next->from_ns = segment.from_ns;
		next->nr_ahead += segment.nr_ahead;
	} else {
		builder->segments[--builder->next] = segment;
	}
	builder->until_ns = segment.from_ns;
}

void segment_skip(struct segment_builder *builder, uint64_t from_ns)
{
	from_ns = min_u64(max_u64(from_ns, builder->start_ns), builder->until_ns);
	builder->skipped_ns += builder->until_ns - from_ns;
	builder->until_ns = from_ns;
}
