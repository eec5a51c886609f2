// SPDX-License-Identifier: BSD-2-Clause
/*
 * A function is decoded from end to end, since only tables lead to some of its code. A breakpoint
 * inside an instruction or in data would corrupt the program, so any sign that the decoding has
 * gone astray refuses the whole function. An exit that is missed only leaves a call without an end.
 */
#include "functions/exits.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"

/* Of code that may be a cold part, and is decoded only to find out. */
#define MAX_GUESSED_BYTES (16 * KIB)

struct step {
	struct instruction insn;
	bool is_literal; /* arm64 keeps constants among its code */
	bool is_target;
	bool reached; /* from the entry, by direct jumps alone */
};

struct finder {
	const struct code_source *source;
	struct function_probes *probes;
	struct step *steps;
	size_t nr_steps;
	size_t capacity;
	size_t part_ends[FUNCTION_MAX_PARTS]; /* in @steps */
	size_t code_bytes;
	size_t exits_capacity;
	bool has_calls;
	bool has_indirect_jumps;
};

#define for_each_step(finder, step)                                                            \
	for (struct step *step = (finder)->steps; step < (finder)->steps + (finder)->nr_steps; \
	     step++)

static int refuse(struct finder *finder, const char *reason)
{
	finder->probes->refusal = reason;
	return -ENOTSUP;
}

static bool extent_has(struct code_extent extent, uint64_t address)
{
	return address - extent.start < extent.size;
}

/* Its index, or -1. */
static int part_at(const struct function_probes *probes, uint64_t address)
{
	for (size_t i = 0; i < probes->nr_parts; i++)
		if (extent_has(probes->parts[i], address))
			return (int)i;
	return -1;
}

/* The instruction that holds @address, or NULL if that is outside the function. */
static struct step *step_at(const struct finder *finder, uint64_t address)
{
	int part = part_at(finder->probes, address);
	size_t low, high;

	if (part < 0)
		return NULL;
	low = part ? finder->part_ends[part - 1] : 0;
	for (high = finder->part_ends[part]; high - low > 1;) {
		size_t middle = low + (high - low) / 2;

		if (finder->steps[middle].insn.address <= address)
			low = middle;
		else
			high = middle;
	}
	return &finder->steps[low];
}

static int decode_all(struct finder *finder, struct code_extent extent, const uint8_t *code)
{
	const struct instruction_decoder *decoder = finder->source->decoder;

	for (size_t at = 0; at < extent.size;) {
		struct step step = { .insn.address = extent.start + at };

		if (!decoder->decode(decoder, code + at, extent.size - at, &step.insn))
			return refuse(finder, "it does not decode");
		if (step.insn.flags & INSN_IMPLAUSIBLE)
			return refuse(finder, "it holds data, or instructions that look like data");
		if (array_reserve(finder->steps, finder->capacity, finder->nr_steps + 1))
			return -ENOMEM;
		finder->steps[finder->nr_steps++] = step;
		at += step.insn.size;
	}
	return 0;
}

/* Where all instructions have one size, a constant cannot hide those after it. */
static void mark_literals(struct finder *finder, size_t first)
{
	size_t unit = finder->source->decoder->fixed_bytes;

	for (size_t i = first; unit && i < finder->nr_steps; i++) {
		const struct instruction insn = finder->steps[i].insn;

		for (size_t at = 0; at < insn.reference_bytes; at += unit) {
			struct step *literal = step_at(finder, insn.reference + at);

			if (literal)
				*literal =
					(struct step){ .insn = { .address = literal->insn.address,
								 .size = literal->insn.size,
								 .flow = FLOW_TRAP },
						       .is_literal = true };
		}
	}
}

static int add_part(struct finder *finder, struct code_extent extent)
{
	struct function_probes *probes = finder->probes;
	size_t first = finder->nr_steps;
	uint8_t *code;
	int err;

	if (!extent.size || extent.start + extent.size < extent.start)
		return refuse(finder, "its size is not known");
	if (probes->nr_parts == FUNCTION_MAX_PARTS ||
	    extent.size > FUNCTION_MAX_BYTES - finder->code_bytes)
		return refuse(finder, "it is too large, or in too many parts");
	for (size_t i = 0; i < probes->nr_parts; i++)
		if (extent_has(extent, probes->parts[i].start) ||
		    extent_has(probes->parts[i], extent.start))
			return refuse(finder, "its parts overlap");
	code = malloc(extent.size);
	if (!code)
		return -ENOMEM;
	err = finder->source->read(finder->source, extent, code)
		      ? decode_all(finder, extent, code)
		      : refuse(finder, "its code is not in the file");
	free(code);
	if (err)
		return err;
	finder->code_bytes += extent.size;
	finder->part_ends[probes->nr_parts] = finder->nr_steps;
	probes->parts[probes->nr_parts++] = extent;
	mark_literals(finder, first);
	return 0;
}

