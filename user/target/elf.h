/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reading an executable or a shared object. Its owner may change it at any moment, so it is read
 * with pread(), never mapped, and nothing in it is trusted.
 */
#ifndef TARGET_ELF_H
#define TARGET_ELF_H

#include <gelf.h>
#include <stdbool.h>

#include "base/error.h"

#define ELF_MAX_SEGMENTS 32

struct elf_file {
	int fd; /* borrowed */
	Elf *elf;
	GElf_Phdr segments[ELF_MAX_SEGMENTS]; /* the loadable ones */
	size_t nr_segments;
	bool lacks_tables; /* some were too large to read */
};

struct elf_note {
	uint32_t type;
	const void *data;
	size_t size;
	uint64_t address; /* of @data, if the note is loaded into memory */
};

/* Returns 0, or -ENOEXEC for anything but a 64-bit little-endian ELF file. */
int elf_open(struct elf_file *file, int fd);
void elf_close(struct elf_file *file);

/* For a file that elf_open() refuses. */
bool elf_has_32_bit_usdts(int fd);
/* Returns 0, or -ENOEXEC with a message if the process is known to run a 32-bit program. */
int elf_check_process(pid_t pid, struct tracer_error *error);

/* Calls @fn for each note of @owner until it returns nonzero, and returns that. */
int elf_each_note(const struct elf_file *file, const char *owner,
		  int (*fn)(const struct elf_note *note, void *ctx), void *ctx);

/* Where a link-time address lies in the file, in a segment with all these PF_ @flags; else 0. */
uint64_t elf_offset_of(const struct elf_file *file, uint64_t address, uint32_t flags);

/* What to add to link-time addresses, given that the code at @offset is mapped at @start. */
bool elf_load_bias(const GElf_Phdr *segments, size_t nr_segments, uint64_t start, uint64_t offset,
		   uint64_t *bias);

/* Whether the object calls, or being static contains, one of @names, a list that ends with NULL. */
bool elf_uses_function(const struct elf_file *file, const char *const *names);

/* Calls @fn for each entry of both symbol tables until it returns nonzero, and returns that. */
int elf_each_symbol(const struct elf_file *file,
		    int (*fn)(const char *name, const GElf_Sym *symbol, void *ctx), void *ctx);

/* Calls @fn for each DT_NEEDED, DT_RPATH and DT_RUNPATH. */
void elf_each_dependency(const struct elf_file *file,
			 void (*fn)(int64_t tag, const char *text, void *ctx), void *ctx);

/* Gives the header of the section called @name, if there is one. */
bool elf_find_section(const struct elf_file *file, const char *name, GElf_Shdr *found);
/* The link-time address of the section called @name, or 0. */
uint64_t elf_section_address(const struct elf_file *file, const char *name);

#endif /* TARGET_ELF_H */
