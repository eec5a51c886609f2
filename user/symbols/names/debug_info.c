// SPDX-License-Identifier: BSD-2-Clause
/*
 * libdw's own searches need .debug_aranges, which clang leaves out, and go through a whole unit for
 * each address. So this indexes the units, and a unit's functions when it is first wanted.
 */
#include "symbols/names/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/map.h"
#include "base/search.h"
#include "base/util.h"
#include "symbols/names/dwarf_file.h"

#define MAX_DEPTH 64
#define MAX_STEPS (1 << 22) /* through entries and ranges, for one address or one index */
/* About what libdw keeps. It needs three times as much for lines while it reads them. */
#define UNIT_BYTES 1024
#define LINE_BYTES 64
/* Each byte of a unit's line program can be a line. */
#define MAX_LINE_PROGRAM_BYTES (384 * KIB)

struct code_range {
	uint64_t start;
	uint64_t end;
	Dwarf_Off die;
};

struct code_index {
	struct code_range *items;
	size_t size;
	size_t capacity;
};

struct unit {
	struct code_index functions;
	bool has_lines;
};

struct debug_info {
	struct dwarf_file main;
	struct dwarf_file shared; /* by dwz */
	struct code_index unit_ranges;
	struct map units; /* by offset */
	size_t *room_bytes;
	size_t bytes;
	size_t steps;
};

static bool spend(struct debug_info *info, size_t bytes)
{
	if (bytes > *info->room_bytes)
		return false;
	*info->room_bytes -= bytes;
	info->bytes += bytes;
	return true;
}

static bool step(struct debug_info *info)
{
	return info->steps++ < MAX_STEPS;
}

static void index_add(struct debug_info *info, struct code_index *index, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; step(info) && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		/* A linker leaves the functions that it dropped at 0. */
		if (start && start < end && spend(info, 2 * sizeof(*index->items)) &&
		    !array_reserve(index->items, index->capacity, index->size + 1))
			index->items[index->size++] =
				(struct code_range){ start, end, dwarf_dieoffset(die) };
}

static int by_start(const void *a, const void *b)
{
	const struct code_range *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

static void index_sort(struct code_index *index)
{
	if (index->size)
		qsort(index->items, index->size, sizeof(*index->items), by_start);
}

static bool index_find(const struct debug_info *info, const struct code_index *index,
		       uint64_t address, Dwarf_Die *die)
{
	size_t low = partition_point(index->size, at, index->items[at].start <= address);

	return low && address < index->items[low - 1].end &&
	       dwarf_offdie(info->main.dwarf, index->items[low - 1].die, die);
}

/* libdw keeps every unit that it passes. Returns false unless there is room for them all. */
static bool index_units(struct debug_info *info, Dwarf *dwarf, struct code_index *index)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;

	/* For a skeleton, it would open the split unit's file by a path of the target's choice. */
	while (!dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL)) {
		if (!spend(info, UNIT_BYTES))
			return false;
		if (index && type == DW_UT_compile)
			index_add(info, index, &die);
	}
	return true;
}

static bool open_file(struct debug_info *info, struct dwarf_file *file, int fd)
{
	return dwarf_file_open(file, fd, *info->room_bytes) && spend(info, file->bytes);
}

/* Unless it is given this file, libdw opens and maps whatever the link leads to. */
static bool open_shared(struct debug_info *info, const struct debug_search *search)
{
	struct tracer_binary link;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->main.dwarf, &link.path, &id);
	bool opened;
	int fd;

	if (size <= 0 || size > MAX_BUILD_ID_BYTES)
		return !size;
	link.build_id = id;
	link.build_id_bytes = (uint32_t)size;
	fd = debug_file_open(search, &link, NULL);
	if (fd < 0)
		return false;
	opened = open_file(info, &info->shared, fd);
	close(fd);
	if (!opened || dwelf_dwarf_gnu_debugaltlink(info->shared.dwarf, &link.path, &id))
		return false;
	dwarf_setalt(info->main.dwarf, info->shared.dwarf);
	return index_units(info, info->shared.dwarf, NULL);
}

struct debug_info *debug_info_open(int fd, const struct debug_search *search, size_t *room_bytes)
{
	struct debug_info *info = calloc(1, sizeof(*info));

	if (!info)
		return NULL;
	info->room_bytes = room_bytes;
	if (!open_file(info, &info->main, fd) || !open_shared(info, search) ||
	    !index_units(info, info->main.dwarf, &info->unit_ranges)) {
		debug_info_free(info);
		return NULL;
	}
	index_sort(&info->unit_ranges);
	return info;
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	map_for_each(&info->units, slot) {
		free(((struct unit *)slot->value)->functions.items);
		free(slot->value);
	}
	map_release(&info->units);
	free(info->unit_ranges.items);
	dwarf_file_close(&info->main);
	dwarf_file_close(&info->shared);
	*info->room_bytes += info->bytes;
	free(info);
}

/* Moves on to the next entry of a unit, depth first. Returns its depth, or 0 after the last. */
static size_t next_entry(Dwarf_Die path[MAX_DEPTH], size_t depth)
{
	if (depth < MAX_DEPTH && !dwarf_child(&path[depth - 1], &path[depth]))
		return depth + 1;
	while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]))
		depth--;
	return depth;
}

