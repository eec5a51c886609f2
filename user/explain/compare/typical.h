/* SPDX-License-Identifier: BSD-2-Clause */
/* Where the time of a typical instance goes: the answer when all of them are slow. */
#ifndef EXPLAIN_COMPARE_TYPICAL_H
#define EXPLAIN_COMPARE_TYPICAL_H

#include "explain/analysis.h"

/* Fills in @subject->result.typical. */
void describe_typical(struct store *store, struct subject *subject);

#endif /* EXPLAIN_COMPARE_TYPICAL_H */
