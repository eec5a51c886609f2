// SPDX-License-Identifier: BSD-2-Clause
/* Reading stapsdt notes, and the symbols that their arguments name. */
#include "target/usdt.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/object.h"
#include "base/array.h"
#include "base/util.h"
#include "target/sites.h"

#define NOTE_STAPSDT 3
#define MAX_LABEL_BYTES 255
#define MAX_ARGUMENTS_BYTES 4096

/* The provider, the name and the arguments follow, each with a NUL. */
struct stapsdt_note {
	uint64_t probe;
	uint64_t base;
	uint64_t semaphore;
};

struct symbol {
	uint64_t value;
	bool thread_local;
	bool ambiguous; /* statics of two source files may share a name */
};

struct reading {
	struct file_usdts *usdts;
	const struct elf_file *file;
	unsigned int machine;
	uint64_t base; /* of .stapsdt.base, or 0 */
	/* Few files need these, so they are read at the first use. */
	bool has_symbols;
	struct intern_set names;
	struct symbol *symbols; /* by the name's id */
	size_t symbols_capacity;
};

static int add_symbol(const char *name, const GElf_Sym *entry, void *ctx)
{
	struct reading *reading = ctx;
	size_t known = reading->names.size, size = strnlen(name, MAX_ARGUMENTS_BYTES);
	int type = GELF_ST_TYPE(entry->st_info);
	const struct interned *interned;

	if (entry->st_shndx == SHN_UNDEF || type == STT_FILE || type == STT_SECTION)
		return 0;
	if (array_reserve(reading->symbols, reading->symbols_capacity, known + 1))
		return -ENOMEM;
	interned = intern_add(&reading->names, name, size);
	if (!interned)
		return -ENOMEM;
	if (interned->id == known)
		reading->symbols[known] =
			(struct symbol){ entry->st_value, type == STT_TLS, false };
	else if (reading->symbols[interned->id].value != entry->st_value)
		reading->symbols[interned->id].ambiguous = true;
	return 0;
}

/* On x86-64 an executable's thread-local block ends at the thread pointer. */
static bool from_thread_pointer(const struct elf_file *file, uint64_t *value)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_TLS)
			continue;
		*value -= segment.p_memsz + (-(segment.p_vaddr + segment.p_memsz) &
					     (max_u64(segment.p_align, 1) - 1));
		return true;
	}
	return false;
}

static bool find_symbol(const char *name, size_t size, bool thread_local, uint64_t *value,
			void *ctx)
{
	struct reading *reading = ctx;
	const struct interned *interned;
	const struct symbol *symbol;

	if (!reading->has_symbols && elf_each_symbol(reading->file, add_symbol, reading))
		intern_release(&reading->names);
	reading->has_symbols = true;
	interned = intern_find(&reading->names, name, size);
	symbol = interned ? &reading->symbols[interned->id] : NULL;
	if (!symbol || symbol->ambiguous || symbol->thread_local != thread_local)
		return false;
	*value = symbol->value;
	return !thread_local || from_thread_pointer(reading->file, value);
}

/* The notes of code that the linker dropped stay, and a breakpoint there would wreck other code. */
static bool is_nop(const struct reading *reading, uint64_t offset)
{
	uint8_t code[4] = { 0 };

	if (!offset || pread(reading->file->fd, code, sizeof(code), (off_t)offset) < 1)
		return false;
	if (reading->machine == EM_AARCH64)
		return !memcmp(code, "\x1f\x20\x03\xd5", 4);
	return reading->machine == EM_X86_64 && (code[0] == 0x90 || !memcmp(code, "\x0f\x1f", 2));
}

/* Takes a string off the front of the note, or NULL if it does not end there or is too long. */
static const char *take_string(const char **at, const char *end, size_t limit)
{
	const char *text = *at, *nul = memchr(text, 0, min_u64((size_t)(end - text), limit));

	*at = nul ? nul + 1 : end;
	return nul ? text : NULL;
}

static void parse_arguments(struct reading *reading, struct usdt_site *site, uint64_t address)
{
	struct usdt_place place = { reading->machine, address, find_symbol, reading };
	const char *text = site->arguments;

	for (size_t size; site->nr_args < USDT_MAX_ARGS && (size = usdt_arg_next(&text));
	     text += size)
		usdt_arg_parse(&site->args[site->nr_args++], text, size, &place);
}

static int add_site(struct file_usdts *usdts, struct usdt_site *site, const char *provider)
{
	const struct interned *label, *arguments;
	char text[2 * MAX_LABEL_BYTES + 1];

	if (usdts->nr_sites == FILE_MAX_PROBES)
		return -E2BIG;
	snprintf(text, sizeof(text), "%s:%s", provider, site->name);
	label = intern_add(&usdts->strings, text, strlen(text));
	arguments = intern_add(&usdts->strings, site->arguments, strlen(site->arguments));
	if (!label || !arguments ||
	    array_reserve(usdts->sites, usdts->capacity, usdts->nr_sites + 1))
		return -ENOMEM;
	site->label = label->text;
	site->name = label->text + strlen(provider) + 1;
	site->arguments = arguments->text;
	usdts->sites[usdts->nr_sites++] = *site;
	return 0;
}

