/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A short cut for what most events are: the begins and ends of spans that have no fields or
 * readings, took no fault and never left the CPU. It does what spans.c would, at half the cost, and
 * stops at anything else.
 */
#ifndef SPANS_PLAIN_H
#define SPANS_PLAIN_H

#include "spans/spans.h"

/* An odd first byte is an event with a payload. */
static inline bool plain_may_follow(const struct spans *spans, const struct thread_spans *thread,
				    const struct bytes *events)
{
	return bytes_left(events) && !(*events->pos & 1) &&
	       !dispatch_wants(spans->dispatch, TRACER_KIND_SPAN_BEGIN) && !spans->dispatch->late &&
	       thread->sched.state == STATE_RUNNING && !spans->crossing.has_doubts &&
	       !thread->crossing.stray && !thread->crossing.on_fibre && !thread->faults_unknown;
}

/*
 * Takes up to @most of @events, as far as @until_ns, if plain_may_follow(). Moves thread->now_ns to
 * the last of them, and returns their number.
 */
size_t plain_run(struct spans *spans, struct thread_spans *thread, struct bytes *events,
		 uint64_t until_ns, size_t most);

#endif /* SPANS_PLAIN_H */
