/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The open async spans, and where their time goes. Such a span has an id within its process, may
 * overlap others, and runs in pieces on any of the process's threads.
 *
 *	begin --> waiting --ready--> ready
 *	           |   ^               |
 *	          run suspend         run
 *	           v   |               |
 *	          running <------------+
 *
 * It may end in any state. One that is made ready while it runs is ready from its suspend on.
 */
#ifndef SPANS_ASYNC_H
#define SPANS_ASYNC_H

#include <sys/queue.h>

#include "spans/sched.h"

enum async_state {
	ASYNC_WAITING,
	ASYNC_READY,
	ASYNC_RUNNING,
	ASYNC_UNKNOWN, /* its run was given up before the suspend */
	NR_ASYNC_STATES,
};

/* The entry of a thread's stack that stands for a running span. */
struct async_run {
	struct span_stack *stack;
	const struct thread_sched *sched;
	uint32_t depth;
	uint32_t nr_reentries; /* runs of the same span inside it, which get no entry */
};

struct async_span {
	struct span span; /* its off_cpu, children_ns and reading are the sums over its runs */
	struct buffer fields;
	pid_t pid;
	uint64_t id;
	uint64_t parent_id;
	enum async_state state;
	enum tracer_span_status verdict; /* TRACER_SPAN_OPEN unless it is doomed */
	bool woken;			 /* it was made ready during this run */
	bool disordered; /* one of its events came late, so its states are not known */
	uint64_t since_ns;
	uint64_t state_ns[NR_ASYNC_STATES];
	uint64_t nr_runs;
	struct async_run run; /* while it is running */
	TAILQ_ENTRY(async_span) link;
};

TAILQ_HEAD(async_list, async_span);

struct async_table {
	struct map by_key;
	struct async_list open;	  /* the oldest first */
	struct async_list doomed; /* given up, but not delivered yet */
	size_t used_bytes;
};

/* What the @span of an async span's event points to. */
struct async_figures {
	struct tracer_span span;
	struct tracer_async async;
};

void async_table_init(struct async_table *table);
void async_table_release(struct async_table *table);

struct async_span *async_find(const struct async_table *table, pid_t pid, uint64_t id);
/* The span that has to be closed before this one can open, or NULL. */
struct async_span *async_in_the_way(const struct async_table *table, pid_t pid, uint64_t id);
/* Nothing is in the way. Returns NULL when out of memory. */
struct async_span *async_open(struct async_table *table, pid_t pid, uint64_t id,
			      const struct site *site, uint64_t now_ns);
void async_close(struct async_table *table, struct async_span *async);
/* Dooms the spans of @pid (0: of all) that have @name (NULL: any). Returns one, or NULL. */
struct async_span *async_next_doomed(struct async_table *table, pid_t pid,
				     const struct interned *name, enum tracer_span_status verdict);

void async_make_ready(struct async_table *table, struct async_span *async, uint64_t now_ns);
/* The run is the top of @stack. One that is under way on another thread ends here. */
void async_start_run(struct async_table *table, struct async_span *async, struct span_stack *stack,
		     const struct thread_sched *sched, uint64_t now_ns);
void async_suspend(struct async_table *table, struct async_span *async, uint64_t now_ns);
/* The entry at @depth is about to go without its suspend. It need not be a current run. */
void async_lose_run(struct async_table *table, pid_t pid, const struct span_stack *stack,
		    uint32_t depth);
/* At its end, which closes its last state. */
void async_stop(struct async_table *table, struct async_span *async, uint64_t now_ns);
/* Then this completes @figures, which point to @off_cpu, and whose time is all unknown so far. */
void async_add_figures(const struct async_span *async, struct async_figures *figures,
		       struct tracer_off_cpu *off_cpu);

static inline bool async_runs_on(const struct async_span *async, const struct span_stack *stack)
{
	return async && async->state == ASYNC_RUNNING && async->run.stack == stack;
}

#endif /* SPANS_ASYNC_H */
