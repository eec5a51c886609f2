// SPDX-License-Identifier: BSD-2-Clause
/* Notes, segments and symbols of an ELF file, through libelf. */
#include "target/elf.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "target/proc.h"

/* Of a file's symbols, strings and notes. libelf reads each whole, and a file may be sparse. */
#define MAX_TABLES_BYTES (512 * MIB)

/* With e_shnum at 0 the count may be any, and libelf sets up that many sections. No linker does so.
 */
static bool has_plain_section_count(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (pread(fd, &header, sizeof(header), 0) != sizeof(header))
		return false;
	if (header.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return header.narrow.e_shnum || !header.narrow.e_shoff;
	return header.wide.e_shnum || !header.wide.e_shoff;
}

static bool is_table(uint32_t type)
{
	return type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB || type == SHT_NOTE ||
	       type == SHT_DYNAMIC;
}

/* Its @elf is NULL on failure. Tables for which there is no room are made to look empty. */
static struct elf_file begin(int fd)
{
	struct elf_file file = { .fd = fd };
	uint64_t room_bytes = MAX_TABLES_BYTES;
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	elf_version(EV_CURRENT);
	file.elf = has_plain_section_count(fd) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	while ((section = elf_nextscn(file.elf, section)) && gelf_getshdr(section, &header)) {
		if (!is_table(header.sh_type))
			continue;
		if (header.sh_size <= room_bytes && !(header.sh_flags & SHF_COMPRESSED)) {
			room_bytes -= header.sh_size;
		} else {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
			file.lacks_tables = true;
		}
	}
	return file;
}

int elf_open(struct elf_file *file, int fd)
{
	GElf_Ehdr header;

	*file = begin(fd);
	if (!file->elf || !gelf_getehdr(file->elf, &header) ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
	    header.e_phnum == PN_XNUM) {
		elf_close(file);
		return -ENOEXEC;
	}
	for (int i = 0; i < header.e_phnum && file->nr_segments < ELF_MAX_SEGMENTS; i++) {
		GElf_Phdr *segment = &file->segments[file->nr_segments];

		file->nr_segments +=
			gelf_getphdr(file->elf, i, segment) && segment->p_type == PT_LOAD;
	}
	return 0;
}

void elf_close(struct elf_file *file)
{
	elf_end(file->elf);
	file->elf = NULL;
}

bool elf_has_32_bit_usdts(int fd)
{
	struct elf_file file = begin(fd);
	GElf_Shdr header;
	bool found = gelf_getclass(file.elf) == ELFCLASS32 &&
		     elf_find_section(&file, ".note.stapsdt", &header);

	elf_close(&file);
	return found;
}

int elf_check_process(pid_t pid, struct tracer_error *error)
{
	char ident[EI_NIDENT];

	if (read_text(ident, sizeof(ident), "/proc/%d/exe", proc_live_thread(pid)) <= EI_CLASS ||
	    memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_CLASS] != ELFCLASS32)
		return 0;
	error_set(error, ENOEXEC, "process %d runs a 32-bit program, which cannot be traced", pid);
	error_remedy(error, "use a 64-bit build of it");
	return -ENOEXEC;
}

/* Moves @section to the next one of @type, and returns its contents, or NULL after the last. */
static Elf_Data *next_section(const struct elf_file *file, Elf_Scn **section, uint32_t type,
			      GElf_Shdr *header)
{
	while ((*section = elf_nextscn(file->elf, *section))) {
		Elf_Data *data;

		if (!gelf_getshdr(*section, header) || header->sh_type != type)
			continue;
		data = elf_getdata(*section, NULL);
		if (data && data->d_buf)
			return data;
	}
	return NULL;
}

