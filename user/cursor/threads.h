/* SPDX-License-Identifier: BSD-2-Clause */
/* What subscribers may ask about a cursor's threads, beyond what is public. */
#ifndef CURSOR_THREADS_H
#define CURSOR_THREADS_H

#include "spans/sched.h"

struct tracer_cursor;

/*
 * The spans that are open on the thread with this index and serial, or none once it has exited. In
 * a callback they include the span that begins, and one that ends if begins are wanted too.
 * Valid until the next event.
 */
const struct span_stack *cursor_open_spans(const struct tracer_cursor *cursor, uint32_t index,
					   uint64_t serial);

/* The thread with this batch_thread_key(), or NULL. */
const struct tracer_thread *cursor_find_thread(const struct tracer_cursor *cursor, uint64_t key);
void cursor_each_thread(const struct tracer_cursor *cursor,
			void (*fn)(const struct tracer_thread *thread, void *ctx), void *ctx);

/* These take a thread of the cursor's own, such as that of an event, and not a copy. */
uint64_t thread_key(const struct tracer_thread *thread);
/* Whether it is on a CPU, and since when. */
const struct thread_sched *thread_sched_state(const struct tracer_thread *thread);
/* The time of its first event that waits to be delivered, or UINT64_MAX. */
uint64_t thread_pending_ns(const struct tracer_thread *thread);

#endif /* CURSOR_THREADS_H */
