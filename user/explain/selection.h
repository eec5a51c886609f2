/* SPDX-License-Identifier: BSD-2-Clause */
/* The second pass: picks slow and typical instances at random, and the very slowest. */
#ifndef EXPLAIN_SELECTION_H
#define EXPLAIN_SELECTION_H

#include "explain/analysis.h"

/* Returns 0 or -errno. */
int select_instances(struct analysis *analysis, struct tracer_error *error);

#endif /* EXPLAIN_SELECTION_H */
