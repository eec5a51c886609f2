// SPDX-License-Identifier: BSD-2-Clause
/* A target's file: our notes and descriptors, other USDTs, and its symbols, tables and DWARF. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/descriptor.h"
#include "fuzz/fuzz.h"
#include "report/probes.h"
#include "symbols/binary.h"
#include "symbols/python/build.h"
#include "target/maps.h"
#include "target/sites.h"
#include "target/usdt.h"

#define PLACES 32

/* Each section is as likely as the next, however small, and so are the headers. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned int seed)
{
	Elf64_Shdr section = { .sh_size = 1024 };
	Elf64_Ehdr header;
	uint64_t at;

	if (size < sizeof(header) + sizeof(section))
		return LLVMFuzzerMutate(data, size, max_size);
	memcpy(&header, data, sizeof(header));
	at = header.e_shoff + (uint64_t)(rand_r(&seed) % (header.e_shnum + 1)) * sizeof(section);
	if (at <= size - sizeof(section) && rand_r(&seed) % 4)
		memcpy(&section, data + at, sizeof(section));
	else if (rand_r(&seed) % 2)
		section = (Elf64_Shdr){ .sh_offset = at, .sh_size = sizeof(section) };
	if (section.sh_offset < size)
		mutate_in_place(data + section.sh_offset,
				min_u64(section.sh_size, size - section.sh_offset), &seed);
	return size;
}

static void see_dependency(int64_t tag, const char *text, void *ctx)
{
	*(size_t *)ctx += strlen(text);
}

static void read_probes(const struct elf_file *file, size_t size)
{
	struct intern_set descriptors = { 0 };
	struct descriptor descriptor;
	struct file_sites sites;
	struct file_usdts usdts;
	size_t text_bytes = 0;

	file_sites_read(&sites, file, &descriptors);
	for (size_t i = 0; i < sites.nr_probes; i++) {
		const struct interned *text = sites.probes[i].descriptor;

		CHECK(sites.probes[i].offset < size);
		CHECK(descriptor_parse(&descriptor, text->text, text->size) == text->size);
	}
	file_sites_release(&sites);
	intern_release(&descriptors);
	file_usdts_read(&usdts, file);
	file_usdts_release(&usdts);
	elf_uses_function(file, (const char *const[]){ "fork", NULL });
	elf_each_dependency(file, see_dependency, &text_bytes);
}

static void list_probes(const char *path, bool as_json)
{
	TRACER_OPTS(tracer_list_opts, opts, .path = path);
	struct probe_report report;
	struct buffer out = { 0 };

	probe_report_begin(&report, as_json, &out);
	tracer_list(&opts, probe_report_add, &report, NULL);
	CHECK(!probe_report_end(&report));
	buffer_release(&out);
}

/* Every word of memory leads to more of it. */
static bool read_anything(const struct memory_reader *memory, uint64_t address, void *into,
			  size_t size)
{
	memset(into, (int)(address >> 3), size);
	return address % 8 == 0;
}

static void use_place(struct binaries *all, const struct place *place)
{
	const struct registers frame = { .ip = 1,
					 .sp = 0x8000,
					 .fp = 0x8040,
					 .general[3] = 0x8080,
					 .interrupted = place->address % 2 };
	const struct sources *sources;

	CHECK(!strchr(place->name, '\n'));
	frame_rule_apply(&place->rule, &frame, &(struct memory_reader){ read_anything });
	sources = binary_sources(all, place->binary, place->address);
	for (size_t i = 0; sources && i < sources->count; i++)
		CHECK(strlen(sources->frames[i].function ?: "") +
			      strlen(sources->frames[i].file ?: "") <
		      KIB);
}

static void name_places(const struct memory_file *file, const struct elf_file *elf, size_t size)
{
	void *map = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file->fd, 0);
	uint64_t page_mask = (uint64_t)getpagesize() - 1;
	struct proc_mapping mapping = { .tid = getpid(),
					.start = (uintptr_t)map,
					.end = ((uintptr_t)map + size + page_mask) & ~page_mask,
					.path = file->path };
	struct binaries all = { 0 };
	struct binary *binary;
	GElf_Shdr code;
	struct stat status;

	CHECK(map != MAP_FAILED && !fstat(file->fd, &status));
	mapping.inode = status.st_ino;
	binary = binary_get(&all, &mapping);
	CHECK(binary && all.nr_open == 1);
	if (elf_find_section(elf, ".text", &code)) {
		mapping.offset = code.sh_offset;
		for (uint64_t i = 0; i < PLACES; i++) {
			const struct place *place = binary_place(
				&all, binary, &mapping, mapping.start + code.sh_size / PLACES * i);

			CHECK(place);
			use_place(&all, place);
		}
	}
	binary_put(&all, binary);
	CHECK(!all.nr_open && !all.loaded_bytes && !all.place_bytes);
	map_release(&all.by_identity);
	munmap(map, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file(data, size);
	struct elf_file elf;

	if (!elf_open(&elf, file.fd)) {
		read_probes(&elf, size);
		list_probes(file.path, false);
		list_probes(file.path, true);
		name_places(&file, &elf, size);
		python_identify(&elf, &(struct python_build){ 0 });
		elf_close(&elf);
	}
	close(file.fd);
	return 0;
}
