/* SPDX-License-Identifier: BSD-2-Clause */
/* This copy of the producer, and the process that it has joined. */
#ifndef PROBE_OBJECT_H
#define PROBE_OBJECT_H

#include "probe/producer.h"

extern struct object this_object TRACER__HIDDEN;

static inline struct process *this_process(void)
{
	return (struct process *)(uintptr_t)load_acquire(this_object.head.process);
}

static inline bool process_paused(const struct process *process)
{
	return likely(process) && unlikely(load_relaxed(process->pause));
}

#endif /* PROBE_OBJECT_H */
