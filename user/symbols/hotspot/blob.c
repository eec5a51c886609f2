// SPDX-License-Identifier: BSD-2-Clause
/* Finding the blob at an address, and the way from its frame to its caller's. */
#include "symbols/hotspot/blob.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

#define MAX_HEAPS 8
#define MAX_HOPS 256
#define MAX_STUBS 512
#define MAX_CODE_BYTES (2 * MIB)
#define MAX_DESCS_BYTES (1 * MIB)
#define FREE_SEGMENT 0xff
/* The states after this one have no frames. */
#define NMETHOD_NOT_ENTRANT 2

/* and $-16, %rsp; push %rax */
#define I2C_PUSH_RETURN_ADDRESS "\x48\x83\xe4\xf0\x50"
/* mov (%rsp), %rax; and $-16, %rsp */
#define C2I_ALIGN_FOR_PATCHING "\x48\x8b\x04\x24\x48\x83\xe4\xf0"
/* pop %rax; mov %rsp, %r13 */
#define C2I_POP_RETURN_ADDRESS "\x58\x4c\x8b\xec"
/* mov %rax, (%rsp) */
#define C2I_STORE_RETURN_ADDRESS "\x48\x89\x04\x24"

/* For each segment of a heap, a map says how far to go back towards the start of its block. */
static uint64_t find_in_heap(const struct vm *vm, const struct vm_struct *heap, uint64_t pc)
{
	const struct vm_layout *at = &vm->at;
	uint64_t low = vm_member(heap, at->heap_memory + at->space_low, 8);
	uint64_t map = vm_member(heap, at->heap_segments + at->space_low, 8);
	uint64_t shift = vm_member(heap, at->heap_segment_shift, 4) % 64;
	uint64_t segment = (pc - low) >> shift, block;
	uint8_t back;

	if (pc < low || pc >= vm_member(heap, at->heap_memory + at->space_high, 8))
		return 0;
	for (size_t hops = 0;; hops++, segment -= back) {
		if (hops == MAX_HOPS || !vm_read(vm, map + segment, &back, 1) ||
		    back == FREE_SEGMENT || back > segment)
			return 0;
		if (!back)
			break;
	}
	block = low + (segment << shift);
	return vm_number(vm, block + at->block_used, 1) ? block + at->block_bytes : 0;
}

static uint64_t find_blob(const struct vm *vm, uint64_t pc)
{
	uint64_t array = vm_word(vm, vm->at.heaps), heaps = vm_word(vm, array + vm->at.array_data);
	uint64_t count = min_u64(vm_number(vm, array + vm->at.array_length, 4), MAX_HEAPS);
	uint64_t address = 0;
	struct vm_struct heap;

	for (size_t i = 0; i < count && !address; i++)
		if (vm_read_struct(vm, vm_word(vm, heaps + 8 * i), vm->at.heap_segment_shift + 4,
				   &heap))
			address = find_in_heap(vm, &heap, pc);
	return address;
}

static bool read_header(const struct vm *vm, uint64_t address, struct blob *blob)
{
	*blob = (struct blob){ .address = address };
	if (!address || !vm_read_struct(vm, address, sizeof(blob->header.bytes), &blob->header))
		return false;
	vm_name(vm, vm_member(&blob->header, vm->at.blob_name, 8), blob->name);
	blob->is_nmethod = !strcmp(blob->name, "nmethod") || !strcmp(blob->name, "native nmethod");
	if (blob->is_nmethod)
		return vm_member(&blob->header, vm->at.nmethod_state, 1) <= NMETHOD_NOT_ENTRANT;
	/* Nothing runs in the compilers' buffers, and they are freed at any time. */
	return *blob->name && !strstr(blob->name, "temporary") && !strstr(blob->name, "scratch");
}

uint32_t nmethod_id(const struct vm *vm, uint64_t address)
{
	struct blob blob;

	if (!read_header(vm, address, &blob) || !blob.is_nmethod)
		return 0;
	return (uint32_t)vm_member(&blob.header, vm->at.nmethod_id, 4);
}

static bool read_descs(const struct vm *vm, struct blob *blob)
{
	uint64_t start = vm_member(&blob->header, vm->at.nmethod_descs, 4);
	uint64_t size = vm_member(&blob->header, vm->at.nmethod_descs_end, 4) - start;

	blob->code.descs = vm_copy(vm, blob->address + start, size, MAX_DESCS_BYTES);
	blob->code.nr_descs = size / sizeof(struct pc_desc);
	return blob->code.descs;
}

bool blob_read(const struct vm *vm, uint64_t pc, struct blob *blob)
{
	int32_t frame_words;

	if (!read_header(vm, find_blob(vm, pc), blob))
		return false;
	blob->code_begin = vm_member(&blob->header, vm->at.blob_code_begin, 8);
	blob->code.size = vm_member(&blob->header, vm->at.blob_code_end, 8) - blob->code_begin;
	if (pc - blob->code_begin >= blob->code.size)
		return false;
	frame_words = (int32_t)vm_member(&blob->header, vm->at.blob_frame_words, 4);
	blob->code.frame_bytes = frame_words > 0 ? 8 * (uint32_t)frame_words : 0;
	blob->code.bytes = vm_copy(vm, blob->code_begin, blob->code.size, MAX_CODE_BYTES);
	if (blob->code.bytes && (!blob->is_nmethod || read_descs(vm, blob)))
		return true;
	blob_release(blob);
	return false;
}