/* Code with no name and no frame is another function, unless it jumps back into this one. */
static int add_part_if_it_returns(struct finder *finder, struct code_extent extent)
{
	struct function_probes *probes = finder->probes;
	size_t first = finder->nr_steps;
	int err = extent.size <= MAX_GUESSED_BYTES ? add_part(finder, extent) : -ENOTSUP;

	for (size_t i = first; !err && i < finder->nr_steps; i++) {
		const struct instruction *insn = &finder->steps[i].insn;

		if (insn->flow == FLOW_JUMP && insn->target != probes->parts[0].start &&
		    extent_has(probes->parts[0], insn->target))
			return 0;
	}
	probes->nr_parts -= !err;
	probes->refusal = NULL;
	finder->nr_steps = first;
	return err == -ENOMEM ? err : 0;
}

/* No function starts with a frame, so code that does is a part of the one that jumps there. */
static int follow_jump(struct finder *finder, uint64_t target)
{
	const struct code_source *source = finder->source;
	struct code_extent extent;
	enum extent_kind kind = source->extent_at(source, target, &extent);
	enum frame_state frame;

	if (kind == EXTENT_UNKNOWN || !extent_has(extent, target) ||
	    (kind == EXTENT_FUNCTION && target == extent.start))
		return 0;
	frame = source->frame_at(source, target);
	if (kind == EXTENT_COLD || frame == FRAME_HELD)
		return add_part(finder, extent);
	return kind == EXTENT_UNNAMED && frame == FRAME_NONE
		       ? add_part_if_it_returns(finder, extent)
		       : 0;
}

static int read_parts(struct finder *finder, struct code_extent function)
{
	int err = add_part(finder, function);

	for (size_t i = 0; !err && i < finder->nr_steps; i++) {
		const struct instruction *insn = &finder->steps[i].insn;

		finder->has_calls |= insn->flow == FLOW_CALL;
		finder->has_indirect_jumps |= insn->flow == FLOW_JUMP_INDIRECT;
		if (insn->flow == FLOW_JUMP && part_at(finder->probes, insn->target) < 0)
			err = follow_jump(finder, insn->target);
	}
	return err;
}

static int mark_targets(struct finder *finder)
{
	for_each_step(finder, step) {
		struct step *target = step->insn.target ? step_at(finder, step->insn.target) : NULL;

		if (!target)
			continue;
		if (target->insn.address != step->insn.target)
			return refuse(finder, "it jumps into the middle of an instruction");
		target->is_target = true;
	}
	return 0;
}

static bool goes_on(const struct instruction *insn)
{
	return insn->flow == FLOW_ONWARD || insn->flow == FLOW_CALL ||
	       (insn->flow == FLOW_JUMP && insn->test.kind != TEST_ALWAYS);
}

static int mark_reached(struct finder *finder)
{
	size_t *pending = malloc((finder->nr_steps + 1) * sizeof(*pending)), nr_pending = 0;

	if (!pending)
		return -ENOMEM;
	for (pending[nr_pending++] = 0; nr_pending;) {
		struct step *step = &finder->steps[pending[--nr_pending]];

		while (step && !step->reached) {
			const struct instruction *insn = &step->insn;
			struct step *target = insn->target ? step_at(finder, insn->target) : NULL;

			step->reached = true;
			if (target)
				pending[nr_pending++] = (size_t)(target - finder->steps);
			step = goes_on(insn) ? step_at(finder, insn->address + insn->size) : NULL;
		}
	}
	free(pending);
	return 0;
}

/* An address that is only taken may be a label's, if something jumps there or may. */
static int check_references(struct finder *finder)
{
	for_each_step(finder, step) {
		const struct instruction *insn = &step->insn;
		const struct step *place =
			insn->reference ? step_at(finder, insn->reference) : NULL;

		if (place && !place->is_literal &&
		    (insn->reference_bytes || place->insn.address != insn->reference ||
		     !(place->reached || finder->has_indirect_jumps)))
			return refuse(finder, "it holds data");
	}
	return 0;
}

/*
 * The entry moves past what cannot be probed, such as endbr64, while the arguments stay as they
 * came; and past a comparison to its jump, which is the cheaper to probe.
 */
static int choose_entry(struct finder *finder)
{
	const struct step *step = finder->steps, *last = step + finder->part_ends[0] - 1;

	while (step < last && step->insn.flow == FLOW_ONWARD &&
	       (step->insn.flags & (INSN_PROBEABLE | INSN_KEEPS_REGISTERS)) == INSN_KEEPS_REGISTERS)
		step++;
	if (step < last && step->insn.flags & INSN_COMPARES && !step[1].is_target &&
	    step[1].insn.flags & INSN_PROBEABLE && step[1].insn.flags & INSN_EMULATED)
		step++;
	if (!(step->insn.flags & INSN_PROBEABLE))
		return refuse(finder, "the kernel cannot probe its first instruction");
	finder->probes->entry = step->insn.address;
	finder->probes->entry_stepped = !(step->insn.flags & INSN_EMULATED);
	return 0;
}

