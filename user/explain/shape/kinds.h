/* SPDX-License-Identifier: BSD-2-Clause */
/* Two kinds of request that each compute for long are two causes, though both are in one span. */
#ifndef EXPLAIN_SHAPE_KINDS_H
#define EXPLAIN_SHAPE_KINDS_H

#include "explain/analysis.h"

/* Sets charge.kind in its slow instances. */
void tell_kinds_apart(struct subject *subject);

#endif /* EXPLAIN_SHAPE_KINDS_H */
