/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A thread that unwinds, names and interns stacks. Reading a large program's symbols, or waiting
 * for its mmap lock, takes longer than the ring can wait. All calls come from one other thread.
 */
#ifndef COLLECT_STACKS_WORKER_H
#define COLLECT_STACKS_WORKER_H

#include "collect/stacks/job.h"
#include "format/source.h"
#include "symbols/runtime.h"

/* A worker that takes this long over something is taken to be stuck. */
#define STACK_WORKER_PATIENCE_NS (5 * NS_PER_S)

struct stack_worker;

struct stack_worker_opts {
	const struct runtime *const *runtimes;
	/* On the worker's thread. NULL for unknown; the name is valid until the next call. */
	const char *(*name_kernel_address)(void *ctx, uint64_t address);
	/* Says that the caller can wait no longer. */
	bool (*is_pressed)(void *ctx);
	void *ctx;
};

/* Returns NULL and sets errno on failure. */
struct stack_worker *stack_worker_new(const struct stack_worker_opts *opts);
void stack_worker_free(struct stack_worker *worker);

/* Copies @copy, and returns a ticket for it, which counts from 1; or 0 if the queue is full. */
uint64_t stack_worker_submit(struct stack_worker *worker, const struct stack_copy *copy);
/* Has it unwound with no ticket and no result, so that what that reads is in the caches. */
void stack_worker_preview(struct stack_worker *worker, const struct stack_copy *copy);
/*
 * Puts new definitions into @sink, and calls @fn, in order, for each ticket that is done and whose
 * definitions are there. It also sets the worker going on the rest. Returns 0 or -ENOMEM.
 */
int stack_worker_collect(struct stack_worker *worker, struct record_sink *sink,
			 void (*fn)(uint64_t ticket, struct stack_numbers numbers, void *ctx),
			 void *ctx);
/* Takes those up to @ticket out of the queue. */
void stack_worker_cancel(struct stack_worker *worker, uint64_t ticket);
/* Waits until there is something to collect. Returns false if it has run out of patience. */
bool stack_worker_wait(struct stack_worker *worker);

/* These go ahead of the queue, to the address_spaces_*() of the same name. */
/* Unless the caller is pressed, it waits: a process may exit as soon as it is let go. */
void stack_worker_refresh(struct stack_worker *worker, pid_t pid);
void stack_worker_expect_code(struct stack_worker *worker, pid_t pid);
void stack_worker_fork(struct stack_worker *worker, pid_t parent, pid_t child, uint64_t ns);
void stack_worker_advance(struct stack_worker *worker, uint64_t ns);

#endif /* COLLECT_STACKS_WORKER_H */
