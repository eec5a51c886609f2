/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The latest CPU samples of all threads, in a ring. A wait is only reported once it is over, and
 * what its culprit ran meanwhile is looked up here.
 */
#ifndef EXPLAIN_CODE_SAMPLE_LOG_H
#define EXPLAIN_CODE_SAMPLE_LOG_H

#include "explain/code/sampled_stacks.h"

struct logged_sample {
	uint64_t number;   /* from 1 */
	uint64_t previous; /* of the same thread, or 0 */
	uint64_t ts_ns;
	const struct sampled_stack *stack;
};

/* Zeroed is empty. The owner frees @ring. */
struct sample_log {
	struct logged_sample *ring;
	size_t capacity;
	uint64_t count;
};

/* @latest is the number of the thread's latest sample, and is moved on. May give NULL. */
const struct logged_sample *sample_log_add(struct sample_log *log, struct store *store,
					   uint64_t *latest, uint64_t ts_ns,
					   const struct sampled_stack *stack);
/* NULL for 0, and for one that the ring has forgotten. */
const struct logged_sample *sample_log_get(const struct sample_log *log, uint64_t number);

#endif /* EXPLAIN_CODE_SAMPLE_LOG_H */
