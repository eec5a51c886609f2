/* SPDX-License-Identifier: BSD-2-Clause */
/* Writes down the threads that are blocked as a trace starts, and as it ends. */
#ifndef COLLECT_STACKS_BLOCKED_H
#define COLLECT_STACKS_BLOCKED_H

#include "base/map.h"
#include "capture/collector.h"
#include "collect/stacks/gate.h"

/* Set the first three and zero the rest. */
struct blocked_lister {
	const struct collector_env *env;
	struct stack_gate *gate;
	uint64_t long_block_ns;
	struct map
		switches; /* by tid: 1 + the count of each thread that was blocked at the start */
};

/* These return 0 or -ENOMEM. */
int blocked_list_at_start(struct blocked_lister *lister);
int blocked_list_now(struct blocked_lister *lister);
int blocked_list_at_end(struct blocked_lister *lister);
void blocked_lister_release(struct blocked_lister *lister);

#endif /* COLLECT_STACKS_BLOCKED_H */
