/* SPDX-License-Identifier: BSD-2-Clause */
/* Collecting the stacks of a live trace. */
#ifndef LIB_BLOCKS_H
#define LIB_BLOCKS_H

#include "lib/trace.h"

#define BLOCKS_MAX_SPANS 16

/* The longest block in each outermost span. */
struct blocks {
	struct block {
		pid_t tid;
		bool open;
		char span[32];
		struct tracer_sched sched; /* its stacks are the copies below */
		char user[4096];
		char kernel[4096];
	} items[BLOCKS_MAX_SPANS];
	size_t size;
	size_t nr_ended;
	bool missed_a_switch;
};

/*
 * Has @trace fill in new blocks. Some kernels skip a sched_switch now and then, which leaves that
 * block unknown; it tries again for that reason alone.
 */
const struct blocks *blocks_of(void (*trace)(struct blocks *blocks));
/* For trace_opts.fn, with the blocks as the context. */
int keep_blocks(const struct tracer_event *event, void *ctx);
const struct block *block_in(const struct blocks *blocks, const char *span);

/* The user stack has these lines in it, and reaches the thread's entry point. */
void assert_whole(const struct block *block, const char *frames);
/* It ends with them, and says that it is cut. */
void assert_cut_after(const struct block *block, const char *frames);

/* "<name binary>" for each frame, valid until the next call. */
const char *stack_text(const struct tracer_stack *stack);

#endif /* LIB_BLOCKS_H */
