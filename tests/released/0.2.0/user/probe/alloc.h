/* SPDX-License-Identifier: BSD-2-Clause */
/* The histograms of TRACER_ALLOC. */
#ifndef PROBE_ALLOC_H
#define PROBE_ALLOC_H

#include "probe/producer.h"

/* The process's histograms, mapped on first use, or NULL. */
struct alloc_table *allocs_get(struct process *process);
void allocs_after_fork(struct process *process);

#endif /* PROBE_ALLOC_H */
