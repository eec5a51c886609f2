// SPDX-License-Identifier: BSD-2-Clause
/* Looking up functions. libelf would hold a large program's whole symbol table and its names. */
#include "symbols/symbols.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/search.h"
#include "base/util.h"

#define MAX_FUNCTIONS (512 * 1024UL)
#define MAX_ENTRIES (8 * MAX_FUNCTIONS)
#define MAX_ALIASES 16
#define MAX_MANGLED_BYTES 1024

struct symbol {
	uint64_t start;
	uint32_t size;
	uint32_t name;
};

static int by_start(const void *a, const void *b)
{
	const struct symbol *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

/* Returns whether some are static. */
static bool take_functions(struct symbols *symbols, const Elf64_Sym *entries, size_t count)
{
	bool has_static = false;

	for (const Elf64_Sym *entry = entries; entry < entries + count; entry++) {
		if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || entry->st_shndx == SHN_UNDEF ||
		    !entry->st_size || entry->st_size > UINT32_MAX ||
		    symbols->size >= MAX_FUNCTIONS)
			continue;
		symbols->items[symbols->size++] =
			(struct symbol){ entry->st_value, (uint32_t)entry->st_size,
					 entry->st_name };
		has_static |= ELF64_ST_BIND(entry->st_info) == STB_LOCAL;
	}
	return has_static;
}

void symbols_read(struct symbols *symbols, const struct elf_file *file)
{
	Elf64_Sym entries[512];
	GElf_Shdr table, names;
	bool has_static = false;
	size_t count, done;

	if ((!elf_find_section(file, ".symtab", &table) &&
	     !elf_find_section(file, ".dynsym", &table)) ||
	    !gelf_getshdr(elf_getscn(file->elf, table.sh_link), &names))
		return;
	count = min_u64(table.sh_size / sizeof(*entries), MAX_ENTRIES);
	symbols->fd = file->fd;
	symbols->names_offset = names.sh_offset;
	symbols->items = malloc((min_u64(count, MAX_FUNCTIONS) + 1) * sizeof(*symbols->items));
	if (!symbols->items)
		return;
	for (done = 0; done < count; done += ARRAY_SIZE(entries)) {
		size_t wanted = min_u64(count - done, ARRAY_SIZE(entries));

		if (pread(file->fd, entries, wanted * sizeof(*entries),
			  (off_t)(table.sh_offset + done * sizeof(*entries))) !=
		    (ssize_t)(wanted * sizeof(*entries)))
			break;
		has_static |= take_functions(symbols, entries, wanted);
	}
	symbols->is_whole = has_static && done >= table.sh_size / sizeof(*entries) &&
			    symbols->size < MAX_FUNCTIONS;
	qsort(symbols->items, symbols->size, sizeof(*symbols->items), by_start);
}

size_t symbols_bytes(const struct symbols *symbols)
{
	return symbols->size * sizeof(*symbols->items);
}

void symbols_release(struct symbols *symbols)
{
	free(symbols->items);
	*symbols = (struct symbols){ 0 };
}

size_t symbol_obscurity(const char *name)
{
	return *name ? strspn(name, "_") * MAX_MANGLED_BYTES + strlen(name) : SIZE_MAX;
}

uint64_t symbols_find(const struct symbols *symbols, uint64_t address, char name[SYMBOL_MAX_BYTES])
{
	char best[MAX_MANGLED_BYTES] = "", alias[MAX_MANGLED_BYTES];
	size_t low = partition_point(symbols->size, at, symbols->items[at].start <= address);

	for (size_t i = 1; i <= low && i <= MAX_ALIASES; i++) {
		const struct symbol *symbol = &symbols->items[low - i];
		ssize_t got;

		if (symbol->start != symbols->items[low - 1].start)
			break;
		if (address - symbol->start >= symbol->size)
			continue;
		got = pread(symbols->fd, alias, sizeof(alias) - 1,
			    (off_t)(symbols->names_offset + symbol->name));
		alias[got > 0 ? got : 0] = '\0';
		if (symbol_obscurity(alias) < symbol_obscurity(best))
			memcpy(best, alias, sizeof(best));
	}
	if (!*best)
		return 0;
	demangle(best, name);
	return symbols->items[low - 1].start;
}
