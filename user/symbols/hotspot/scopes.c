// SPDX-License-Identifier: BSD-2-Clause
/* Reading an nmethod's debug information. The nearest safepoint may well be another method's. */
#include "symbols/hotspot/scopes.h"

#include "symbols/hotspot/stream.h"

/* Of the three numbers that a scope starts with. */
#define MAX_SCOPE_BYTES 15

static uint64_t compiled_method(const struct vm *vm, const struct blob *blob)
{
	return vm_member(&blob->header, vm->at.nmethod_method, 8);
}

/* Each scope starts with the offset of its caller's, which is 0 for the compiled method. */
static bool read_chain(const struct vm *vm, const struct blob *blob, const struct pc_desc *desc,
		       struct scopes *scopes)
{
	uint64_t data = vm_member(&blob->header, vm->at.nmethod_scopes, 8);
	uint64_t metadata = blob->address + vm_member(&blob->header, vm->at.nmethod_metadata, 4);
	uint32_t offset = desc ? (uint32_t)desc->scope : 0;

	for (scopes->size = 0; offset; scopes->size++) {
		uint8_t bytes[MAX_SCOPE_BYTES];
		struct compressed_stream stream = { bytes, bytes + sizeof(bytes), false };
		struct scope *scope = &scopes->items[scopes->size];
		uint64_t entry;

		if (scopes->size == MAX_SCOPES || !vm_read(vm, data + offset, bytes, sizeof(bytes)))
			return false;
		offset = compressed_unsigned(&stream);
		entry = metadata + 8 * ((uint64_t)compressed_unsigned(&stream) - 1);
		if (entry < metadata || entry >= data)
			return false;
		*scope = (struct scope){ vm_word(vm, entry), compressed_unsigned(&stream) - 1 };
	}
	return scopes->size && scopes->items[scopes->size - 1].method == compiled_method(vm, blob);
}

static bool encloses(const struct scopes *outer, const struct scopes *inner)
{
	for (size_t i = 1; i <= outer->size; i++)
		if (i > inner->size ||
		    outer->items[outer->size - i].method != inner->items[inner->size - i].method)
			return false;
	return true;
}

/* A loop's poll is described as its backward branch, so it says which method the loop is in. */
static bool read_loop(const struct vm *vm, const struct blob *blob, size_t offset,
		      struct scopes *scopes)
{
	const struct pc_desc *polls[FLOW_MAX_POLLS];
	size_t count = flow_find_loops(&blob->code, offset, vm->every_loop_polls, polls);
	struct scopes other;

	scopes->size = 0;
	for (size_t i = 0; i < count; i++) {
		if (!read_chain(vm, blob, polls[i], &other))
			return false;
		if (encloses(scopes, &other))
			*scopes = other;
		else if (!encloses(&other, scopes))
			return false;
	}
	scopes->items[0].bytecode_index = NO_BYTECODE;
	return count;
}

static bool read_inlined(const struct vm *vm, const struct blob *blob, size_t offset,
			 struct scopes *scopes)
{
	const struct pc_desc *safepoint = flow_safepoint(&blob->code, offset);

	if (safepoint)
		return read_chain(vm, blob, safepoint, scopes);
	/* Each then describes the instructions that end at it. */
	if (vm->describes_all_code)
		return read_chain(vm, blob, flow_next_desc(&blob->code, offset + 1), scopes);
	return read_loop(vm, blob, offset, scopes);
}

bool scopes_read(const struct vm *vm, const struct blob *blob, uint64_t pc, struct scopes *scopes)
{
	if (read_inlined(vm, blob, pc - blob->code_begin, scopes))
		return true;
	scopes->size = 1;
	scopes->items[0] = (struct scope){ compiled_method(vm, blob), NO_BYTECODE };
	return false;
}
