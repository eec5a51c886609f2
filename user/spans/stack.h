/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The spans that are open on one thread, outermost first. This is the only record of them: whoever
 * needs to know gets a thread's stack from cursor/threads.h.
 *
 * While the thread works for an async span, that has an entry too, called a run. So whatever is
 * inside is its child, and it gathers fields, counters and time off the CPU as any span does. See
 * spans/run.h.
 */
#ifndef SPANS_STACK_H
#define SPANS_STACK_H

#include "base/array.h"
#include "base/util.h"
#include "events/sites.h"
#include "spans/tally.h"

#define SPANS_MAX_DEPTH 1024
/* For the open spans of all threads together. A @used_bytes is their running total. */
#define SPANS_MAX_BYTES (32 * MIB)

struct async_span;

/* An open span. Most use only the members before @off_cpu. */
struct span {
	const struct site *site;
	const struct interned *name;
	uint64_t start_ns;
	uint64_t children_ns;
	uint32_t pair_key;
	uint32_t flags;
	uint32_t fields_at; /* in span_stack.fields */
	bool left_cpu;	    /* @off_cpu is set */
	bool has_tally;	    /* @tally is set */
	bool counted_begin; /* @reading holds the totals at the begin */
	bool counted_end;   /* @reading holds the span's own counts */
	bool shared;	    /* another fibre or coroutine may have run in it */
	bool on_fibre;
	bool loose; /* it is a run that a collector inferred */
	struct tracer_off_cpu off_cpu;
	struct tally tally;
	struct counter_reading reading;
	uint64_t async_id;	  /* of a run */
	struct async_span *async; /* likewise; NULL once that has ended, or runs elsewhere */
};

/* Zeroed is empty. */
struct span_stack {
	struct span *spans;
	uint32_t *path; /* their name ids */
	size_t capacity;
	size_t path_capacity;
	uint32_t depth;
	uint32_t nr_runs;
	struct async_span *loose; /* whose run is the loose one, or NULL */
	/* Of the last outermost run that went while a span in it stayed open. */
	const struct interned *outlasted; /* its name, or NULL */
	uint64_t outlasting_start_ns;	  /* of that span */
	uint64_t sieved_ns;		  /* of the last event that cursor/sieve.h held back */
	struct buffer fields;		  /* { site id, blob payload } */
};

/* Returns false at a limit, or out of memory. */
bool span_stack_grow(struct span_stack *stack, size_t *used_bytes);
void span_stack_release(struct span_stack *stack, size_t *used_bytes);

/* Adds the values of an event of @site to those of @span, which are the last in @fields. */
void span_keep_fields(struct span *span, struct buffer *fields, const struct site *site,
		      const struct bytes *payload, size_t *used_bytes);
/* The same for values that another span has kept. */
void span_copy_fields(struct span *span, struct buffer *fields, struct bytes kept,
		      size_t *used_bytes);
void span_add_off_cpu(struct span *span, const struct tracer_off_cpu *more);
void span_add_tally(struct span *span, const struct tally *more);

static inline bool span_is_run(const struct span *span)
{
	return span->pair_key == RUN_PAIR_KEY;
}

/* The stack is not empty. */
static inline struct span *span_stack_top(const struct span_stack *stack)
{
	return &stack->spans[stack->depth - 1];
}

static inline void span_init(struct span *span, const struct site *site, uint64_t ns)
{
	span->site = site;
	span->name = site->name;
	span->start_ns = ns;
	span->children_ns = 0;
	span->pair_key = site->pair_key;
	span->flags = site->flags;
	span->left_cpu = span->counted_begin = span->counted_end = span->shared = false;
	span->has_tally = span->on_fibre = span->loose = false;
}

/* The stack has room. The caller sets the span's entry in the path. */
static inline struct span *span_stack_push(struct span_stack *stack, const struct site *site,
					   uint64_t ns)
{
	struct span *span = &stack->spans[stack->depth++];

	span_init(span, site, ns);
	span->fields_at = (uint32_t)stack->fields.size;
	return span;
}

/* Gives the parent of @span its tally and its time off the CPU, and @child_ns as a child's time. */
static inline void span_hand_down(struct span *span, uint64_t child_ns)
{
	span[-1].children_ns += child_ns;
	if (span->left_cpu)
		span_add_off_cpu(&span[-1], &span->off_cpu);
	if (span->has_tally)
		span_add_tally(&span[-1], &span->tally);
}

/* Adds to the innermost span. What follows the reading at its end is the probe's doing. */
static inline void span_stack_tally(struct span_stack *stack, const struct tally *more)
{
	uint32_t depth = stack->depth - (stack->depth && span_stack_top(stack)->counted_end);

	if (depth)
		span_add_tally(&stack->spans[depth - 1], more);
}

/* Drops @span, the innermost, which is no run. */
static inline void span_stack_pop(struct span_stack *stack, struct span *span, uint64_t child_ns)
{
	stack->fields.size = span->fields_at;
	if (--stack->depth)
		span_hand_down(span, child_ns);
}

/* The depth as the program sees it. */
static inline uint32_t span_stack_own_depth(const struct span_stack *stack)
{
	return stack->depth - !!stack->loose;
}

/* The kept fields of the span at @depth. */
static inline struct bytes span_stack_fields(const struct span_stack *stack, uint32_t depth)
{
	const struct span *span = &stack->spans[depth];
	size_t end = depth + 1 < stack->depth ? span[1].fields_at : stack->fields.size;

	if (!stack->fields.data)
		return (struct bytes){ 0 };
	return bytes_of(stack->fields.data + span->fields_at, end - span->fields_at);
}

/* The nearest span that an event of @site could close. TRACER_END() closes a scope of its name. */
static inline struct span *span_stack_find(const struct span_stack *stack, const struct site *site)
{
	for (uint32_t depth = stack->depth; depth--;) {
		struct span *span = &stack->spans[depth];

		if (span->pair_key == site->pair_key ||
		    (site->descriptor.kind == SITE_END && span->site->name == site->name &&
		     !span_is_run(span)))
			return span;
	}
	return NULL;
}

#endif /* SPANS_STACK_H */
