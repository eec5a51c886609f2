/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * HotSpot describes its code only at safepoints: at calls, and at the polls in loops. A sample
 * falls anywhere, so this follows the instructions from there to a place that is described.
 */
#ifndef SYMBOLS_HOTSPOT_FLOW_H
#define SYMBOLS_HOTSPOT_FLOW_H

#include <stdbool.h>

#include "symbols/hotspot/x86.h"

#define FLOW_MAX_POLLS 8

/* An nmethod's PcDesc, as HotSpot lays it out. */
struct pc_desc {
	int32_t offset;
	int32_t scope;
	int32_t objects;
	int32_t flags;
};

/* A copy of a code blob's instructions. */
struct machine_code {
	uint8_t *bytes;
	size_t size;
	struct pc_desc *descs; /* by offset */
	size_t nr_descs;
	uint32_t frame_bytes; /* at a safepoint, with the return address */
};

/* A register of the frame plus @offset; or if @in_memory, the word there. */
struct location {
	enum location_base {
		BASE_UNKNOWN,
		BASE_SP,
		BASE_FP,
		BASE_RAX,
		BASE_RBX,
		BASE_RDI,
		BASE_R11,
		BASE_R13,
	} base;
	int32_t offset;
	bool in_memory;
};

/* Where the caller's registers are. Zeroed is unknown. */
struct caller_rule {
	struct location ip, sp, fp;
};

static inline struct location value_of(enum location_base base, int32_t offset)
{
	return (struct location){ base, offset, false };
}

static inline struct location word_at(enum location_base base, int32_t offset)
{
	return (struct location){ base, offset, true };
}

/* For code that has nothing on the stack but its return address. */
struct caller_rule flow_frameless(void);
struct caller_rule flow_complete_frame(const struct machine_code *code);

/* The first one from @offset on, or NULL. */
const struct pc_desc *flow_next_desc(const struct machine_code *code, size_t offset);
/* NULL unless @offset is a safepoint. */
const struct pc_desc *flow_safepoint(const struct machine_code *code, size_t offset);
bool flow_follows_call(const struct machine_code *code, size_t offset);

struct flow_exit {
	struct caller_rule rule; /* by way of a return or a safepoint */
	bool only_jumps;	 /* there is neither, but an indirect jump */
};

struct flow_exit flow_find_exit(const struct machine_code *code, size_t offset);

/*
 * Finds the polls of the loops around @offset, and returns how many. Unless @every_loop_polls, a
 * poll may be an inner loop's, so one counts only if @offset is in each of its turns.
 */
size_t flow_find_loops(const struct machine_code *code, size_t offset, bool every_loop_polls,
		       const struct pc_desc *polls[FLOW_MAX_POLLS]);

#endif /* SYMBOLS_HOTSPOT_FLOW_H */
