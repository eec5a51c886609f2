/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Where to probe a function so as to see each call begin and end, without a uretprobe. At all of
 * these places the stack pointer is what it was at the first instruction, which pairs them.
 */
#ifndef FUNCTIONS_EXITS_H
#define FUNCTIONS_EXITS_H

#include "functions/instruction.h"

#define FUNCTION_MAX_PARTS 8
#define FUNCTION_MAX_BYTES (1024 * 1024UL)

/* Addresses are those at link time. */
struct code_extent {
	uint64_t start;
	uint64_t size;
};

/* An exit with a test is one only if that passes; see exit_is_taken(). */
enum exit_kind {
	EXIT_RETURN,
	EXIT_TAIL_CALL,
	EXIT_RESTART, /* a jump back to the entry, which is then hit again by the same call */
};

struct function_exit {
	enum exit_kind kind;
	uint64_t address;
	uint64_t target; /* of a direct jump, or 0 */
	bool stepped;	 /* the kernel single-steps it, which takes a second trap */
	struct branch_test test;
};

struct function_probes {
	uint64_t entry; /* it may be that of an exit too, which then comes second */
	bool entry_stepped;
	struct function_exit *exits;
	size_t nr_exits;
	struct code_extent parts[FUNCTION_MAX_PARTS]; /* the function, then its cold parts */
	size_t nr_parts;
	const char *refusal; /* why it cannot be probed, as "it holds data" */
};

enum frame_state {
	FRAME_UNKNOWN,
	FRAME_NONE, /* the stack pointer is as the call left it */
	FRAME_HELD,
};

enum extent_kind {
	EXTENT_UNKNOWN,
	EXTENT_FUNCTION,
	EXTENT_COLD,	/* its symbol says that it is a part of a function */
	EXTENT_UNNAMED, /* only the unwind table has it */
};

/* What a file says about its code. None of it is trusted. */
struct code_source {
	const struct instruction_decoder *decoder;
	bool (*read)(const struct code_source *source, struct code_extent extent, uint8_t *code);
	enum frame_state (*frame_at)(const struct code_source *source, uint64_t address);
	enum extent_kind (*extent_at)(const struct code_source *source, uint64_t address,
				      struct code_extent *extent);
};

/* Returns 0, -ENOMEM, or -ENOTSUP with @probes->refusal. Only after 0 is there anything to release.
 */
int function_probes_find(struct function_probes *probes, const struct code_source *source,
			 struct code_extent function);
void function_probes_release(struct function_probes *probes);

/* @value is that of its test's operand; for a destination, less the bias of the file's addresses.
 */
bool exit_is_taken(const struct function_probes *probes, const struct function_exit *exit,
		   uint64_t value);

#endif /* FUNCTIONS_EXITS_H */
