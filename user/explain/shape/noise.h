/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells trouble from what any machine does to a program now and then. */
#ifndef EXPLAIN_SHAPE_NOISE_H
#define EXPLAIN_SHAPE_NOISE_H

#include "explain/analysis.h"

/* So many instances are no longer a coincidence. */
#define RECURS 3

/* Another task or the hypervisor takes a CPU for some milliseconds on a healthy machine too. */
bool is_ambient(const struct tail_cause *cause);
/* Of rare instances: leaves those with a real cause, if any has one, so that none is outvoted. */
void set_accidents_aside(struct store *store, struct subject *subject);
/* These take a subject whose causes are filled in. */
bool is_all_jitter(const struct subject *subject);
/* Of rare instances. */
bool is_accident(const struct subject *subject);

#endif /* EXPLAIN_SHAPE_NOISE_H */
