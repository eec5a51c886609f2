/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Spans that do not nest: those that were given up before their ends came, and what such ends show
 * about fibres and coroutines. This weighs the evidence; spans.c acts on it.
 */
#ifndef SPANS_CROSSING_H
#define SPANS_CROSSING_H

#include <sys/queue.h>

#include "base/error.h"
#include "spans/stack.h"

/* What cannot be trusted of a span that may have been suspended. Each includes the last. */
enum doubt {
	DOUBT_NONE,
	DOUBT_FIGURES, /* the thread's counters and time are not the span's alone */
	DOUBT_INSIDE,  /* late fields and inner spans may be another coroutine's */
};

/* What is known of the spans of one pair key. */
struct pair {
	enum doubt doubt;
	bool warned;
	bool crossed_by_scope; /* it is a scope, and the end of another has abandoned one */
	uint64_t nr_suspended; /* given up with their fibres, and free to end on any thread */
	uint64_t moved_ns;     /* when one last ended on another thread than it is open on */
};

struct thread_crossing {
	bool on_fibre;
	bool stray;		/* the next end at @stray_depth closes no open span */
	bool scopes_cross;	/* with no EVENT_CONTEXT, so one may get another instance's end */
	enum doubt stray_doubt; /* what that end shows, or DOUBT_NONE if its begin was not seen */
	uint32_t stray_depth;
	uint32_t nr_gaps;
	struct map awaited; /* counts of the spans that were given up, whose ends may yet come */
	struct span_stack *stack;
	pid_t pid;
	LIST_ENTRY(thread_crossing) link;
};

/* Set @notifier and @used_bytes, and zero the rest. */
struct crossing {
	bool has_doubts;    /* about some span */
	struct pair *pairs; /* by site.pair_key */
	size_t pairs_capacity;
	LIST_HEAD(, thread_crossing) threads;
	uint32_t nr_warnings;
	const struct notifier *notifier;
	size_t *used_bytes;
};

/* Makes room for the pair keys below @count. Returns 0 or -ENOMEM. */
int crossing_reserve(struct crossing *all, size_t count);
void crossing_release(struct crossing *all);

/* @thread is zeroed. */
void crossing_add_thread(struct crossing *all, struct thread_crossing *thread, pid_t pid,
			 struct span_stack *stack);
void crossing_reset_thread(struct crossing *all, struct thread_crossing *thread);
void crossing_remove_thread(struct crossing *all, struct thread_crossing *thread);

/* The innermost span is about to be given up; with @crossed, for the end of one around it. */
void crossing_await(struct crossing *all, struct thread_crossing *thread, bool crossed);
/* The open spans from @depth inwards may have had another fibre or coroutine run in them. */
void crossing_doubt_from(struct crossing *all, struct thread_crossing *thread, uint32_t depth);
void crossing_expect_stray(struct thread_crossing *thread, enum doubt doubt);
/* Takes an end that closes nothing. Returns true if the trace has its begin. */
bool crossing_lone_end(struct crossing *all, struct thread_crossing *thread, const struct site *end,
		       uint64_t now_ns);

/* Whether @end does not belong to @nearest, though their keys match. */
bool crossing_is_stray(const struct crossing *all, const struct thread_crossing *thread,
		       const struct span *nearest, const struct site *end);
/* Whether the end that closes @span at @now_ns is known to be its own. */
bool crossing_end_is_sure(struct crossing *all, const struct thread_crossing *thread,
			  const struct span *span, uint64_t now_ns);
/* Whether an open span may be that of a coroutine which is not the one running. */
bool crossing_any_suspended(const struct crossing *all, const struct span_stack *stack);

static inline enum doubt crossing_doubt(const struct crossing *all, const struct span *span)
{
	if (likely(!all->has_doubts))
		return DOUBT_NONE;
	return span->shared ? DOUBT_INSIDE : all->pairs[span->pair_key].doubt;
}

#endif /* SPANS_CROSSING_H */
