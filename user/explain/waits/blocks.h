/* SPDX-License-Identifier: BSD-2-Clause */
/* A thread's latest blocks and waits for a CPU, for when it turns out to have held up another. */
#ifndef EXPLAIN_WAITS_BLOCKS_H
#define EXPLAIN_WAITS_BLOCKS_H

#include "explain/tail.h"

#define PAST_BLOCKS 16

struct past_block {
	uint64_t from_ns;
	uint64_t to_ns;
	struct tail_block how;
	struct tail_file file;
};

/* A ring. Zeroed is empty. */
struct past_blocks {
	struct past_block items[PAST_BLOCKS];
	uint8_t next;
};

static inline void past_blocks_add(struct past_blocks *blocks, struct past_block block)
{
	blocks->items[blocks->next++ % PAST_BLOCKS] = block;
}

/* The longest of those of one state and purpose that cover most of the time, or NULL. */
const struct past_block *past_blocks_over(const struct past_blocks *blocks, uint64_t from_ns,
					  uint64_t to_ns);

#endif /* EXPLAIN_WAITS_BLOCKS_H */
