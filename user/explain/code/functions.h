/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds, in the samples of a cause, the call paths that hold its extra time. */
#ifndef EXPLAIN_CODE_FUNCTIONS_H
#define EXPLAIN_CODE_FUNCTIONS_H

#include "explain/code/pool.h"

/* Fills in the paths of @code, the largest first. There may be none. */
void find_call_paths(const struct comparison *comparison, struct pool *pool,
		     struct tail_code *code);

#endif /* EXPLAIN_CODE_FUNCTIONS_H */
