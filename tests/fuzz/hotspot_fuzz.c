// SPDX-License-Identifier: BSD-2-Clause
/* A JVM's memory: its tables, its code cache, its interpreter, its methods and a thread's stack. */
#include "fuzz/fuzz.h"
#include "symbols/hotspot/frames.h"

/* As in the seed. */
#define STACK 0x700
#define CODE_LOW 0x200
#define CODE_HIGH 0x600

struct input {
	struct memory_reader memory;
	const uint8_t *data;
	size_t size;
};

/* As small as can be, so that few changes miss. */
static const struct vm_layout layout = {
	.heaps = 0x08,
	.interpreter = 0x10,
	.array_data = 8,
	.heap_segments = 16,
	.heap_segment_shift = 24,
	.space_high = 8,
	.block_bytes = 8,
	.blob_code_begin = 8,
	.blob_code_end = 16,
	.nmethod_method = 24,
	.nmethod_scopes = 32,
	.nmethod_deopt = 40,
	.nmethod_deopt_mh = 40,
	.nmethod_entry = 8,
	.blob_frame_complete = 48,
	.blob_frame_words = 52,
	.nmethod_id = 56,
	.nmethod_original_pc = 60,
	.nmethod_metadata = 64,
	.nmethod_descs = 68,
	.nmethod_descs_end = 72,
	.nmethod_state = 76,
	.queue_end = 8,
	.codelet_size = 8,
	.const_words = 8,
	.const_flags = 12,
	.const_code_size = 14,
	.const_name = 16,
	.const_bytes = 18,
	.pool_cache = 8,
	.pool_length = 16,
	.pool_source_file = 20,
	.pool_bytes = 24,
	.symbol_body = 2,
};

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

static void read_tables(const struct input *input)
{
	struct vm vm = { .memory = &input->memory };

	for (size_t i = 0; i < NR_VM_SYMBOLS; i++)
		vm.symbols[i] = 0x780 + 8 * i;
	CHECK(vm_read_layout(&vm) != VM_READY || vm.version == VM_SUPPORTED_VERSION);
}

static void walk(struct jvm *jvm, uint64_t ip)
{
	static struct call_stack stack;
	const struct thread_snapshot thread = {
		.moment.ns = monotonic_ns(),
		.registers = { .ip = ip, .sp = STACK, .fp = STACK + 0x60 },
		.memory = jvm->vm.memory
	};
	struct call_frame frame = { .registers = thread.registers };
	struct registers caller;

	call_stack_clear(&stack);
	while (jvm_holds(jvm, frame.registers.ip) && stack.size < 8 &&
	       call_stack_push(&stack, &frame) &&
	       jvm_find_caller(jvm, &thread, &frame.registers, &caller)) {
		CHECK(caller.ip && caller.sp >= frame.registers.sp);
		frame.registers = caller;
	}
	jvm_name_frames(jvm, &thread, &stack);
	CHECK(stack.size <= CALL_STACK_MAX_FRAMES);
	for (size_t i = 0; i < stack.size; i++)
		CHECK(stack.frames[i].frame.name || !stack.frames[i].frame.line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct input input = { { .read = read_input }, data, size };
	struct jvm jvm = { .vm = { .memory = &input.memory,
				   .symbols[SYMBOL_STUBS] = 0x18,
				   .at = layout,
				   .code_low = CODE_LOW,
				   .code_high = CODE_HIGH,
				   .describes_all_code = size && data[0] & 1,
				   .every_loop_polls = size && data[0] & 2 },
			   .status = VM_READY,
			   .cache = { .vm = &jvm.vm, .shared_bytes = &(size_t){ 0 } } };

	for (size_t i = 0; i < size; i += 5)
		CHECK(x86_decode(data + i, size - i).size <= size - i);
	read_tables(&input);
	interpreter_read(&jvm.interpreter, &jvm.vm);
	for (uint64_t i = 0; i < 40; i++) {
		walk(&jvm, 0x260 + i);
		walk(&jvm, 0x360 + i);
		walk(&jvm, 0x410 + i);
	}
	jvm_release(&jvm);
	return 0;
}
