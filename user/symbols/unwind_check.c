// SPDX-License-Identifier: BSD-2-Clause
/* libdw keeps a slot for every register up to the highest named, in every state that is remembered.
 */
#include "symbols/unwind_check.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

#include "abi/varint.h"
#include "base/util.h"

#define MAX_REGISTERS 128
#define MAX_REMEMBERED 64
#define ENTRY_ALIGN 4

/* What is known of each offset in the section. A CIE also has the size of its FDEs' addresses. */
enum entry_flags {
	ENTRY_ADDRESS_BYTES = 0xf,
	ENTRY_AUGMENTED = 1 << 4,
	ENTRY_CIE = 1 << 5,
	ENTRY_FDE = 1 << 6,
};

/* Register, number, block, address, or so many bytes. libdw stops at any other instruction. */
static const char *const operands[] = {
	[DW_CFA_nop] = "",
	[DW_CFA_set_loc] = "a",
	[DW_CFA_advance_loc1] = "1",
	[DW_CFA_advance_loc2] = "2",
	[DW_CFA_advance_loc4] = "4",
	[DW_CFA_offset_extended] = "rn",
	[DW_CFA_restore_extended] = "r",
	[DW_CFA_undefined] = "r",
	[DW_CFA_same_value] = "r",
	[DW_CFA_register] = "rr",
	[DW_CFA_remember_state] = "",
	[DW_CFA_restore_state] = "",
	[DW_CFA_def_cfa] = "rn",
	[DW_CFA_def_cfa_register] = "r",
	[DW_CFA_def_cfa_offset] = "n",
	[DW_CFA_def_cfa_expression] = "b",
	[DW_CFA_expression] = "rb",
	[DW_CFA_offset_extended_sf] = "rn",
	[DW_CFA_def_cfa_sf] = "rn",
	[DW_CFA_def_cfa_offset_sf] = "n",
	[DW_CFA_val_offset] = "rn",
	[DW_CFA_val_offset_sf] = "rn",
	[DW_CFA_val_expression] = "rb",
	[DW_CFA_MIPS_advance_loc8] = "8",
	[DW_CFA_GNU_window_save] = "",
	[DW_CFA_GNU_args_size] = "n",
	[DW_CFA_GNU_negative_offset_extended] = "rn",
};

static void check_operand(struct bytes *in, char kind, uint8_t cie)
{
	uint64_t number = strchr("rnb", kind) ? varint_get(in) : 0;

	if (kind == 'r')
		in->bad |= number >= MAX_REGISTERS;
	else if (kind == 'b')
		bytes_take(in, number <= KIB ? number : UINT64_MAX);
	else if (kind != 'n')
		bytes_take(in, kind == 'a' ? cie & ENTRY_ADDRESS_BYTES : (uint64_t)kind - '0');
}

static bool check_program(struct bytes in, uint8_t cie)
{
	int remembered = 0;

	while (!in.bad && bytes_left(&in) && remembered <= MAX_REMEMBERED) {
		uint8_t opcode = *in.pos++;
		const char *kinds = opcode < ARRAY_SIZE(operands) ? operands[opcode] : NULL;

		if (opcode >= DW_CFA_advance_loc)
			kinds = (opcode & DW_CFA_restore) == DW_CFA_offset ? "n" : "";
		if (!kinds)
			return true;
		remembered += (opcode == DW_CFA_remember_state) - (opcode == DW_CFA_restore_state);
		while (*kinds)
			check_operand(&in, *kinds++, cie);
	}
	return !in.bad && remembered <= MAX_REMEMBERED;
}

/* 0 for those that no compiler uses here. */
static uint8_t encoded_bytes(struct bytes *in)
{
	static const uint8_t sizes[8] = {
		[DW_EH_PE_absptr] = 8,
		[DW_EH_PE_udata2] = 2,
		[DW_EH_PE_udata4] = 4,
		[DW_EH_PE_udata8] = 8,
	};
	uint8_t encoding = bytes_left(in) ? *in->pos++ : DW_EH_PE_omit;
	uint8_t size = (encoding & 0x70) == DW_EH_PE_aligned ? 0 : sizes[encoding % 8];

	in->bad |= !size;
	return size;
}

/* Returns its flags, or 0. */
static uint8_t check_cie(const Dwarf_CIE *cie)
{
	struct bytes data = bytes_of(cie->augmentation_data, cie->augmentation_data_size);
	uint8_t flags = ENTRY_CIE | (*cie->augmentation ? ENTRY_AUGMENTED : 0), address_bytes = 8;

	if (*cie->augmentation && *cie->augmentation != 'z')
		return 0;
	for (const char *at = cie->augmentation; *at && strchr("zLPRS", *at); at++) {
		if (*at == 'L')
			bytes_take(&data, 1);
		else if (*at == 'P')
			bytes_take(&data, encoded_bytes(&data));
		else if (*at == 'R')
			address_bytes = encoded_bytes(&data);
	}
	flags |= address_bytes;
	return !data.bad && check_program((struct bytes){ .pos = cie->initial_instructions,
							  .end = cie->initial_instructions_end },
					  flags)
		       ? flags
		       : 0;
}

static uint8_t flags_at(const uint8_t *flags, const Elf_Data *entries, uint64_t offset)
{
	return offset < entries->d_size && offset % ENTRY_ALIGN == 0 ? flags[offset / ENTRY_ALIGN]
								     : 0;
}

static uint8_t check_fde(const Dwarf_FDE *fde, uint8_t cie)
{
	struct bytes in = { .pos = fde->start, .end = fde->end };

	bytes_take(&in, 2ULL * (cie & ENTRY_ADDRESS_BYTES));
	if (cie & ENTRY_AUGMENTED)
		bytes_take(&in, varint_get(&in));
	return cie & ENTRY_CIE && check_program(in, cie) ? ENTRY_FDE : 0;
}

static bool check_entries(uint8_t *flags, Elf *elf, Elf_Data *entries)
{
	const unsigned char *ident = (const unsigned char *)elf_getident(elf, NULL);
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	for (Dwarf_Off at = 0; at + ENTRY_ALIGN <= entries->d_size; at = next) {
		int end = dwarf_next_cfi(ident, entries, true, at, &next, &entry);
		uint8_t *own = &flags[at / ENTRY_ALIGN];

		if (end < 0 || at % ENTRY_ALIGN)
			return false;
		if (end)
			next = at + ENTRY_ALIGN;
		else if (dwarf_cfi_cie_p(&entry))
			*own = check_cie(&entry.cie);
		else
			*own = check_fde(&entry.fde,
					 flags_at(flags, entries, entry.fde.CIE_pointer));
		if (!end && !*own)
			return false;
	}
	return true;
}

bool unwind_table_is_safe(const struct unwind_table *table, Elf *elf, Elf_Data *entries,
			  uint64_t address)
{
	uint8_t *flags = calloc(entries->d_size / ENTRY_ALIGN + 1, 1);
	bool safe = flags && check_entries(flags, elf, entries);

	for (size_t i = 0; safe && i < table->nr_functions; i++)
		safe = flags_at(flags, entries,
				table->index_address + (uint64_t)table->index[i][1] - address) ==
		       ENTRY_FDE;
	free(flags);
	return safe;
}
