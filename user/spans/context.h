/* SPDX-License-Identifier: BSD-2-Clause */
/* What a producer says of a thread whose spans do not simply nest. */
#ifndef SPANS_CONTEXT_H
#define SPANS_CONTEXT_H

#include "spans/spans.h"

/* A step (see spans.h) for an EVENT_CONTEXT. @kind is an enum context_kind, or unknown. */
bool context_step(struct spans *spans, struct thread_spans *thread, uint64_t kind, uint64_t value);

#endif /* SPANS_CONTEXT_H */
