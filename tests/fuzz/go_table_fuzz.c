// SPDX-License-Identifier: BSD-2-Clause
/*
 * A Go program's tables. The smallest program is a megabyte, of which a lookup reads a few hundred
 * bytes. So the input is a list of changes to $GO_PROGRAM: which table, where, and the new byte.
 */
#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/util.h"
#include "fuzz/fuzz.h"
#include "symbols/go_table.h"

#define MAX_CHANGES 512
#define PLACES 64

struct change {
	uint8_t part, at[2], byte;
};

static struct go_extent parts[8];
static int program = -1;

static void load_program(void)
{
	const char *path = getenv("GO_PROGRAM");
	int from = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	struct go_table table;
	struct elf_file file;
	GElf_Shdr data;

	program = memory_file("", 0).fd;
	CHECK(from >= 0 && sendfile(program, from, NULL, 64 * MIB) > 0 && !close(from));
	CHECK(!elf_open(&file, program) && !go_table_open(&table, &file));
	CHECK(elf_find_section(&file, ".go.module", &data) ||
	      elf_find_section(&file, ".noptrdata", &data));
	memcpy(parts,
	       (struct go_extent[]){ table.names,
				     table.units,
				     table.files,
				     table.values,
				     table.functions,
				     table.function_data,
				     { data.sh_offset, data.sh_size },
				     { table.names.offset - 96, 96 } },
	       sizeof(parts));
	go_table_close(&table);
	elf_close(&file);
}

/* Puts the byte that was there into @change, so that a second call undoes the first. */
static void swap_byte(struct change *change)
{
	const struct go_extent *part = &parts[change->part % ARRAY_SIZE(parts)];
	uint64_t at = (change->part / ARRAY_SIZE(parts)) << 16 | change->at[0] << 8 | change->at[1];
	off_t offset = (off_t)(part->offset + at % part->size);
	uint8_t byte = change->byte;

	CHECK(pread(program, &change->byte, 1, offset) == 1);
	CHECK(pwrite(program, &byte, 1, offset) == 1);
}

static void look_up(const struct go_table *table, uint64_t first)
{
	static struct go_place place;

	for (uint64_t i = 0; i < PLACES; i++) {
		if (!go_table_find(table,
				   table->text + first +
					   (table->text_end - table->text) / PLACES * i,
				   &place))
			continue;
		CHECK(place.frame_bytes >= 0);
		CHECK(place.nr_sources >= 1 && place.nr_sources <= ARRAY_SIZE(place.sources));
		for (size_t j = 0; j < place.nr_sources; j++)
			CHECK(*place.sources[j].function &&
			      !strchr(place.sources[j].function, '\n'));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t count = min_u64(size / sizeof(struct change), MAX_CHANGES);
	struct change changes[MAX_CHANGES];
	struct go_table table;
	struct elf_file file;

	if (program < 0)
		load_program();
	memcpy(changes, data, count * sizeof(*changes));
	for (size_t i = 0; i < count; i++)
		swap_byte(&changes[i]);
	CHECK(!elf_open(&file, program));
	if (!go_table_open(&table, &file)) {
		look_up(&table, size);
		go_table_close(&table);
	}
	elf_close(&file);
	while (count--)
		swap_byte(&changes[count]);
	return 0;
}
