/* SPDX-License-Identifier: BSD-2-Clause */
/* The last pass: where every nanosecond of the selected instances went. */
#ifndef EXPLAIN_ATTRIBUTION_ATTRIBUTION_H
#define EXPLAIN_ATTRIBUTION_ATTRIBUTION_H

#include "explain/analysis.h"

/* Returns 0 or -errno. */
int attribute_time(struct analysis *analysis, struct tracer_error *error);

#endif /* EXPLAIN_ATTRIBUTION_ATTRIBUTION_H */
