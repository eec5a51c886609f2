// SPDX-License-Identifier: BSD-2-Clause
/*
 * Reading Go's tables, as its runtime/symtab.go lays them out. They are found through the runtime's
 * moduledata, since an external linker leaves a PIE's pclntab no section of its own, and nothing
 * else says where the trees of inlined calls are.
 */
#include "symbols/go_table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "abi/stream.h"
#include "base/util.h"

#define MAX_DATA_BYTES (16 * MIB)
#define MAX_RELOCATION_BYTES (256 * MIB)
#define MAX_VALUE_TABLE_BYTES (256 * KIB)
#define MAX_CANDIDATES 64
#define MAX_INLINED_CALLS (1 << 21)
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

#ifdef __x86_64__
#define RELATIVE_RELOCATION R_X86_64_RELATIVE
#define INSTRUCTION_UNIT 1
#else
#define RELATIVE_RELOCATION R_AARCH64_RELATIVE
#define INSTRUCTION_UNIT 4
#endif

/* What differs between versions. */
static const struct go_layout {
	uint32_t magic;
	size_t gofunc;	       /* its index in moduledata.rest */
	size_t function_bytes; /* a _func ends with its flags, a pad and its number of funcdata */
	size_t call_words;     /* of an inlinedCall */
	size_t call_name;      /* its index there; the parent's pc follows */
} layouts[] = {
	{ 0xfffffff0, 15, 40, 5, 3 }, /* 1.18 */
	{ 0xfffffff1, 17, 44, 4, 1 }, /* 1.20 */
};

struct go_slice {
	uint64_t address, size, capacity;
};

struct moduledata {
	uint64_t header;
	struct go_slice names, units, files, values, functions, index;
	uint64_t buckets, min_pc, max_pc, text;
	uint64_t rest[18];
};

struct pc_header {
	uint32_t magic;
	uint8_t pad[2], instruction_unit, pointer_bytes;
	uint64_t nr_functions, nr_files, text, names_offset;
};

struct index_entry {
	uint32_t start;
	uint32_t function;
};

/* How a _func starts. The tables of values are offsets, and 0 for none. */
struct function_head {
	uint32_t start, name, args, deferreturn, pcsp, pcfile, pcline, nr_pcdata, unit;
};

struct function {
	struct function_head head;
	uint8_t flags;
	uint32_t inline_index;
	uint32_t inline_tree;
};

/* Returns how many bytes it read. */
static size_t read_some(const struct go_table *table, const struct go_extent *extent, uint64_t at,
			void *into, size_t size)
{
	ssize_t got = pread(table->fd, into, min_u64(size, sub_or_zero(extent->size, at)),
			    (off_t)(extent->offset + at));

	return got < 0 ? 0 : (size_t)got;
}

static bool read_all(const struct go_table *table, const struct go_extent *extent, uint64_t at,
		     void *into, size_t size)
{
	return read_some(table, extent, at, into, size) == size;
}

/* UINT32_MAX, which is Go's own "none", if it cannot be read. */
static uint32_t read_u32(const struct go_table *table, const struct go_extent *extent, uint64_t at)
{
	uint32_t value;

	return read_all(table, extent, at, &value, sizeof(value)) ? value : UINT32_MAX;
}

/* An offset into the middle of a string gives none. */
static void read_string(const struct go_table *table, const struct go_extent *extent, uint32_t at,
			char text[GO_TEXT_BYTES])
{
	char raw[GO_TEXT_BYTES + 1] = "";

	read_some(table, extent, at - !!at, raw + !at, GO_TEXT_BYTES - !at);
	memcpy(text, raw + 1, GO_TEXT_BYTES);
	text[raw[0] ? 0 : strcspn(text, "\n")] = '\0';
}

/* What a table of values has held so far. */
struct values_seen {
	uint64_t code_bytes;
	int32_t highest;
};

