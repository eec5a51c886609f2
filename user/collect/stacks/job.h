/* SPDX-License-Identifier: BSD-2-Clause */
/* A struct stack_copy and all that it points to, in one allocation that can wait in a queue. */
#ifndef COLLECT_STACKS_JOB_H
#define COLLECT_STACKS_JOB_H

#include "abi/ring/stacks.h"
#include "symbols/snapshot.h"

struct memory_copy {
	uint64_t address;
	const void *data;
	size_t size;
};

/* What was taken of a thread, for both its stacks. */
struct stack_copy {
	struct thread_snapshot thread; /* the job sets its @memory */
	const struct memory_copy *memory;
	size_t nr_memory;
	const uint64_t *kernel; /* innermost first */
	size_t nr_kernel;
	bool kernel_cut;
	bool interrupted; /* the first of @kernel is no return address */
};

struct stack_job {
	struct stack_job *next;
	uint64_t ticket;
	size_t bytes;
	struct stack_copy copy;
	struct memory_reader reader;
	struct memory_copy
		memory[]; /* then the kernel's addresses, Python's frames, and the data */
};

/* Returns how many of @memory it filled in, at most RING_STACK_FRAMES. */
size_t list_frame_records(const struct ring_frame *frames, size_t count,
			  struct memory_copy *memory);
/* Returns NULL if it would take more than @max_bytes, or than there is. free() ends it. */
struct stack_job *stack_job_new(const struct stack_copy *copy, size_t max_bytes);

#endif /* COLLECT_STACKS_JOB_H */