/* Some compilers leave the epilogues out of the unwind table, which a return then shows. */
static bool epilogues_are_described(const struct finder *finder)
{
	bool seen = false;

	for_each_step(finder, step) {
		const struct instruction *insn = &step->insn;

		if (insn->flow != FLOW_RETURN &&
		    (insn->flow != FLOW_JUMP || step_at(finder, insn->target)))
			continue;
		if (finder->source->frame_at(finder->source, insn->address) == FRAME_NONE)
			seen = true;
		else if (insn->flow == FLOW_RETURN)
			return false;
	}
	return seen;
}

/* A jump through a table is probed only if nothing tells it from a tail call. */
static bool stays_inside(const struct finder *finder, const struct step *step, bool trusts_frames)
{
	const struct usdt_arg *destination = &step->insn.test.operand;

	if (step->insn.flags & INSN_SWITCH)
		return true;
	if (step > finder->steps && step[-1].insn.flags & INSN_SUMS && !step->is_target &&
	    step->insn.test.kind == TEST_DESTINATION && !(destination->flags & USDT_ARG_MEMORY) &&
	    step[-1].insn.sum == destination->base)
		return true;
	return trusts_frames &&
	       finder->source->frame_at(finder->source, step->insn.address) == FRAME_HELD;
}

static bool restarts(const struct function_probes *probes, uint64_t target)
{
	return target >= probes->parts[0].start && target <= probes->entry;
}

/* Its kind, or -1 if it is no exit. */
static int exit_kind_of(const struct finder *finder, const struct step *step, bool trusts_frames)
{
	/* Only a table, or an exception that a call throws, leads where no jump does. */
	if (!step->reached && !finder->has_calls && !finder->has_indirect_jumps)
		return -1;
	switch (step->insn.flow) {
	case FLOW_RETURN:
		return EXIT_RETURN;
	case FLOW_JUMP:
		if (restarts(finder->probes, step->insn.target))
			return EXIT_RESTART;
		return step_at(finder, step->insn.target) ? -1 : EXIT_TAIL_CALL;
	case FLOW_JUMP_INDIRECT:
		return stays_inside(finder, step, trusts_frames) ? -1 : EXIT_TAIL_CALL;
	default:
		return -1;
	}
}

static int add_exits(struct finder *finder)
{
	bool trusts_frames = finder->has_indirect_jumps && epilogues_are_described(finder);
	struct function_probes *probes = finder->probes;
	bool exclusive = false;

	for_each_step(finder, step) {
		const struct instruction *insn = &step->insn;
		int kind = exit_kind_of(finder, step, trusts_frames);

		/* A trap between the two would make the store fail for ever. */
		exclusive = (exclusive || insn->flags & INSN_LOAD_EXCLUSIVE) &&
			    !(insn->flags & INSN_STORE_EXCLUSIVE) && goes_on(insn);
		if (kind < 0)
			continue;
		if (!(insn->flags & INSN_PROBEABLE) || exclusive)
			return refuse(finder, "the kernel cannot probe one of its exits");
		if (array_reserve(probes->exits, finder->exits_capacity, probes->nr_exits + 1))
			return -ENOMEM;
		probes->exits[probes->nr_exits++] =
			(struct function_exit){ (enum exit_kind)kind, insn->address, insn->target,
						!(insn->flags & INSN_EMULATED), insn->test };
	}
	return 0;
}

int function_probes_find(struct function_probes *probes, const struct code_source *source,
			 struct code_extent function)
{
	struct finder finder = { .source = source, .probes = probes };
	int err;

	*probes = (struct function_probes){ 0 };
	err = read_parts(&finder, function);
	err = err ?: mark_targets(&finder);
	err = err ?: mark_reached(&finder);
	err = err ?: check_references(&finder);
	err = err ?: choose_entry(&finder);
	err = err ?: add_exits(&finder);
	free(finder.steps);
	if (err)
		function_probes_release(probes);
	return err;
}

void function_probes_release(struct function_probes *probes)
{
	free(probes->exits);
	probes->exits = NULL;
	probes->nr_exits = 0;
}

bool exit_is_taken(const struct function_probes *probes, const struct function_exit *exit,
		   uint64_t value)
{
	if (exit->test.kind == TEST_DESTINATION)
		return part_at(probes, value) < 0 || restarts(probes, value);
	return branch_is_taken(&exit->test, value);
}
