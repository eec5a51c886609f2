/* SPDX-License-Identifier: BSD-2-Clause */
/* Decides what CPU samples say of a cause: which code it was, or why they cannot tell. */
#ifndef EXPLAIN_CODE_CODE_H
#define EXPLAIN_CODE_CODE_H

#include "explain/code/pool.h"

/* Whether instances are among the slow ones for having been sampled. */
bool sampling_makes_slow(const struct subject *subject);
/* Fills in @cause->code, once all else of it is. @filter admits the cause's charges. */
void identify_code(const struct comparison *all, const struct comparison *affected,
		   struct charge_filter filter, struct tail_cause *cause);

#endif /* EXPLAIN_CODE_CODE_H */
