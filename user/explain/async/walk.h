/* SPDX-License-Identifier: BSD-2-Clause */
/* The critical path of an async span: its runs, and what held it up between them. */
#ifndef EXPLAIN_ASYNC_WALK_H
#define EXPLAIN_ASYNC_WALK_H

#include "explain/flows/segment.h"

void cut_async(struct segment_builder *builder, const struct pass *pass,
	       const struct tracked_span *span);

#endif /* EXPLAIN_ASYNC_WALK_H */
