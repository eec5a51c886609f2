/* SPDX-License-Identifier: BSD-2-Clause */
/* Tells trouble from what any machine does to a program now and then. */
#ifndef EXPLAIN_SHAPE_NOISE_H
#define EXPLAIN_SHAPE_NOISE_H

#include "explain/analysis.h"

/* So many instances are no longer a coincidence. */
#define RECURS 3

/* Another task or the hypervisor takes a CPU for some milliseconds on a healthy machine too. */
bool is_ambient(const struct tail_cause *cause);
/* Whether it points at something in the program, and cannot be the machine's doing. */
bool is_solid(const struct tail_explanation *result, const struct tail_cause *cause);
/* One stall holds up every instance that is under way, so those that overlap count as one. */
uint32_t occasions_of(const struct reservoir *set);
/* Of rare instances: leaves those with a real cause, if any has one, so that none is outvoted. */
void set_accidents_aside(struct store *store, struct subject *subject);
/* Nothing says what a thread did before its first switch, when the first requests wait for it. */
void set_unseen_aside(struct subject *subject);
/* These take a subject whose causes are filled in. */
bool is_all_jitter(const struct subject *subject);
/* Whether it is the few short waits for a CPU that any machine has. */
bool is_background(const struct subject *subject);
/* Whether its instances were held up on too few occasions, and not for long enough. */
bool is_accident(const struct subject *subject);

#endif /* EXPLAIN_SHAPE_NOISE_H */
