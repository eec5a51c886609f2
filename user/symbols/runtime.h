/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What a language's runtime knows of its frames, beyond what its files' tables say. Each runtime is
 * a file with one of these, and a row in runtimes.c.
 *
 * The hooks run on the unwinder's thread, some time after the snapshot. They only ever read the
 * process, and trust nothing in it.
 */
#ifndef SYMBOLS_RUNTIME_H
#define SYMBOLS_RUNTIME_H

#include "symbols/call_stack.h"

#define MAX_RUNTIMES 8

enum step_result {
	STEP_UNKNOWN,
	STEP_CALLER,
	STEP_OUTERMOST, /* the frame is the thread's first */
};

/* What the user is told of a runtime's frames. Each may be NULL, and lasts until the next hook. */
struct advice {
	const char *works;
	const char *lack;
	const char *remedy;
};

/* All but the first two may be NULL. */
struct runtime {
	/*
	 * Returns its state for the process, or NULL if that does not run it; it is then asked
	 * again when there is new code. An exec or an exit detaches it.
	 */
	void *(*attach)(struct address_spaces *spaces, const struct moment *moment);
	void (*detach)(void *state);

	/*
	 * For an address that has no symbol, in a file or not. It fills in @frame, which is not yet
	 * in @stack, with texts from call_stack_keep(). Returns whether the code is its own.
	 */
	bool (*name)(void *state, const struct thread_snapshot *thread, uint64_t address,
		     struct call_stack *stack, struct tracer_frame *frame);
	/* For a frame that no unwind table covers. @caller starts zeroed. */
	enum step_result (*step)(void *state, const struct thread_snapshot *thread,
				 const struct call_frame *frame, struct registers *caller);
	/*
	 * Last, it may put its own frames among or in place of the others: call_stack_splice(). It
	 * clears the id of one that it changes.
	 */
	void (*rewrite)(void *state, const struct thread_snapshot *thread,
			struct call_stack *stack);
	/* What a finished @stack lacks; or, with NULL, what the process's stacks would. */
	struct advice (*advise)(void *state, const struct call_stack *stack);
};

/* In the order in which they are asked. The rest is NULL. */
extern const struct runtime *const known_runtimes[MAX_RUNTIMES];

#endif /* SYMBOLS_RUNTIME_H */
