/* SPDX-License-Identifier: BSD-2-Clause */
/* The latest definitions of binaries, frames and stacks in a stream, by their numbers. */
#ifndef FORMAT_STACK_TABLE_H
#define FORMAT_STACK_TABLE_H

#include "abi/stream.h"
#include "base/map.h"

struct definition {
	struct definition *older;
	struct definition *newer;
	uint64_t round; /* of stack_table_walk() */
	enum record_type type;
	uint32_t size;
	uint8_t body[]; /* the record's, which is untrusted */
};

/* Zeroed is empty. Past DEFINITIONS_KEPT_BYTES, it drops those that were defined longest ago. */
struct stack_table {
	struct map by_number;
	struct definition *oldest;
	struct definition *newest;
	size_t bytes;
	uint64_t nr_dropped; /* while this stays the same, all that was got is valid */
};

/* Of a number's definitions the first counts, and the others keep it. Returns 0 or -ENOMEM. */
int stack_table_add(struct stack_table *table, enum record_type type, struct bytes body);
/* What follows the number in its definition, valid until the next add; bad if there is none. */
struct bytes stack_table_get(const struct stack_table *table, enum record_type type,
			     uint64_t number);
/*
 * Calls @fn for the definitions that @stack needs and that no call with this @round has met, until
 * it returns nonzero, and returns that. Rounds count from 1.
 */
int stack_table_walk(struct stack_table *table, uint64_t stack, uint64_t round,
		     int (*fn)(const struct definition *definition, void *ctx), void *ctx);
void stack_table_release(struct stack_table *table);

#endif /* FORMAT_STACK_TABLE_H */
