/* SPDX-License-Identifier: BSD-2-Clause */
/* What a thread waits for, by its system call. */
#ifndef COLLECT_SCHEDULER_H
#define COLLECT_SCHEDULER_H

#include <tracer/event.h>

#include "abi/ring/sched.h"

enum tracer_wait scheduler_wait_of(const struct ring_switch_out *record);

#endif /* COLLECT_SCHEDULER_H */
