// SPDX-License-Identifier: BSD-2-Clause
/* A CPython process's memory, as a code object at address 0 and as a chain of frames. */
#include "fuzz/fuzz.h"
#include "symbols/python/code.h"
#include "symbols/python/frames.h"

struct input {
	struct memory_reader memory;
	const uint8_t *data;
	size_t size;
};

/* As small as can be, so that few changes miss. */
static const struct python_layout layout = { .code_first_line = 8,
					     .code_version = 12,
					     .code_file = 24,
					     .code_name = 32,
					     .code_lines = 40,
					     .code_bytecode = 48,
					     .ascii_text = 40,
					     .compact_text = 56 };

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	if (size)
		mutate_in_place(data, size, &seed);
	return size;
}

static bool read_input(const struct memory_reader *memory, uint64_t address, void *into,
		       size_t size)
{
	const struct input *input = container_of(memory, struct input, memory);

	if (size > input->size || address > input->size - size)
		return false;
	memcpy(into, input->data + address, size);
	return true;
}

static void read_code(const struct input *input)
{
	__u64 object[PYTHON_CODE_WORDS] = { 0 };
	struct python_frame frame = { 0 };
	struct python_code *code;

	read_input(&input->memory, 0, object, layout.code_bytecode);
	frame.fingerprint = (uint32_t)python_mix(python_mix_code(&layout, object),
						 python_code_version(&layout, object));
	code = python_code_read(&input->memory, &layout, &frame);
	if (!code)
		return;
	CHECK(code->bytes > strlen(code->name) + strlen(code->file));
	for (uint32_t instruction = 0; instruction < 100; instruction++)
		CHECK(python_code_line(code, instruction) <= INT32_MAX);
	python_code_free(code);
	frame.fingerprint++;
	CHECK(!python_code_read(&input->memory, &layout, &frame));
}

static void number_frame(const struct python_frame *from, struct tracer_frame *frame, void *ctx)
{
	frame->line = from->fingerprint;
}

static void add_native_frame(struct call_stack *stack, uint8_t byte, uint64_t sp)
{
	static const struct tracer_binary binaries[] = { { .path = "python" }, { .path = "libc" } };
	const struct tracer_frame frame = { .kind = TRACER_FRAME_NATIVE,
					    .flags = byte & 2 ? TRACER_FRAME_INLINED : 0,
					    .binary = &binaries[byte & 1],
					    .name = byte & 4 ? "_PyEval_EvalFrameDefault" : NULL };

	call_stack_push(stack, &(struct call_frame){ frame, { .sp = byte & 8 ? 0 : sp } });
}

/* Whatever the two stacks are, Python's frames stay in their order. */
static void place_frames(const uint8_t *data, size_t size)
{
	static struct call_stack stack;
	struct python_chain chain = { .too_deep = data[0] & 1 };
	uint32_t last = 0;

	call_stack_clear(&stack);
	stack.whole = data[0] & 2;
	for (size_t i = 2; i < min_u64(size, 2 + 2U * data[1]); i++) {
		add_native_frame(&stack, data[i], i);
		if (chain.nr_frames < PYTHON_MAX_FRAMES)
			chain.frames[chain.nr_frames++] =
				(struct python_frame){ data[size - i], (uint32_t)i,
						       data[i] & 16 ? PYTHON_EVALUATOR : 0 };
	}
	python_place_frames(&stack, &chain, number_frame, NULL);
	CHECK(stack.size <= CALL_STACK_MAX_FRAMES && !(chain.too_deep && stack.whole));
	for (size_t i = 0; i < stack.size; i++) {
		if (stack.frames[i].frame.kind != TRACER_FRAME_PYTHON)
			continue;
		CHECK(stack.frames[i].frame.line > last);
		last = stack.frames[i].frame.line;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_code(&(struct input){ { .read = read_input }, data, size });
	if (size >= 2)
		place_frames(data, size);
	return 0;
}
