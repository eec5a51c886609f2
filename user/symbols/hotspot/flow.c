// SPDX-License-Identifier: BSD-2-Clause
/* Following generated code along its branches, within a fixed number of instructions. */
#include "symbols/hotspot/flow.h"

#include <string.h>

#include "base/search.h"
#include "base/util.h"

#define MAX_INSTRUCTIONS 4096
#define MAX_PENDING 128
#define SEEN_SLOTS 8192
#define MAX_FRAME_BYTES (1 << 20)

/* The stack and frame pointers along one path, in terms of those at its start. */
struct path {
	size_t offset;
	struct location sp, fp;
	struct location slot, saved_fp; /* where it first stored the frame pointer, and what */
};

/* Depth first, and straight on before any branch, since that is the way out of a loop. */
struct search {
	const struct machine_code *code;
	struct path pending[MAX_PENDING];
	size_t nr_pending;
	size_t nr_seen;
	bool gave_up;
	uint32_t seen[SEEN_SLOTS]; /* offsets plus one */
};

struct caller_rule flow_frameless(void)
{
	return (struct caller_rule){ word_at(BASE_SP, 0), value_of(BASE_SP, 8),
				     value_of(BASE_FP, 0) };
}

struct caller_rule flow_complete_frame(const struct machine_code *code)
{
	int32_t size = (int32_t)min_u64(code->frame_bytes, MAX_FRAME_BYTES);

	return (struct caller_rule){ word_at(BASE_SP, size - 8), value_of(BASE_SP, size),
				     word_at(BASE_SP, size - 16) };
}

const struct pc_desc *flow_next_desc(const struct machine_code *code, size_t offset)
{
	size_t low = partition_point(code->nr_descs, at, code->descs[at].offset < (int64_t)offset);

	return low < code->nr_descs ? &code->descs[low] : NULL;
}

static const struct pc_desc *desc_at(const struct machine_code *code, size_t offset)
{
	const struct pc_desc *desc = flow_next_desc(code, offset);

	return desc && desc->offset == (int64_t)offset ? desc : NULL;
}

static struct x86_instruction decode(const struct machine_code *code, size_t offset)
{
	offset = min_u64(offset, code->size);
	return x86_decode(code->bytes + offset, code->size - offset);
}

bool flow_follows_call(const struct machine_code *code, size_t offset)
{
	/* HotSpot calls by a displacement, or through a register. */
	static const size_t sizes[] = { 5, 2 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		struct x86_instruction before = decode(code, offset - sizes[i]);

		if (before.effect == X86_CALL && before.size == sizes[i])
			return true;
	}
	return false;
}

const struct pc_desc *flow_safepoint(const struct machine_code *code, size_t offset)
{
	if (flow_follows_call(code, offset) || decode(code, offset).effect == X86_POLL)
		return desc_at(code, offset);
	return NULL;
}

static void search_add(struct search *search, const struct path *path, size_t offset)
{
	if (offset >= search->code->size)
		return;
	if (search->nr_pending == MAX_PENDING) {
		search->gave_up = true;
		return;
	}
	search->pending[search->nr_pending] = *path;
	search->pending[search->nr_pending++].offset = offset;
}

static void search_start(struct search *search, const struct machine_code *code, size_t offset)
{
	const struct path start = { .sp = value_of(BASE_SP, 0), .fp = value_of(BASE_FP, 0) };

	search->code = code;
	search->nr_pending = search->nr_seen = 0;
	search->gave_up = false;
	memset(search->seen, 0, sizeof(search->seen));
	search_add(search, &start, offset);
}

/* Returns whether it is new. */
static bool search_see(struct search *search, size_t offset)
{
	size_t slot = offset % SEEN_SLOTS;

	while (search->seen[slot] && search->seen[slot] != offset + 1)
		slot = (slot + 1) % SEEN_SLOTS;
	if (search->seen[slot])
		return false;
	search->seen[slot] = (uint32_t)offset + 1;
	search->nr_seen++;
	return true;
}

static bool search_next(struct search *search, struct path *path, struct x86_instruction *next)
{
	while (search->nr_pending && search->nr_seen < MAX_INSTRUCTIONS) {
		*path = search->pending[--search->nr_pending];
		if (search_see(search, path->offset)) {
			*next = decode(search->code, path->offset);
			return true;
		}
	}
	search->gave_up |= search->nr_pending != 0;
	return false;
}

static void search_go_on(struct search *search, const struct path *path,
			 const struct x86_instruction *done)
{
	size_t next = path->offset + done->size;

	if (done->effect == X86_JUMP || done->effect == X86_BRANCH)
		search_add(search, path, next + (size_t)done->value);
	if (done->effect != X86_JUMP && done->effect != X86_JUMP_INDIRECT &&
	    done->effect != X86_RETURN && done->effect != X86_STOP)
		search_add(search, path, next);
}

/* The safepoint that @instruction is, or returns to. */
static const struct pc_desc *safepoint_of(const struct machine_code *code, size_t offset,
					  const struct x86_instruction *instruction)
{
	if (instruction->effect == X86_CALL)
		return desc_at(code, offset + instruction->size);
	return instruction->effect == X86_POLL ? desc_at(code, offset) : NULL;
}