static void index_functions(struct debug_info *info, struct code_index *index, Dwarf_Die *unit)
{
	Dwarf_Die path[MAX_DEPTH];

	for (size_t depth = !dwarf_child(unit, path); depth && step(info);
	     depth = next_entry(path, depth))
		if (dwarf_tag(&path[depth - 1]) == DW_TAG_subprogram)
			index_add(info, index, &path[depth - 1]);
	index_sort(index);
}

/* 0 if it has none. */
static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

static bool read_lines(struct debug_info *info, Dwarf_Die *unit)
{
	const Elf_Data *section = info->main.lines;
	Dwarf_Word offset = number_of(unit, DW_AT_stmt_list);
	Dwarf_Lines *lines;
	uint32_t length;
	size_t count;

	if (!section || section->d_size < sizeof(length) ||
	    offset > section->d_size - sizeof(length))
		return false;
	memcpy(&length, (const char *)section->d_buf + offset, sizeof(length));
	if (length > MAX_LINE_PROGRAM_BYTES || length > *info->room_bytes / LINE_BYTES ||
	    dwarf_getsrclines(unit, &lines, &count))
		return false;
	return spend(info, count * LINE_BYTES + length);
}

static const struct unit *unit_of(struct debug_info *info, Dwarf_Die *die)
{
	struct unit *unit = map_get(&info->units, dwarf_dieoffset(die));

	if (unit)
		return unit;
	unit = calloc(1, sizeof(*unit));
	if (!unit || map_put(&info->units, dwarf_dieoffset(die), unit)) {
		free(unit);
		return NULL;
	}
	/* Its abbreviations. */
	if (spend(info, 8 * UNIT_BYTES)) {
		index_functions(info, &unit->functions, die);
		unit->has_lines = read_lines(info, die);
	}
	return unit;
}

/* Moves @scope to its child that holds @address, if it has one. */
static bool enter_scope(struct debug_info *info, Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die child;

	for (int end = dwarf_child(scope, &child); !end && step(info);
	     end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
		    dwarf_haspc(&child, address) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

/* C's linkage names are libc's hidden aliases, and no better than its plain ones. */
static const char *name_of(Dwarf_Die *die)
{
	Dwarf_Attribute room;
	const char *linkage =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &room));

	if (linkage && (!strncmp(linkage, "_Z", 2) || !strncmp(linkage, "_R", 2)))
		return linkage;
	return dwarf_diename(die);
}

static void set_call_site(struct source_frame *caller, Dwarf_Die *inlined, Dwarf_Die *unit)
{
	Dwarf_Files *files;

	if (!dwarf_hasattr(inlined, DW_AT_call_file) || dwarf_getsrcfiles(unit, &files, NULL))
		return;
	caller->file = dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
	caller->line = caller->file ? (uint32_t)number_of(inlined, DW_AT_call_line) : 0;
}

static void set_line(struct source_frame *frame, Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number;

	frame->file = dwarf_linesrc(line, NULL, NULL);
	frame->line = frame->file && !dwarf_lineno(line, &number) ? (uint32_t)number : 0;
}

size_t debug_info_find(struct debug_info *info, uint64_t address,
		       struct source_frame frames[MAX_SOURCE_FRAMES])
{
	struct source_frame *end = frames + MAX_SOURCE_FRAMES, *frame = end - 1;
	const struct unit *unit;
	Dwarf_Die unit_die, scope;
	bool too_deep = false;

	info->steps = 0;
	unit = index_find(info, &info->unit_ranges, address, &unit_die) ? unit_of(info, &unit_die)
									: NULL;
	if (!unit || !index_find(info, &unit->functions, address, &scope))
		return 0;
	*frame = (struct source_frame){ .function = name_of(&scope) };
	while (!too_deep && enter_scope(info, &scope, address)) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		if (unit->has_lines)
			set_call_site(frame, &scope, &unit_die);
		too_deep = frame == frames;
		if (!too_deep)
			*--frame = (struct source_frame){ .function = name_of(&scope) };
	}
	if (unit->has_lines && !too_deep)
		set_line(frame, &unit_die, address);
	memmove(frames, frame, (size_t)(end - frame) * sizeof(*frame));
	return (size_t)(end - frame);
}

int debug_info_each_inlined(struct debug_info *info, int (*fn)(const char *function, void *ctx),
			    void *ctx)
{
	Dwarf_Die path[MAX_DEPTH], unit_die;
	Dwarf_CU *unit = NULL;
	int result = 0;

	info->steps = 0;
	while (!result &&
	       !dwarf_get_units(info->main.dwarf, unit, &unit, NULL, NULL, &unit_die, NULL)) {
		size_t depth = !dwarf_child(&unit_die, path);

		for (; !result && depth; depth = next_entry(path, depth)) {
			Dwarf_Die *die = &path[depth - 1];
			const char *name =
				dwarf_tag(die) == DW_TAG_inlined_subroutine ? name_of(die) : NULL;

			if (!step(info))
				return -E2BIG;
			result = name ? fn(name, ctx) : 0;
		}
	}
	return result;
}