static bool is_relro(const struct elf_file *file, uint64_t address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
		if (segment.p_type == PT_GNU_RELRO)
			return address - segment.p_vaddr < segment.p_memsz;
	return false;
}

static void place_semaphore(const struct elf_file *file, uint64_t address, struct usdt_site *site)
{
	uint64_t offset = elf_offset_of(file, address, PF_W), page_bytes = (uint64_t)getpagesize();

	if (!offset || offset % sizeof(uint16_t) || offset > UINT32_MAX)
		site->semaphore = SEMAPHORE_UNREACHABLE;
	for (size_t i = 0; i < file->nr_segments && site->semaphore != SEMAPHORE_UNREACHABLE; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		uint64_t last = segment->p_offset + segment->p_filesz - 1;

		if (segment->p_flags & PF_W && last < offset &&
		    last / page_bytes == offset / page_bytes)
			site->semaphore = is_relro(file, segment->p_vaddr + segment->p_filesz - 1)
						  ? SEMAPHORE_BEHIND_RELRO
						  : SEMAPHORE_UNREACHABLE;
	}
	site->semaphore_offset = site->semaphore == SEMAPHORE_UNREACHABLE ? 0 : offset;
}

static int read_note(const struct elf_note *note, void *ctx)
{
	const char *at = note->data, *end = at + note->size, *provider;
	struct reading *reading = ctx;
	struct usdt_site site = { 0 };
	struct stapsdt_note head;
	uint64_t moved;

	if (note->type != NOTE_STAPSDT || note->size < sizeof(head))
		return 0;
	memcpy(&head, at, sizeof(head));
	at += sizeof(head);
	provider = take_string(&at, end, MAX_LABEL_BYTES);
	site.name = take_string(&at, end, MAX_LABEL_BYTES);
	site.arguments = take_string(&at, end, MAX_ARGUMENTS_BYTES);
	if (!provider || !site.name || !site.arguments || !strcmp(provider, NOTE_OWNER))
		return 0;
	/*
	 * Tools that rewrite a linked file, as prelink does, move its sections but not its notes.
	 */
	moved = reading->base && head.base ? reading->base - head.base : 0;
	site.offset = elf_offset_of(reading->file, head.probe + moved, PF_X);
	if (head.semaphore)
		place_semaphore(reading->file, head.semaphore + moved, &site);
	if (!is_nop(reading, site.offset))
		return 0;
	parse_arguments(reading, &site, head.probe + moved);
	return add_site(reading->usdts, &site, provider);
}

static int by_label(const void *left, const void *right)
{
	const struct usdt_site *a = left, *b = right;

	return strcmp(a->label, b->label) ?: (a->offset > b->offset) - (a->offset < b->offset);
}

/* A linker may point the notes of a discarded copy of a function at the copy that it kept. */
static void drop_repeats(struct file_usdts *usdts)
{
	size_t kept = 1;

	if (!usdts->nr_sites)
		return;
	qsort(usdts->sites, usdts->nr_sites, sizeof(*usdts->sites), by_label);
	for (size_t i = 1; i < usdts->nr_sites; i++)
		if (by_label(&usdts->sites[i], &usdts->sites[kept - 1]))
			usdts->sites[kept++] = usdts->sites[i];
	usdts->nr_sites = kept;
}

int file_usdts_read(struct file_usdts *usdts, const struct elf_file *file)
{
	struct reading reading = { .usdts = usdts, .file = file };
	GElf_Ehdr header;
	int err;

	*usdts = (struct file_usdts){ 0 };
	reading.machine = gelf_getehdr(file->elf, &header) ? header.e_machine : EM_NONE;
	reading.base = elf_section_address(file, ".stapsdt.base");
	err = elf_each_note(file, "stapsdt", read_note, &reading);
	if (err)
		file_usdts_release(usdts);
	drop_repeats(usdts);
	intern_release(&reading.names);
	free(reading.symbols);
	return err;
}

void file_usdts_release(struct file_usdts *usdts)
{
	free(usdts->sites);
	intern_release(&usdts->strings);
	*usdts = (struct file_usdts){ 0 };
}

size_t usdt_nr_sites(const struct file_usdts *usdts, const struct usdt_site *first)
{
	const struct usdt_site *site = first;

	while (site < usdts->sites + usdts->nr_sites && site->label == first->label)
		site++;
	return (size_t)(site - first);
}