/* A table is pairs of varints: a change of the value, zigzagged, and for how much code it holds. */
static int32_t walk_values(const struct go_table *table, uint32_t offset, uint64_t wanted,
			   struct values_seen *seen)
{
	uint32_t value = UINT32_MAX;
	uint64_t pc = 0, done = 0;
	uint8_t chunk[1024];

	*seen = (struct values_seen){ .highest = -1 };
	while (offset && done < MAX_VALUE_TABLE_BYTES) {
		size_t size = read_some(table, &table->values, offset + done, chunk, sizeof(chunk));
		struct bytes in = bytes_of(chunk, size);

		do {
			uint32_t change = (uint32_t)varint_get(&in);

			if (!change && pc)
				return -1;
			value += (change >> 1) ^ -(change & 1);
			pc += varint_get(&in) * INSTRUCTION_UNIT;
			if (in.bad)
				return -1;
			seen->code_bytes = pc;
			if ((int32_t)value > seen->highest)
				seen->highest = (int32_t)value;
			if (wanted < pc)
				return (int32_t)value;
		} while (bytes_left(&in) >= 2 * (size_t)VARINT_MAX_BYTES);
		done += size - bytes_left(&in);
	}
	return -1;
}

static int32_t value_at(const struct go_table *table, uint32_t offset, uint64_t wanted)
{
	struct values_seen seen;

	return walk_values(table, offset, wanted, &seen);
}

static struct values_seen all_values(const struct go_table *table, uint32_t offset)
{
	struct values_seen seen;

	walk_values(table, offset, UINT64_MAX, &seen);
	return seen;
}

static bool read_function(const struct go_table *table, uint64_t at, struct function *function)
{
	const struct go_extent *all = &table->functions;
	uint64_t pcdata = at + table->layout->function_bytes, funcdata;
	struct {
		uint8_t id, flags, pad, nr_funcdata;
	} tail;

	if (!read_all(table, all, at, &function->head, sizeof(function->head)) ||
	    !read_all(table, all, pcdata - sizeof(tail), &tail, sizeof(tail)))
		return false;
	funcdata = pcdata + 4ULL * function->head.nr_pcdata;
	function->flags = tail.flags;
	function->inline_index = function->head.nr_pcdata > PCDATA_INLINE_INDEX
					 ? read_u32(table, all, pcdata + 4ULL * PCDATA_INLINE_INDEX)
					 : 0;
	function->inline_tree =
		tail.nr_funcdata > FUNCDATA_INLINE_TREE
			? read_u32(table, all, funcdata + 4ULL * FUNCDATA_INLINE_TREE)
			: UINT32_MAX;
	return true;
}

static bool find_function(const struct go_table *table, uint64_t offset, struct function *function)
{
	uint64_t low = 0, high = table->nr_functions;
	struct index_entry pair[2];

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (!read_all(table, &table->functions, middle * sizeof(*pair), pair, sizeof(pair)))
			return false;
		if (offset < pair[0].start)
			high = middle;
		else if (offset >= pair[1].start)
			low = middle + 1;
		else
			return read_function(table, pair->function, function) &&
			       function->head.start == pair->start;
	}
	return false;
}

static void read_source(const struct go_table *table, const struct function *function,
			uint32_t name, uint64_t pc, struct go_source *source)
{
	int32_t file = value_at(table, function->head.pcfile, pc);
	int32_t line = value_at(table, function->head.pcline, pc);
	uint64_t slot = (uint64_t)function->head.unit + (uint32_t)file;

	read_string(table, &table->names, name, source->function);
	read_string(table, &table->files, read_u32(table, &table->units, 4 * slot), source->file);
	if (file < 0)
		source->file[0] = '\0';
	source->line = line > 0 && source->file[0] ? (uint32_t)line : 0;
}

/* Each inlined call gives an instruction that stands for its call site. A parent comes earlier. */
static bool read_sources(const struct go_table *table, const struct function *function, uint64_t pc,
			 struct go_place *place)
{
	const struct go_layout *layout = table->layout;
	int32_t index, child = INT32_MAX;

