/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How far behind a tracer is, as the kernel has it. A test whose events would not all fit in the
 * ring makes them in steps that do, and waits here in between.
 */
#ifndef LIB_RING_H
#define LIB_RING_H

#include "lib/process.h"

/* What is unread in the fullest BPF ring of process @pid, or -1 if it has none. For any thread. */
ssize_t ring_backlog_bytes(pid_t pid);
void ring_await_empty(const struct process *cli);

#endif /* LIB_RING_H */
