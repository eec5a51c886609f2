/* SPDX-License-Identifier: BSD-2-Clause */
/* From what BPF copied at a long block to the names of the functions on its stacks. */
#ifndef COLLECT_STACKS_H
#define COLLECT_STACKS_H

#include "abi/ring/sched.h"
#include "abi/varint.h"
#include "symbols/address_space.h"

#define STACK_TEXT_BYTES 4096
#define STACKS_MAX_BYTES (2 * STACK_TEXT_BYTES + 3 * VARINT_MAX_BYTES)

/* Zeroed is empty. */
struct stacks {
	struct tracer_bpf *bpf; /* borrowed */
	bool kept;
	struct map kernel_names;
	struct spaces spaces;
};

/* To be called as soon as a process may have new code, while that can still be read. */
void stacks_see_process(struct stacks *stacks, pid_t pid);
void stacks_see_lifecycle(struct stacks *stacks, const struct ring_lifecycle *record);
/* Whether a kernel stack of RING_KERNEL_FRAMES is that of a thread in the midst of a uprobe. */
bool stacks_in_uprobe(struct stacks *stacks, const __u64 *kernel);
/* Writes the stacks of an EVENT_SWITCH_IN, and returns their end. */
uint8_t *stacks_put(struct stacks *stacks, uint8_t *out, const struct ring_long_block *record);
void stacks_release(struct stacks *stacks);

#endif /* COLLECT_STACKS_H */
