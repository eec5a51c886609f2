/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The open async spans. Such a span has an id within its process, may overlap others, and runs in
 * pieces on any of the process's threads.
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

#include "spans/stack.h"

#define NR_ASYNC_STATES (TRACER_STATE_UNKNOWN + 1)
/* A span with more than this around it counts as directly inside the last of them. */
#define ASYNC_MAX_DEPTH 8

struct thread_spans;

/* The entry of a thread's stack that stands for a running span. */
struct async_run {
	struct thread_spans *thread;
	uint32_t depth;
	uint32_t nr_reentries; /* runs of the same span inside it, which get no entry */
};

/* The async spans that began in a span's runs. They may overlap each other, and its scopes. */
struct async_children {
	uint32_t nr_open;
	uint64_t since_ns;  /* since when some have been open */
	uint64_t scopes_ns; /* the time in its scopes until then */
	uint64_t total_ns;  /* before then, with some open and no scope */
};

/* What the event of a complete span points to. */
struct async_figures {
	struct tracer_span span;
	struct tracer_async async;
	struct tracer_off_cpu off_cpu;
	struct counter_reading counts;
};

struct async_span {
	/* Its off_cpu, children_ns and reading are the sums over its runs. */
	struct span span;
	pid_t pid;
	pid_t tid; /* that last ran it, or else began it */
	uint64_t id;
	uint64_t serial;
	uint64_t parent_id;
	uint64_t parent_serial; /* 0 once it no longer counts among the parent's open children */
	uint32_t depth;
	uint32_t path[ASYNC_MAX_DEPTH];
	enum tracer_async_state state;
	enum tracer_waiting_for waiting_for;
	enum tracer_span_status verdict; /* TRACER_SPAN_OPEN unless it is doomed */
	bool woken;			 /* it was made ready during this run */
	bool disordered;     /* one of its events came late, so its states are not known */
	bool may_have_ended; /* @end is set */
	uint64_t since_ns;
	uint64_t state_ns[NR_ASYNC_STATES];
	uint64_t nr_runs;
	struct async_run run; /* while it is running */
	struct async_children children;
	TAILQ_ENTRY(async_span) link;
	struct buffer fields;
	struct async_figures end;
};

TAILQ_HEAD(async_list, async_span);

struct async_table {
	struct map by_key;
	struct async_list open;	  /* the oldest first */
	struct async_list doomed; /* given up, but not delivered yet */
	struct async_list unused;
	struct map awaited; /* the keys of those that were given up, whose ends may yet come */
	uint64_t last_serial;
	size_t used_bytes;
	bool warned; /* that it was full */
};

/* Two spans whose keys collide cannot be open together: the older is given up. */
static inline uint64_t async_key(pid_t pid, uint64_t id)
{
	return id ^ (uint64_t)pid * 0xff51afd7ed558ccdULL;
}

void async_table_init(struct async_table *table);
void async_table_release(struct async_table *table);

struct async_span *async_find(const struct async_table *table, pid_t pid, uint64_t id);
/* The span that has to be closed before this one can open, or NULL. */
struct async_span *async_in_the_way(const struct async_table *table, pid_t pid, uint64_t id);
/* Nothing is in the way. It starts out waiting. Returns NULL when out of memory. */
struct async_span *async_open(struct async_table *table, pid_t pid, uint64_t id,
			      const struct site *site, uint64_t start_ns);
/* It is not running. */
void async_close(struct async_table *table, struct async_span *async);
/* Dooms the spans of @pid (0: of all) that have @name (NULL: any). Returns one, or NULL. */
struct async_span *async_next_doomed(struct async_table *table, pid_t pid,
				     const struct interned *name, enum tracer_span_status verdict);

/* Remembers a span that is given up before its end, and tells at that end whether it was. */
void async_await_end(struct async_table *table, const struct async_span *async);
bool async_take_awaited(struct async_table *table, pid_t pid, uint64_t id);

/* How long an open span is known to have lasted. */
static inline uint64_t async_age_ns(const struct async_span *async, uint64_t now_ns)
{
	return async->may_have_ended ? async->end.span.dur_ns
				     : sub_or_zero(now_ns, async->span.start_ns);
}

#endif /* SPANS_ASYNC_H */
