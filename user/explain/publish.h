/* SPDX-License-Identifier: BSD-2-Clause */
/* Chooses which of the concluded subjects are told, and in what order. */
#ifndef EXPLAIN_PUBLISH_H
#define EXPLAIN_PUBLISH_H

#include "explain/analysis.h"

/* Fills in @analysis->tail.explanations. */
void publish(struct analysis *analysis);
/* Of several explanations of one span, the last has its worst instances and its typical one. */
void tell_once(struct tail *tail);

#endif /* EXPLAIN_PUBLISH_H */
