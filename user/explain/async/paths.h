/* SPDX-License-Identifier: BSD-2-Clause */
/* The pass that finds the critical paths of the async spans that were selected. */
#ifndef EXPLAIN_ASYNC_PATHS_H
#define EXPLAIN_ASYNC_PATHS_H

#include "explain/analysis.h"

/* Reads nothing if there are none. Returns 0 or -errno. */
int trace_async_paths(struct analysis *analysis, struct tracer_error *error);

#endif /* EXPLAIN_ASYNC_PATHS_H */