void blob_release(struct blob *blob)
{
	free(blob->code.bytes);
	free(blob->code.descs);
}

struct location nmethod_original_pc(const struct vm *vm, const struct blob *blob, uint64_t pc)
{
	const struct vm_struct *header = &blob->header;

	if (pc != vm_member(header, vm->at.nmethod_deopt, 8) &&
	    pc != vm_member(header, vm->at.nmethod_deopt_mh, 8))
		return value_of(BASE_UNKNOWN, 0);
	return word_at(BASE_SP, (int32_t)vm_member(header, vm->at.nmethod_original_pc, 4));
}

bool blob_is_resumed_at(const struct blob *blob, uint64_t pc)
{
	return flow_follows_call(&blob->code, pc - blob->code_begin) ||
	       flow_safepoint(&blob->code, pc - blob->code_begin);
}

static struct caller_rule nmethod_rule(const struct vm *vm, const struct blob *blob, uint64_t pc)
{
	const struct machine_code *code = &blob->code;
	size_t offset = pc - blob->code_begin;
	struct flow_exit exit;

	if (flow_safepoint(code, offset))
		return flow_complete_frame(code);
	/* Intrinsics never have a frame. A replaced method's first instruction is a jump. */
	if (!code->frame_bytes || pc <= vm_member(&blob->header, vm->at.nmethod_entry, 8))
		return flow_frameless();
	exit = flow_find_exit(code, offset);
	/* An indirect jump is a switch's. */
	if (exit.only_jumps && offset >= vm_member(&blob->header, vm->at.blob_frame_complete, 4))
		return flow_complete_frame(code);
	return exit.rule;
}

/* An adapter's first half leads from the interpreter to compiled code, and its second back. */
static struct caller_rule adapter_rule(const struct machine_code *code, size_t offset)
{
	size_t pushed = x86_find_after(code->bytes, 0, code->size, I2C_PUSH_RETURN_ADDRESS);
	size_t patching = x86_find_after(code->bytes, pushed, code->size, C2I_ALIGN_FOR_PATCHING);
	size_t popped = x86_find_after(code->bytes, patching, code->size, C2I_POP_RETURN_ADDRESS);
	size_t stored = x86_find_after(code->bytes, popped, code->size, C2I_STORE_RETURN_ADDRESS);
	struct caller_rule rule = flow_frameless();

	if (!pushed || !patching || !popped || !stored)
		return (struct caller_rule){ 0 };
	if (offset >= stored) {
		rule.sp = value_of(BASE_R13, 0);
	} else if (offset >= popped) {
		rule.ip = value_of(BASE_RAX, 0);
		rule.sp = value_of(BASE_R13, 0);
	} else if (offset > popped - strlen(C2I_POP_RETURN_ADDRESS)) {
		rule.ip = value_of(BASE_RAX, 0);
		rule.sp = value_of(BASE_SP, 0);
	} else if (offset >= patching && offset < popped - strlen(C2I_POP_RETURN_ADDRESS)) {
		return (struct caller_rule){ 0 };
	} else if (offset && offset < pushed) {
		/* The caller is interpreted, and needs only its frame pointer. */
		rule.ip = value_of(BASE_RAX, 0);
	}
	return rule;
}

static struct caller_rule stub_rule(const struct blob *blob, size_t offset)
{
	const struct machine_code *code = &blob->code;

	if (!strcmp(blob->name, "vtable chunks") || !strcmp(blob->name, "InlineCacheBuffer") ||
	    !strcmp(blob->name, "MethodHandles adapters"))
		return flow_frameless();
	if (!strcmp(blob->name, "I2C/C2I adapters"))
		return adapter_rule(code, offset);
	if (code->frame_bytes && flow_follows_call(code, offset))
		return flow_complete_frame(code);
	/* Those for deoptimization and exceptions rebuild the stack before they return. */
	if (strstr(blob->name, "Blob"))
		return (struct caller_rule){ 0 };
	return flow_find_exit(code, offset).rule;
}

struct caller_rule blob_caller_rule(const struct vm *vm, const struct blob *blob, uint64_t pc)
{
	return blob->is_nmethod ? nmethod_rule(vm, blob, pc)
				: stub_rule(blob, pc - blob->code_begin);
}

void stub_name(const struct vm *vm, const struct blob *blob, uint64_t pc, char name[VM_NAME_BYTES])
{
	struct {
		uint64_t next, group, name, begin, end;
	} stub = { .next = vm_word(vm, vm->symbols[SYMBOL_STUBS]) }; /* a StubCodeDesc */

	memcpy(name, blob->name, VM_NAME_BYTES);
	if (!strstr(blob->name, "StubRoutines"))
		return;
	for (size_t i = 0; i < MAX_STUBS && vm_read(vm, stub.next, &stub, sizeof(stub)); i++) {
		if (stub.begin <= pc && pc < stub.end) {
			vm_name(vm, stub.name, name);
			return;
		}
	}
}
