/* SPDX-License-Identifier: BSD-2-Clause */
/* What the two sides of a cause's longest wait were working on. */
#ifndef EXPLAIN_WAITS_PARTIES_H
#define EXPLAIN_WAITS_PARTIES_H

#include "explain/store.h"

/* Fills in the tail_wait of each cause and waiter that has one. Returns 0 or -errno. */
int find_parties(struct tail *tail, struct store *store, const struct tail_opts *opts,
		 struct tracer_error *error);

#endif /* EXPLAIN_WAITS_PARTIES_H */