static struct location plus(struct location value, int64_t more)
{
	int64_t sum = value.offset + more;

	if (value.in_memory || sum < -MAX_FRAME_BYTES || sum > MAX_FRAME_BYTES)
		return value_of(BASE_UNKNOWN, 0);
	return value_of(value.base, (int32_t)sum);
}

static struct location load(const struct path *path, struct location address)
{
	if (address.base && address.base == path->slot.base && address.offset == path->slot.offset)
		return path->saved_fp;
	/* What is below the stack pointer has yet to be written. */
	if (address.base == BASE_SP && address.offset < 0)
		return value_of(BASE_UNKNOWN, 0);
	return word_at(address.base, address.offset);
}

static void store_fp(struct path *path, struct location address)
{
	if (path->slot.base)
		return;
	path->slot = address;
	path->saved_fp = path->fp;
}

static void execute(struct path *path, const struct x86_instruction *instruction)
{
	switch (instruction->effect) {
	case X86_ADD_SP:
		path->sp = plus(path->sp, instruction->value);
		break;
	case X86_LOSE_SP:
		path->sp = value_of(BASE_UNKNOWN, 0);
		break;
	case X86_SP_FROM_FP:
		path->sp = plus(path->fp, instruction->value);
		break;
	case X86_FP_FROM_SP:
		path->fp = path->sp;
		break;
	case X86_PUSH_FP:
		path->sp = plus(path->sp, -8);
		store_fp(path, path->sp);
		break;
	case X86_STORE_FP:
		store_fp(path, plus(path->sp, instruction->value));
		break;
	case X86_LEAVE:
		path->sp = plus(path->fp, 0);
		/* fall through */
	case X86_POP_FP:
		path->fp = load(path, path->sp);
		path->sp = plus(path->sp, 8);
		break;
	default:
		break;
	}
}

static struct caller_rule rule_at_return(const struct path *path)
{
	return (struct caller_rule){ load(path, path->sp), plus(path->sp, 8), path->fp };
}

static struct caller_rule rule_at_safepoint(const struct machine_code *code, struct path *path)
{
	const struct x86_instruction pop = { .effect = X86_POP_FP };

	path->sp = plus(path->sp, (int64_t)code->frame_bytes - 16);
	execute(path, &pop);
	return rule_at_return(path);
}

struct flow_exit flow_find_exit(const struct machine_code *code, size_t offset)
{
	struct flow_exit exit = { 0 };
	struct x86_instruction next;
	struct search search;
	struct path path;

	search_start(&search, code, offset);
	while (search_next(&search, &path, &next)) {
		if (safepoint_of(code, path.offset, &next))
			return (struct flow_exit){ .rule = rule_at_safepoint(code, &path) };
		if (next.effect == X86_RETURN && path.sp.base)
			return (struct flow_exit){ .rule = rule_at_return(&path) };
		exit.only_jumps |= next.effect == X86_JUMP_INDIRECT;
		execute(&path, &next);
		search_go_on(&search, &path, &next);
	}
	return exit;
}

enum answer {
	ANSWER_NO,
	ANSWER_YES,
	ANSWER_UNKNOWN,
};

/* Whether @poll leads to @goal with no safepoint between, and not by way of @avoided. */
static enum answer leads_to(const struct machine_code *code, size_t poll, size_t goal,
			    size_t avoided)
{
	struct x86_instruction next;
	struct search search;
	struct path path;

	search_start(&search, code, poll + decode(code, poll).size);
	while (search_next(&search, &path, &next)) {
		if (path.offset == goal)
			return ANSWER_YES;
		if (path.offset != avoided && !safepoint_of(code, path.offset, &next))
			search_go_on(&search, &path, &next);
	}
	return search.gave_up ? ANSWER_UNKNOWN : ANSWER_NO;
}

static bool is_in_loop(const struct machine_code *code, size_t offset, size_t poll,
		       bool every_loop_polls)
{
	return leads_to(code, poll, offset, SIZE_MAX) == ANSWER_YES &&
	       (every_loop_polls || leads_to(code, poll, poll, offset) == ANSWER_NO);
}

size_t flow_find_loops(const struct machine_code *code, size_t offset, bool every_loop_polls,
		       const struct pc_desc *polls[FLOW_MAX_POLLS])
{
	size_t count = 0, nr_tried = 0;
	struct x86_instruction next;
	struct search search;
	struct path path;

	search_start(&search, code, offset);
	while (nr_tried < FLOW_MAX_POLLS && search_next(&search, &path, &next)) {
		const struct pc_desc *safepoint = safepoint_of(code, path.offset, &next);

		/* A call ends the path too: a trap's never returns, and other code follows it. */
		if (!safepoint) {
			search_go_on(&search, &path, &next);
		} else if (next.effect == X86_POLL) {
			nr_tried++;
			if (is_in_loop(code, offset, path.offset, every_loop_polls))
				polls[count++] = safepoint;
		}
	}
	return count;
}
