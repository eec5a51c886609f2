// SPDX-License-Identifier: BSD-2-Clause
/* Reading the tables in which HotSpot describes itself to debuggers. */
#include "symbols/hotspot/vm.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

#define MAX_ENTRIES 4096
#define ABSENT UINT64_MAX

static const char *const symbol_names[NR_VM_SYMBOLS] = {
	[SYMBOL_STRUCTS] = "gHotSpotVMStructs",
	[SYMBOL_STRUCT_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[SYMBOL_STRUCT_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
	[SYMBOL_STRUCT_FIELD] = "gHotSpotVMStructEntryFieldNameOffset",
	[SYMBOL_STRUCT_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[SYMBOL_STRUCT_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[SYMBOL_TYPES] = "gHotSpotVMTypes",
	[SYMBOL_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[SYMBOL_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[SYMBOL_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
	[SYMBOL_SWEEPS] = "_ZN14NMethodSweeper11_traversalsE",
	[SYMBOL_UNLOADINGS] = "_ZN9metaspace13InternalStats17_num_arena_deathsE",
	[SYMBOL_STUBS] = "_ZN12StubCodeDesc5_listE",
};

static const struct wanted {
	size_t member;
	const char *type;
	const char *field; /* NULL for the type's size */
} wanted[] = {
#define FIELD(member, type, field) { offsetof(struct vm_layout, member), type, field },
#define TYPE(member, type) FIELD(member, type, NULL)
	VM_FIELDS(FIELD) VM_TYPES(TYPE)
};

uint64_t vm_number(const struct vm *vm, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return vm_read(vm, address, &number, size) ? number : 0;
}

void vm_name(const struct vm *vm, uint64_t address, char name[VM_NAME_BYTES])
{
	name[vm_read(vm, address, name, VM_NAME_BYTES - 1) ? VM_NAME_BYTES - 1 : 0] = '\0';
}

void *vm_copy(const struct vm *vm, uint64_t address, uint64_t size, size_t max_size)
{
	void *copy = size <= max_size ? malloc(size + 1) : NULL;

	if (copy && vm_read(vm, address, copy, size))
		return copy;
	free(copy);
	return NULL;
}

bool vm_read_struct(const struct vm *vm, uint64_t address, uint64_t size, struct vm_struct *copy)
{
	copy->size = min_u64(size, sizeof(copy->bytes));
	return vm_read(vm, address, copy->bytes, copy->size);
}

uint64_t vm_member(const struct vm_struct *copy, uint64_t offset, size_t size)
{
	uint64_t number = 0;

	if (offset <= copy->size && size <= copy->size - offset)
		memcpy(&number, copy->bytes + offset, size);
	return number;
}

static int take_symbol(const char *name, const GElf_Sym *symbol, void *ctx)
{
	uint64_t *symbols = ctx;

	for (size_t i = 0; GELF_ST_TYPE(symbol->st_info) == STT_OBJECT && i < NR_VM_SYMBOLS; i++)
		if (!strcmp(name, symbol_names[i]))
			symbols[i] = symbol->st_value;
	return 0;
}

bool vm_find_symbols(struct vm *vm, int fd, uint64_t bias)
{
	uint64_t found[NR_VM_SYMBOLS] = { 0 };
	struct elf_file file;

	/* A handle of its own, so that the megabytes of its symbols go with it. */
	if (elf_open(&file, fd))
		return false;
	elf_each_symbol(&file, take_symbol, found);
	elf_close(&file);
	for (size_t i = 0; i < NR_VM_SYMBOLS; i++)
		vm->symbols[i] = found[i] ? found[i] + bias : 0;
	return found[SYMBOL_STRUCTS];
}

static uint64_t variable(const struct vm *vm, enum vm_symbol symbol)
{
	return vm_word(vm, vm->symbols[symbol]);
}

static uint64_t *member_of(struct vm *vm, const struct wanted *row)
{
	return (uint64_t *)(void *)((char *)&vm->at + row->member);
}

static void take_entry(struct vm *vm, const char *type, const char *field, uint64_t value)
{
	for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++)
		if (!strcmp(row->type, type) && !strcmp(row->field ?: "", field))
			*member_of(vm, row) = value;
}

/* The next entry of a table that ends with a nameless one. */
static bool read_entry(const struct vm *vm, uint64_t address, uint64_t size, uint64_t name_offset,
		       struct vm_struct *entry, char name[VM_NAME_BYTES])
{
	if (!vm_read_struct(vm, address, size, entry))
		return false;
	vm_name(vm, vm_member(entry, name_offset, 8), name);
	return *name;
}

static void read_fields(struct vm *vm)
{
	uint64_t table = variable(vm, SYMBOL_STRUCTS), stride = variable(vm, SYMBOL_STRUCT_STRIDE);
	uint64_t type_at = variable(vm, SYMBOL_STRUCT_TYPE);
	uint64_t field_at = variable(vm, SYMBOL_STRUCT_FIELD);
	uint64_t offset_at = variable(vm, SYMBOL_STRUCT_OFFSET);
	uint64_t address_at = variable(vm, SYMBOL_STRUCT_ADDRESS);
	char type[VM_NAME_BYTES], field[VM_NAME_BYTES];
	struct vm_struct entry;

	for (size_t i = 0;
	     i < MAX_ENTRIES && read_entry(vm, table + i * stride, stride, type_at, &entry, type);
	     i++) {
		vm_name(vm, vm_member(&entry, field_at, 8), field);
		take_entry(vm, type, field,
			   vm_member(&entry, address_at, 8) ?: vm_member(&entry, offset_at, 8));
	}
}

static void read_types(struct vm *vm)
{
	uint64_t table = variable(vm, SYMBOL_TYPES), stride = variable(vm, SYMBOL_TYPE_STRIDE);
	uint64_t name_at = variable(vm, SYMBOL_TYPE_NAME), size_at = variable(vm, SYMBOL_TYPE_SIZE);
	char type[VM_NAME_BYTES];
	struct vm_struct entry;

	for (size_t i = 0;
	     i < MAX_ENTRIES && read_entry(vm, table + i * stride, stride, name_at, &entry, type);
	     i++)
		take_entry(vm, type, "", vm_member(&entry, size_at, 8));
}

static void read_flags(struct vm *vm)
{
	const struct vm_layout *at = &vm->at;
	uint64_t table = vm_word(vm, at->flags);
	uint64_t count = min_u64(vm_word(vm, at->nr_flags), MAX_ENTRIES);
	char name[VM_NAME_BYTES];
	struct vm_struct flag;

	for (size_t i = 0; i < count && read_entry(vm, table + i * at->flag_bytes, at->flag_bytes,
						   at->flag_name, &flag, name);
	     i++) {
		uint64_t address = vm_member(&flag, at->flag_address, 8);

		if (!strcmp(name, "DebugNonSafepoints"))
			vm->describes_all_code = vm_number(vm, address, 1);
		else if (!strcmp(name, "UseCountedLoopSafepoints"))
			vm->every_loop_polls = vm_number(vm, address, 1);
	}
}

static bool layout_is_whole(struct vm *vm)
{
	for (const struct wanted *row = wanted; row < wanted + ARRAY_SIZE(wanted); row++)
		if (*member_of(vm, row) == ABSENT)
			return false;
	return true;
}

enum vm_status vm_read_layout(struct vm *vm)
{
	memset(&vm->at, 0xff, sizeof(vm->at));
	read_fields(vm);
	read_types(vm);
	vm->version = (uint32_t)vm_number(vm, vm->at.version, 4);
	if (!vm->version)
		return VM_STARTING;
	/* The tables leave out the encodings and the shapes of frames, which change by version. */
	if (vm->version != VM_SUPPORTED_VERSION || !layout_is_whole(vm))
		return VM_UNSUPPORTED;
	if (!vm_word(vm, vm->at.interpreter))
		return VM_STARTING;
	vm->code_low = vm_word(vm, vm->at.code_low);
	vm->code_high = vm_word(vm, vm->at.code_high);
	read_flags(vm);
	return VM_READY;
}
