// SPDX-License-Identifier: BSD-2-Clause
/* libdw gives the rule at an address, but not where its function starts. .eh_frame_hdr does. */
#include "symbols/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/util.h"

#define MAX_TABLE_BYTES (16 * MIB)

struct index_header {
	uint8_t encodings[4];
	int32_t table;
	uint32_t count;
	int32_t entries[][2];
};

static void read_index(struct unwind_table *table, const struct elf_file *file,
		       const GElf_Shdr *section)
{
	/* What every linker writes. */
	static const uint8_t encodings[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					     DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	Elf_Data *data = elf_getdata_rawchunk(file->elf, (int64_t)section->sh_offset,
					      section->sh_size, ELF_T_WORD);
	const struct index_header *header = data ? data->d_buf : NULL;

	if (!header || data->d_size < sizeof(*header) ||
	    memcmp(header->encodings, encodings, sizeof(encodings)) != 0)
		return;
	table->index_address = section->sh_addr;
	table->index = header->entries;
	table->nr_functions =
		min_u64(header->count, (data->d_size - sizeof(*header)) / sizeof(*table->index));
}

void unwind_table_read(struct unwind_table *table, const struct elf_file *file)
{
	GElf_Shdr entries, index = { 0 };

	/* libdw reads both whole. */
	elf_find_section(file, ".eh_frame_hdr", &index);
	if (!elf_find_section(file, ".eh_frame", &entries) || entries.sh_size > MAX_TABLE_BYTES ||
	    index.sh_size > MAX_TABLE_BYTES / 4)
		return;
	table->cfi = dwarf_getcfi_elf(file->elf);
	table->bytes = entries.sh_size + 2 * index.sh_size;
	read_index(table, file, &index);
}

void unwind_table_release(struct unwind_table *table)
{
	if (table->cfi)
		dwarf_cfi_end(table->cfi);
	*table = (struct unwind_table){ 0 };
}

uint64_t unwind_table_function(const struct unwind_table *table, uint64_t address)
{
	size_t low = 0, high = table->nr_functions;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (table->index_address + (uint64_t)table->index[middle][0] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? table->index_address + (uint64_t)table->index[low - 1][0] : 0;
}
