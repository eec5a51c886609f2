/* SPDX-License-Identifier: BSD-2-Clause */
/* The first pass: how long the instances of each name take. */
#ifndef EXPLAIN_DISTRIBUTION_H
#define EXPLAIN_DISTRIBUTION_H

#include "explain/analysis.h"

/* Also chooses the subjects. Returns 0 or -errno. */
int measure_distributions(struct analysis *analysis, struct tracer_error *error);

#endif /* EXPLAIN_DISTRIBUTION_H */
