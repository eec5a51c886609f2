// SPDX-License-Identifier: BSD-2-Clause
/* libdw reads and inflates every section that it knows, so it is shown only those it needs. */
#include "symbols/names/dwarf_file.h"

#include <string.h>

#include "base/util.h"

static bool is_needed(const char *name)
{
	static const char *const needed[] = {
		".debug_info",	   ".debug_abbrev",	 ".debug_line", ".debug_line_str",
		".debug_str",	   ".debug_str_offsets", ".debug_addr", ".debug_ranges",
		".debug_rnglists", ".gnu_debugaltlink",
	};

	for (size_t i = 0; name && i < ARRAY_SIZE(needed); i++)
		if (!strcmp(name, needed[i]))
			return true;
	return false;
}

/* Its size once it is inflated, or more than @max_bytes. */
static uint64_t size_of(Elf_Scn *section, const GElf_Shdr *header, size_t max_bytes)
{
	GElf_Chdr compressed;

	if (header->sh_size > max_bytes || !(header->sh_flags & SHF_COMPRESSED))
		return header->sh_size;
	return gelf_getchdr(section, &compressed) ? max_u64(compressed.ch_size, header->sh_size)
						  : UINT64_MAX;
}

static bool choose_sections(struct dwarf_file *file, size_t max_bytes, Elf_Scn **lines)
{
	Elf *elf = file->file.elf;
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return false;
	while ((section = elf_nextscn(elf, section))) {
		const char *name;
		uint64_t size;

		if (!gelf_getshdr(section, &header))
			return false;
		name = elf_strptr(elf, names, header.sh_name);
		if (elf_ndxscn(section) == names)
			continue;
		if (header.sh_type != SHT_PROGBITS || !is_needed(name)) {
			header.sh_type = SHT_NOBITS;
			if (!gelf_update_shdr(section, &header))
				return false;
			continue;
		}
		size = size_of(section, &header, max_bytes - file->bytes);
		if (size > max_bytes - file->bytes)
			return false;
		file->bytes += size;
		if (!*lines && !strcmp(name, ".debug_line"))
			*lines = section;
	}
	return file->bytes;
}

/* libdw would read past the end of a last string that has no NUL. */
static bool strings_end(Elf *elf)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return false;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";
		const Elf_Data *data;

		if (strcmp(name, ".debug_str") != 0 && strcmp(name, ".debug_line_str") != 0)
			continue;
		data = elf_getdata(section, NULL);
		if (data && data->d_buf && data->d_size && ((char *)data->d_buf)[data->d_size - 1])
			return false;
	}
	return true;
}

bool dwarf_file_open(struct dwarf_file *file, int fd, size_t max_bytes)
{
	Elf_Scn *lines = NULL;

	*file = (struct dwarf_file){ 0 };
	if (!elf_open(&file->file, fd) && choose_sections(file, max_bytes, &lines))
		file->dwarf = dwarf_begin_elf(file->file.elf, DWARF_C_READ, NULL);
	if (!file->dwarf || !strings_end(file->file.elf)) {
		dwarf_file_close(file);
		return false;
	}
	file->lines = elf_getdata(lines, NULL);
	elf_cntl(file->file.elf, ELF_C_FDDONE);
	return true;
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_close(&file->file);
	*file = (struct dwarf_file){ 0 };
}
