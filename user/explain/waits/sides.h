/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells two causes that are likely one trouble as one. */
#ifndef EXPLAIN_WAITS_SIDES_H
#define EXPLAIN_WAITS_SIDES_H

#include "explain/tail.h"

/* Each cause that is only a side of another moves into that one. */
void join_sides(struct tail_explanation *result);

#endif /* EXPLAIN_WAITS_SIDES_H */
