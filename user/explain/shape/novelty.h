/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether one explanation of a span adds anything to another. */
#ifndef EXPLAIN_SHAPE_NOVELTY_H
#define EXPLAIN_SHAPE_NOVELTY_H

#include "explain/tail.h"

/* Whether @explanation gives a good part of its time to this cause, or to one just like it. */
bool tells_of(const struct tail_explanation *explanation, const struct tail_cause *cause);

#endif /* EXPLAIN_SHAPE_NOVELTY_H */