int elf_each_note(const struct elf_file *file, const char *owner,
		  int (*fn)(const struct elf_note *note, void *ctx), void *ctx)
{
	size_t owner_bytes = strlen(owner) + 1;
	Elf_Scn *section = NULL;
	GElf_Shdr section_header;
	Elf_Data *data;

	while ((data = next_section(file, &section, SHT_NOTE, &section_header))) {
		const char *notes = data->d_buf;
		size_t at = 0, name_at, body_at;
		GElf_Nhdr header;

		while ((at = gelf_getnote(data, at, &header, &name_at, &body_at))) {
			struct elf_note note = { header.n_type, notes + body_at, header.n_descsz,
						 section_header.sh_addr + body_at };
			int result;

			if (header.n_namesz != owner_bytes ||
			    memcmp(notes + name_at, owner, owner_bytes) != 0)
				continue;
			result = fn(&note, ctx);
			if (result)
				return result;
		}
	}
	return 0;
}

uint64_t elf_offset_of(const struct elf_file *file, uint64_t address, uint32_t flags)
{
	for (size_t i = 0; i < file->nr_segments; i++) {
		const GElf_Phdr *segment = &file->segments[i];

		if ((segment->p_flags & flags) == flags &&
		    address - segment->p_vaddr < segment->p_filesz)
			return address - segment->p_vaddr + segment->p_offset;
	}
	return 0;
}

bool elf_load_bias(const GElf_Phdr *segments, size_t nr_segments, uint64_t start, uint64_t offset,
		   uint64_t *bias)
{
	uint64_t page_mask = (uint64_t)getpagesize() - 1;

	for (const GElf_Phdr *segment = segments; segment < segments + nr_segments; segment++) {
		if (segment->p_flags & PF_X && offset >= (segment->p_offset & ~page_mask) &&
		    offset < segment->p_offset + segment->p_filesz) {
			*bias = start - (segment->p_vaddr - segment->p_offset + offset);
			return true;
		}
	}
	return false;
}

bool elf_uses_function(const struct elf_file *file, const char *const *names)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data = next_section(file, &section, SHT_DYNSYM, &header);

	/* A static PIE has a dynamic table with only the null symbol in it. */
	if (!data || header.sh_size <= sizeof(Elf64_Sym)) {
		section = NULL;
		data = next_section(file, &section, SHT_SYMTAB, &header);
	}
	for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);

		for (const char *const *wanted = names; name && *wanted; wanted++)
			if (!strcmp(name, *wanted))
				return true;
	}
	return false;
}

int elf_each_symbol(const struct elf_file *file,
		    int (*fn)(const char *name, const GElf_Sym *symbol, void *ctx), void *ctx)
{
	static const uint32_t types[] = { SHT_SYMTAB, SHT_DYNSYM };
	int result = 0;

	for (size_t table = 0; table < ARRAY_SIZE(types); table++) {
		Elf_Scn *section = NULL;
		GElf_Shdr header;
		GElf_Sym symbol;
		Elf_Data *data = next_section(file, &section, types[table], &header);

		for (int i = 1; !result && data && gelf_getsym(data, i, &symbol); i++) {
			const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);

			result = name ? fn(name, &symbol, ctx) : 0;
		}
	}
	return result;
}

void elf_each_dependency(const struct elf_file *file,
			 void (*fn)(int64_t tag, const char *text, void *ctx), void *ctx)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Dyn entry;
	Elf_Data *data = next_section(file, &section, SHT_DYNAMIC, &header);

	for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
		const char *text;

		if (entry.d_tag != DT_NEEDED && entry.d_tag != DT_RPATH &&
		    entry.d_tag != DT_RUNPATH)
			continue;
		text = elf_strptr(file->elf, header.sh_link, entry.d_un.d_val);
		if (text)
			fn(entry.d_tag, text, ctx);
	}
}

bool elf_find_section(const struct elf_file *file, const char *name, GElf_Shdr *found)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names))
		return false;
	while ((section = elf_nextscn(file->elf, section)) && gelf_getshdr(section, &header)) {
		const char *its_name = elf_strptr(file->elf, names, header.sh_name);

		if (its_name && !strcmp(its_name, name)) {
			*found = header;
			return true;
		}
	}
	return false;
}

uint64_t elf_section_address(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	return elf_find_section(file, name, &header) ? header.sh_addr : 0;
}
