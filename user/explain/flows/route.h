/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The hops on an instance's critical path, packed. They are of a chain, or of the round trips that
 * held up a span. Every instance's are logged, and only a few are cut into segments.
 */
#ifndef EXPLAIN_FLOWS_ROUTE_H
#define EXPLAIN_FLOWS_ROUTE_H

#include "explain/flows/hop.h"
#include "explain/flows/packed.h"

#define ROUTE_MAX_BYTES ((RECENT_ROUND_TRIPS * (TAIL_MAX_HOPS * 7 + 2) + 1) * PACKED_MAX_BYTES)

/* Returns its end, which is @out if it has no hop. Sets @sampled if work on one was. */
uint8_t *route_put(uint8_t *out, const struct ended_instance *ended, bool *sampled);
/* Cuts all of the builder's time. That outside the hops is like @own. @route may be NULL. */
void route_cut(struct segment_builder *builder, const struct store *store, const uint8_t *route,
	       struct segment own);

#endif /* EXPLAIN_FLOWS_ROUTE_H */
