/* SPDX-License-Identifier: BSD-2-Clause */
/* From a snapshot of a thread to the frames of its user stack. */
#ifndef SYMBOLS_UNWIND_H
#define SYMBOLS_UNWIND_H

#include "symbols/runtime.h"

/* One thread at a time may use it. Its owner keeps @spaces up to date. */
struct unwinder {
	struct address_spaces spaces;
	const struct runtime *const *runtimes;
	struct map processes; /* what the runtimes keep, by pid */
};

/* @runtimes is like known_runtimes. */
void unwinder_init(struct unwinder *unwinder, const struct runtime *const *runtimes);
/* The frames' binaries are valid until the next call on @unwinder or its address spaces. */
void unwind(struct unwinder *unwinder, const struct thread_snapshot *thread,
	    struct call_stack *stack);
/* Calls @fn with the advice of each runtime that the process has now. */
void unwinder_advise(struct unwinder *unwinder, pid_t pid,
		     void (*fn)(const struct advice *advice, void *ctx), void *ctx);
void unwinder_release(struct unwinder *unwinder);

#endif /* SYMBOLS_UNWIND_H */