	for (; (index = value_at(table, function->inline_index, pc)) >= 0; child = index) {
		uint64_t word = (uint64_t)index * layout->call_words + layout->call_name;
		struct go_source *source = &place->sources[place->nr_sources];
		struct {
			uint32_t name, parent_pc;
		} call;

		if (index >= child || place->nr_sources == GO_MAX_INLINED ||
		    !read_all(table, &table->function_data, function->inline_tree + 4 * word, &call,
			      sizeof(call)))
			return false;
		read_source(table, function, call.name, pc, source);
		if (!source->function[0] || !source->line)
			return false;
		place->nr_sources++;
		pc = call.parent_pc;
	}
	read_source(table, function, function->head.name, pc, &place->sources[place->nr_sources]);
	return place->sources[place->nr_sources++].line;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_place *place)
{
	struct function function;
	uint64_t pc;

	if (address < table->text || address >= table->text_end ||
	    !find_function(table, address - table->text, &function))
		return false;
	pc = address - table->text - function.head.start;
	place->flags = function.flags;
	place->frame_bytes = value_at(table, function.head.pcsp, pc);
	place->nr_sources = 0;
	/* Past the end of this table is padding, or C that the linker put between Go's functions.
	 */
	if (place->frame_bytes < 0)
		return false;
	if (!read_sources(table, &function, pc, place)) {
		place->nr_sources = 1;
		place->sources[0] = (struct go_source){ 0 };
		read_string(table, &table->names, function.head.name, place->sources[0].function);
	}
	return place->sources[place->nr_sources - 1].function[0];
}

static bool function_by_index(const struct go_table *table, uint64_t index,
			      struct function *function)
{
	struct index_entry entry;

	return index < table->nr_functions &&
	       read_all(table, &table->functions, index * sizeof(entry), &entry, sizeof(entry)) &&
	       read_function(table, entry.function, function) &&
	       function->head.start == entry.start;
}

int go_table_each_function(const struct go_table *table,
			   int (*fn)(const struct go_function *function, void *ctx), void *ctx)
{
	struct function function;
	int result = 0;

	for (uint64_t i = 0; !result && function_by_index(table, i, &function); i++) {
		struct go_function public = {
			.start = table->text + function.head.start,
			.size = all_values(table, function.head.pcsp).code_bytes,
			.flags = function.flags
		};

		read_string(table, &table->names, function.head.name, public.name);
		result = public.size && public.name[0] ? fn(&public, ctx) : 0;
	}
	return result;
}

int go_table_each_inlined(const struct go_table *table, int (*fn)(const char *name, void *ctx),
			  void *ctx)
{
	const struct go_layout *layout = table->layout;
	uint64_t room = MAX_INLINED_CALLS;
	struct function function;
	int result = 0;

	for (uint64_t i = 0; !result && function_by_index(table, i, &function); i++) {
		int64_t last = all_values(table, function.inline_index).highest;

		for (uint64_t call = 0; !result && (int64_t)call <= last && room; call++, room--) {
			uint64_t word = call * layout->call_words + layout->call_name;
			char name[GO_TEXT_BYTES];

			read_string(table, &table->names,
				    read_u32(table, &table->function_data,
					     function.inline_tree + 4 * word),
				    name);
			if (!name[0])
				break;
			result = fn(name, ctx);
		}
	}
	return result;
}

/* From @address to the end of its segment. */
static struct go_extent extent_at(const struct elf_file *file, uint64_t address, uint64_t size)
{
	for (size_t i = 0; i < file->nr_segments; i++) {
		const GElf_Phdr *segment = &file->segments[i];
		uint64_t at = address - segment->p_vaddr;

		if (at < segment->p_filesz)
			return (struct go_extent){ segment->p_offset + at,
						   min_u64(size, segment->p_filesz - at) };
	}
	return (struct go_extent){ 0 };
}

