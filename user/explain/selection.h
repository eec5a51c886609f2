/* SPDX-License-Identifier: BSD-2-Clause */
/* Picks slow and typical instances at random from the log, and the very slowest. */
#ifndef EXPLAIN_SELECTION_H
#define EXPLAIN_SELECTION_H

#include "explain/analysis.h"

/* Releases the log, and makes the sieve. Returns 0 or -errno. */
int select_instances(struct analysis *analysis, struct tracer_error *error);

#endif /* EXPLAIN_SELECTION_H */
