/* SPDX-License-Identifier: BSD-2-Clause */
/* Where an async span's time goes: adding up its states, its runs and its children. */
#ifndef SPANS_ASYNC_TIME_H
#define SPANS_ASYNC_TIME_H

#include "spans/spans.h"

/* Closes the span's present state at @now_ns. Of a run, it takes in the times and fields so far. */
void async_add_state(struct async_table *table, struct async_span *async, uint64_t now_ns);
/* At the end of a run. With @whole, all that its thread counted in it is known to be the span's. */
void async_add_counts(struct async_span *async, bool whole);

void async_add_child(struct async_span *parent, struct async_span *child, uint64_t now_ns);
/* From now on @child takes nothing from the self time of its parent, if it has one. */
void async_release_child(struct async_table *table, struct async_span *child, uint64_t now_ns);

/* Sets @async->end to the figures that it has if it ends now. */
void async_keep_end(const struct tallied *tallied, struct async_span *async, uint64_t now_ns);

/* It is running. */
static inline struct span *async_entry(const struct async_span *async)
{
	return &async->run.thread->stack.spans[async->run.depth];
}

#endif /* SPANS_ASYNC_TIME_H */