static bool looks_like_module(const struct moduledata *module)
{
	return module->header && module->names.address - module->header < 4 * KIB &&
	       module->names.size && module->names.size == module->names.capacity &&
	       module->functions.address == module->index.address && module->text &&
	       module->text <= module->min_pc && module->min_pc < module->max_pc;
}

static bool use_module(struct go_table *table, const struct elf_file *file,
		       const struct moduledata *module)
{
	struct go_extent start = extent_at(file, module->header, sizeof(struct pc_header));
	struct pc_header header;

	if (!read_all(table, &start, 0, &header, sizeof(header)) ||
	    header.instruction_unit != INSTRUCTION_UNIT || header.pointer_bytes != 8 ||
	    module->header + header.names_offset != module->names.address)
		return false;
	table->layout = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
		if (layouts[i].magic == header.magic)
			table->layout = &layouts[i];
	if (!table->layout)
		return false;
	table->text = module->text;
	table->text_end = module->max_pc;
	table->nr_functions = header.nr_functions;
	table->names = extent_at(file, module->names.address, module->names.size);
	table->units = extent_at(file, module->units.address, 4 * module->units.size);
	table->files = extent_at(file, module->files.address, module->files.size);
	table->values = extent_at(file, module->values.address, module->values.size);
	table->functions = extent_at(file, module->functions.address, module->functions.size);
	table->function_data = extent_at(file, module->rest[table->layout->gofunc], UINT32_MAX);
	/* Not so if the linker moved the sections of a huge program apart. */
	return read_u32(table, &table->functions,
			header.nr_functions * sizeof(struct index_entry)) ==
	       table->text_end - table->text;
}

/* A PIE's pointers may be only in its relocations. */
static void relocate(const struct go_table *table, const struct elf_file *file,
		     const GElf_Shdr *section, uint64_t *words)
{
	struct go_extent all;
	Elf64_Rela chunk[512];
	GElf_Shdr header;
	size_t size;

	if (!elf_find_section(file, ".rela.dyn", &header) &&
	    !elf_find_section(file, ".rela", &header))
		return;
	all = (struct go_extent){ header.sh_offset, min_u64(header.sh_size, MAX_RELOCATION_BYTES) };
	for (uint64_t at = 0; (size = read_some(table, &all, at, chunk, sizeof(chunk))); at += size)
		for (size_t i = 0; i < size / sizeof(*chunk); i++) {
			uint64_t word = (chunk[i].r_offset - section->sh_addr) / 8;

			if (chunk[i].r_info == RELATIVE_RELOCATION && word < section->sh_size / 8)
				words[word] = (uint64_t)chunk[i].r_addend;
		}
}

static bool find_module(struct go_table *table, const struct elf_file *file,
			const GElf_Shdr *section)
{
	struct go_extent data = { section->sh_offset, section->sh_size };
	uint64_t *words = malloc(data.size + 1);
	size_t nr_tried = 0;
	bool found = false;

	if (!words || !read_all(table, &data, 0, words, data.size))
		goto out;
	relocate(table, file, section, words);
	for (size_t i = 0; !found && 8 * i + sizeof(struct moduledata) <= data.size; i++) {
		const struct moduledata *module = (const void *)&words[i];

		found = looks_like_module(module) && nr_tried++ < MAX_CANDIDATES &&
			use_module(table, file, module);
	}
out:
	free(words);
	return found;
}

int go_table_open(struct go_table *table, const struct elf_file *file)
{
	GElf_Shdr section;

	*table = (struct go_table){ .fd = -1 };
	/* It has a section of its own from 1.26. */
	if (!elf_find_section(file, ".go.module", &section) &&
	    !elf_find_section(file, ".noptrdata", &section))
		return -ENOENT;
	section.sh_size = min_u64(section.sh_size, MAX_DATA_BYTES);
	table->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	if (find_module(table, file, &section))
		return 0;
	go_table_close(table);
	return -ENOEXEC;
}

void go_table_close(struct go_table *table)
{
	if (table->fd >= 0)
		close(table->fd);
	*table = (struct go_table){ .fd = -1 };
}
