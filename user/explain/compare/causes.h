/* SPDX-License-Identifier: BSD-2-Clause */
/* Splits the extra time of slow instances into causes. */
#ifndef EXPLAIN_COMPARE_CAUSES_H
#define EXPLAIN_COMPARE_CAUSES_H

#include "explain/compare/clues.h"

/* Returns how many causes it found, at most @max. */
uint32_t rank_causes(const struct comparison *comparison, struct tail_cause *causes, uint32_t max);
/* Whether the cause of an async span's tail is time in, behind or waiting for a span of this name.
 */
bool cause_involves(const struct tail_cause *cause, const char *name);

#endif /* EXPLAIN_COMPARE_CAUSES_H */
