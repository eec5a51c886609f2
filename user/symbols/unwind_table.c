// SPDX-License-Identifier: BSD-2-Clause
/* libdw gives the rule at an address, but not where its function starts. .eh_frame_hdr does. */
#include "symbols/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/search.h"
#include "base/util.h"
#include "symbols/unwind_check.h"

#define MAX_TABLE_BYTES (16 * MIB)

struct index_header {
	uint8_t encodings[4];
	int32_t table;
	uint32_t count;
	int32_t entries[][2];
};

/* Gives the contents that libdw will use; NULL if there are none. Returns false for odd ones. */
static bool read_section(Elf *elf, const char *name, size_t max_bytes, Elf_Data **data,
			 uint64_t *address)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	*data = NULL;
	if (elf_getshdrstrndx(elf, &names))
		return false;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		if (strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name) != 0)
			continue;
		if (*data || header.sh_size > max_bytes)
			return false;
		*address = header.sh_addr;
		*data = elf_rawdata(section, NULL);
		if (!*data || !(*data)->d_buf)
			return false;
	}
	return !section;
}

static bool read_index(struct unwind_table *table, const Elf_Data *data)
{
	/* What every linker writes. */
	static const uint8_t encodings[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					     DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	const struct index_header *header = data->d_buf;

	/* A linker that could not sort the functions says so. */
	if (data->d_size >= sizeof(encodings) && header->encodings[2] == DW_EH_PE_omit)
		return true;
	if (data->d_size < sizeof(*header) ||
	    memcmp(header->encodings, encodings, sizeof(encodings)) != 0)
		return false;
	table->index = header->entries;
	table->nr_functions = header->count;
	return header->count <= (data->d_size - sizeof(*header)) / sizeof(*table->index);
}

void unwind_table_read(struct unwind_table *table, const struct elf_file *file)
{
	Elf_Data *entries = NULL, *index = NULL;
	uint64_t address = 0;

	if (read_section(file->elf, ".eh_frame_hdr", MAX_TABLE_BYTES / 4, &index,
			 &table->index_address) &&
	    read_section(file->elf, ".eh_frame", MAX_TABLE_BYTES, &entries, &address) && entries &&
	    (!index || read_index(table, index)) &&
	    unwind_table_is_safe(table, file->elf, entries, address))
		table->cfi = dwarf_getcfi_elf(file->elf);
	table->bytes = (entries ? entries->d_size : 0) + (index ? index->d_size : 0);
}

void unwind_table_release(struct unwind_table *table)
{
	if (table->cfi)
		dwarf_cfi_end(table->cfi);
	*table = (struct unwind_table){ 0 };
}

uint64_t unwind_table_function(const struct unwind_table *table, uint64_t address)
{
	size_t low =
		partition_point(table->nr_functions, at,
				table->index_address + (uint64_t)table->index[at][0] <= address);

	return low ? table->index_address + (uint64_t)table->index[low - 1][0] : 0;
}
