/* SPDX-License-Identifier: BSD-2-Clause */
/* Guesses who holds up a stuck statement of MySQL's, whose threads have no title to tell by. */
#ifndef EXPLAIN_STUCK_TRANSACTIONS_H
#define EXPLAIN_STUCK_TRANSACTIONS_H

#include "explain/stuck/stuck.h"

/* Reads the recording once more, if there is such a statement. It must have no gaps. */
int stuck_find_transaction(struct stuck *stuck, struct store *store, const struct tail_opts *opts,
			   struct tracer_error *error);

#endif /* EXPLAIN_STUCK_TRANSACTIONS_H */
