/* SPDX-License-Identifier: BSD-2-Clause */
/* What the analyses may ask about the thread of an event, beyond what is public. */
#ifndef CURSOR_THREADS_H
#define CURSOR_THREADS_H

#include <tracer/event.h>

/* It changes at each gap in the thread's events, even between excerpts, where no loss is told. */
uint32_t thread_gap_count(const struct tracer_thread *thread);

#endif /* CURSOR_THREADS_H */
