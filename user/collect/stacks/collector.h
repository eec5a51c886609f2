/* SPDX-License-Identifier: BSD-2-Clause */
/* For the collectors below RING_STACKS in the table whose events have stacks too. */
#ifndef COLLECT_STACKS_COLLECTOR_H
#define COLLECT_STACKS_COLLECTOR_H

#include "capture/collector.h"
#include "collect/stacks/gate.h"

/* NULL before its start, and where no stacks are kept. */
struct stack_gate *stacks_gate(const struct collector_env *env);

#endif /* COLLECT_STACKS_COLLECTOR_H */
