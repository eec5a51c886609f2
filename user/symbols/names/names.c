// SPDX-License-Identifier: BSD-2-Clause
/* Choosing among a binary's sources of names, and a cache of what DWARF has said. */
#include "symbols/names/names.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"

#define MAX_FILE_BYTES 512
#define MAX_SOURCE_BYTES (2 * MIB)
#define ENTRY_OVERHEAD_BYTES 64

static bool has_section(const struct elf_file *file, const char *name)
{
	GElf_Shdr section;

	return file && file->elf && elf_find_section(file, name, &section);
}

static void open_debug_file(struct names *names, int fd)
{
	names->debug_fd = fd;
	if (fd >= 0)
		elf_open(&names->debug_file, fd);
}

void names_open(struct names *names, const struct debug_search *search,
		const struct tracer_binary *binary, const struct elf_file *own)
{
	bool has_symbols = has_section(own, ".symtab");

	*names = (struct names){ .debug_fd = -1, .info_fd = -1 };
	if (has_section(own, ".debug_info"))
		names->info_fd = own->fd;
	if (!has_symbols || names->info_fd < 0)
		open_debug_file(names, debug_file_open(search, binary, own));
	if (has_section(&names->debug_file, ".debug_info"))
		names->info_fd = names->debug_fd;
	if (own && !has_symbols && names->debug_fd < 0) {
		open_debug_file(names, debug_file_unpack(own));
		/* That file is in memory. */
		if (names->debug_fd >= 0)
			names->symbol_bytes = (size_t)lseek(names->debug_fd, 0, SEEK_END);
	}
	if (own)
		symbols_read(&names->own_symbols, own);
	if (!has_symbols && names->debug_file.elf)
		symbols_read(&names->debug_symbols, &names->debug_file);
	names->symbol_bytes +=
		symbols_bytes(&names->own_symbols) + symbols_bytes(&names->debug_symbols);
}

static void forget_sources(struct names *names)
{
	map_for_each(&names->sources, slot)
		free(slot->value);
	map_release(&names->sources);
	names->source_bytes = 0;
}

void names_close(struct names *names)
{
	forget_sources(names);
	debug_info_free(names->info);
	symbols_release(&names->own_symbols);
	symbols_release(&names->debug_symbols);
	elf_close(&names->debug_file);
	if (names->debug_fd >= 0)
		close(names->debug_fd);
}

uint64_t names_function(const struct names *names, uint64_t address, char name[SYMBOL_MAX_BYTES])
{
	return symbols_find(&names->own_symbols, address, name)
		       ?: symbols_find(&names->debug_symbols, address, name);
}

/* Of a long path, the end says the most. */
static const char *shorten(const char *file)
{
	return file ? file + sub_or_zero(strlen(file), MAX_FILE_BYTES) : NULL;
}

static struct sources *sources_new(const struct source_frame *found, size_t count, size_t *bytes)
{
	char texts[MAX_SOURCE_FRAMES][SYMBOL_MAX_BYTES], *out;
	struct sources *sources;

	*bytes = sizeof(*sources) + count * sizeof(*found);
	for (size_t i = 0; i < count; i++) {
		demangle(found[i].function ?: "", texts[i]);
		texts[i][strcspn(texts[i], "\n")] = '\0';
		*bytes += strlen(texts[i]) + 1;
	}
	sources = malloc(*bytes);
	if (!sources)
		return NULL;
	sources->count = count;
	out = (char *)(sources->frames + count);
	for (size_t i = 0; i < count; i++) {
		sources->frames[i] = (struct source_frame){ *texts[i] ? out : NULL,
							    shorten(found[i].file), found[i].line };
		out = stpcpy(out, texts[i]) + 1;
	}
	return sources;
}

static struct sources *read_sources(struct names *names, uint64_t address)
{
	struct source_frame found[MAX_SOURCE_FRAMES];
	size_t count = debug_info_find(names->info, address, found), bytes;
	struct sources *sources = sources_new(found, count, &bytes);

	if (names->source_bytes > MAX_SOURCE_BYTES)
		forget_sources(names);
	if (!sources || map_put(&names->sources, address, sources)) {
		free(sources);
		return NULL;
	}
	names->source_bytes += bytes + ENTRY_OVERHEAD_BYTES;
	return sources;
}

const struct sources *names_sources(struct names *names, const struct debug_search *search,
				    size_t *room_bytes, uint64_t address)
{
	const struct sources *sources;

	if (names->info_fd >= 0)
		names->info = debug_info_open(names->info_fd, search, room_bytes);
	names->info_fd = -1;
	if (!names->info)
		return NULL;
	sources = map_get(&names->sources, address) ?: read_sources(names, address);
	return sources && sources->count ? sources : NULL;
}

struct tracer_frame sources_frame(const struct sources *sources, size_t index,
				  const struct tracer_frame *frame)
{
	const struct source_frame *source = &sources->frames[index];
	bool inlined = index + 1 < sources->count;
	struct tracer_frame result = *frame;

	result.flags |= inlined ? TRACER_FRAME_INLINED : 0;
	/* A symbol is there with or without debug information, so that recordings compare. */
	result.name = inlined ? source->function : frame->name ?: source->function;
	result.file = source->file;
	result.line = source->line;
	if (result.name) {
		result.address += result.offset;
		result.offset = 0;
	}
	return result;
}
