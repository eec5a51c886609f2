// SPDX-License-Identifier: BSD-2-Clause
/* A function's code. Each probe must be on a whole instruction that the kernel can take. */
#include "fuzz/fuzz.h"
#include "lib/code.h"

#define HEAD_BYTES 3

static struct instruction instruction_at(const struct test_code *code,
					 const struct function_probes *probes, uint64_t address)
{
	const struct instruction_decoder *decoder = code->source.decoder;
	const struct code_extent *part = probes->parts;
	struct instruction insn;

	while (address - part->start >= part->size)
		CHECK(++part < probes->parts + probes->nr_parts);
	for (uint64_t at = part->start;; at += insn.size) {
		insn = (struct instruction){ .address = at };
		CHECK(at <= address);
		CHECK(decoder->decode(decoder, code->bytes + (at - CODE_START),
				      part->start + part->size - at, &insn));
		if (at == address)
			return insn;
	}
}

static void check_probes(struct test_code *code, const struct instruction_decoder *decoder)
{
	struct function_probes probes;

	if (test_code_find(code, decoder, &probes)) {
		CHECK(probes.refusal);
		return;
	}
	CHECK(instruction_at(code, &probes, probes.entry).flags & INSN_PROBEABLE);
	for (const struct function_exit *exit = probes.exits;
	     exit && exit < probes.exits + probes.nr_exits; exit++) {
		struct instruction insn = instruction_at(code, &probes, exit->address);
		const struct usdt_arg *operand = &exit->test.operand;

		CHECK(insn.flags & INSN_PROBEABLE);
		CHECK((insn.flow == FLOW_RETURN) == (exit->kind == EXIT_RETURN));
		CHECK(insn.flow != FLOW_ONWARD && insn.flow != FLOW_CALL && insn.flow != FLOW_TRAP);
		CHECK(operand->base <= (decoder->fixed_bytes ? 33 : 19) ||
		      operand->base == USDT_NO_REGISTER);
		exit_is_taken(&probes, exit, exit->target);
	}
	function_probes_release(&probes);
}

/* The first bytes say how much is not the function's, what that is, and where there is a frame. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct test_code code;

	if (size < HEAD_BYTES || size > 4 * KIB)
		return 0;
	code = (struct test_code){ .bytes = data + HEAD_BYTES,
				   .size = size - HEAD_BYTES,
				   .function_bytes = sub_or_zero(size - HEAD_BYTES, data[0]),
				   .rest = (enum extent_kind)(data[1] % 4) };
	for (size_t i = 0; i < ARRAY_SIZE(code.frames); i++)
		code.frames[i] = (enum frame_state)((data[2] >> i % 4 * 2) % 3);
	check_probes(&code, &arm64_decoder);
#ifdef __x86_64__
	static struct instruction_decoder x86;
	struct tracer_error error;

	CHECK(x86.decode || !x86_decoder_open(&x86, &error));
	check_probes(&code, &x86);
#endif
	return 0;
}
